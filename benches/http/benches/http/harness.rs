//! Times several cases in turn, round after round, so that a noisy spell hits them all alike.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

const ROUNDS: usize = 9;

/// Takes one sample, in nanoseconds a call.
pub type Case<'a> = (&'a str, &'a dyn Fn() -> f64);

/// Each case's median.
pub fn medians(cases: &[Case<'_>]) -> Vec<f64> {
    let mut samples = vec![Vec::new(); cases.len()];
    for _ in 0..ROUNDS {
        for ((_, sample), samples) in cases.iter().zip(&mut samples) {
            samples.push(sample());
        }
    }
    let median = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples[ROUNDS / 2]
    };
    samples.into_iter().map(median).collect()
}

/// Prints what each case adds to the first.
pub fn print_overheads(title: &str, cases: &[Case<'_>]) {
    let medians = medians(cases);
    println!("\n{title} ({}: {:.0} ns)", cases[0].0, medians[0]);
    for ((name, _), median) in cases.iter().zip(&medians).skip(1) {
        println!("  {name:<58} {:>+7.0} ns", median - medians[0]);
    }
}

/// Times `calls` calls, after `warm_up` that are not timed. Each is given its number.
pub fn per_call(warm_up: u32, calls: u32, mut call: impl FnMut(u32)) -> f64 {
    (0..warm_up).for_each(&mut call);
    let start = Instant::now();
    (warm_up..warm_up + calls).for_each(call);
    start.elapsed().as_secs_f64() * 1e9 / f64::from(calls)
}

#[inline]
pub fn at_once<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("nothing here waits"),
    }
}
