//! Ours and its peers on the same work, in one run. `scripts/bench-report` makes the ratios.

mod fixed;
mod rolling;
mod timing;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(300))
        .nresamples(1_001)
        .configure_from_args();
    fixed::benches(&mut criterion);
    rolling::benches(&mut criterion);
}
