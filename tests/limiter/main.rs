//! The limiter through its public API.

mod capacity;
mod fixed;
mod operations;
mod properties;
mod rolling;
mod settings;
mod smooth;
mod smooth_refunds;
mod threads;
mod time;

use std::time::Duration;

use ratewindow::{Decision, Limiter, ManualClock, Quota, Terms};

/// A minute boundary, in Unix seconds. The tests' times count from it.
const T0: u64 = 1_750_000_020;
const FIXED: Quota = Quota::per_minute(60);
const ROLLING: Quota = FIXED.rolling();
const ONE: Terms = Terms::new();

fn quota(limit: u32, window_millis: u64) -> Quota {
    Quota::new(limit, Duration::from_millis(window_millis)).unwrap()
}

fn both(quota: Quota) -> [Quota; 2] {
    [quota, quota.rolling()]
}

fn every_kind(quota: Quota) -> [Quota; 3] {
    [quota, quota.rolling(), quota.smooth()]
}

/// A limiter on a manual clock.
struct Rig {
    limiter: Limiter,
    clock: ManualClock,
}

impl Rig {
    fn new(quota: Quota) -> Self {
        Self::sized(quota, 1_024)
    }

    fn sized(quota: Quota, max_keys: usize) -> Self {
        let clock = ManualClock::at_unix_millis(T0 * 1_000);
        let builder = Limiter::builder(quota).max_keys(max_keys).seed([7; 32]);
        Self { limiter: builder.clock(clock.clone()).build().unwrap(), clock }
    }

    /// Sets the clock to so many seconds after `T0`.
    fn at(&self, secs: f64) -> &Self {
        let millis = (secs * 1_000.0).round() as i64;
        self.clock.set_unix_millis((T0 * 1_000).checked_add_signed(millis).unwrap());
        self
    }

    /// How many of `calls` checks pass.
    fn passes(&self, key: &str, calls: usize) -> usize {
        (0..calls).filter(|_| self.check(key).is_allowed()).count()
    }

    /// One request each from so many keys. Returns how many pass.
    fn flood(&self, keys: std::ops::Range<u64>) -> usize {
        keys.filter(|key| self.check(key).is_allowed()).count()
    }
}

impl std::ops::Deref for Rig {
    type Target = Limiter;

    fn deref(&self) -> &Limiter {
        &self.limiter
    }
}

/// Limit, Remaining, Reset in seconds after `T0`, and Retry-After.
fn headers(decision: Decision) -> (u32, u32, u64, Option<u64>) {
    let reset = decision.reset_unix_secs() - T0;
    (decision.limit(), decision.remaining(), reset, decision.retry_after_secs())
}
