//! Sequences of calls, limit changes and clock moves on every kind of quota, against the model.

#![no_main]

use ratewindow_fuzz::{Bounds, scenario};
use ratewindow_model::Embedded;

const BOUNDS: Bounds = Bounds {
    steps: usize::MAX,
    // Past twice the model's capacity, more crowds only cost time.
    crowd: 20_000,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(scenario) = scenario(bytes, BOUNDS) {
        scenario.run(Embedded::new(scenario.quota));
    }
});
