//! Resident memory. One test, so that nothing else in the process allocates meanwhile.
//!
//! The figures are for 4 KiB pages, with transparent huge pages off for this process.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::ops::Range;
use std::time::Duration;

use ratewindow::{Limiter, ManualClock, Quota};

const DEFAULT_KEYS: usize = 1 << 20;

struct Gauge {
    limiter: Limiter,
    clock: ManualClock,
    before: usize,
}

impl Gauge {
    fn new(quota: Quota, max_keys: usize) -> Self {
        let (before, clock) =
            (ratewindow_resident::bytes().unwrap(), ManualClock::at_unix_millis(0));
        let limiter = Limiter::builder(quota).max_keys(max_keys).seed([1; 32]).clock(clock.clone());
        Self { limiter: limiter.build().unwrap(), clock, before }
    }

    fn bytes(&self) -> usize {
        ratewindow_resident::bytes().unwrap() - self.before
    }

    /// One request from each key, and then `millis` pass.
    fn round(&self, keys: Range<usize>, millis: u64) {
        keys.for_each(|key| _ = self.limiter.check(&key));
        self.clock.advance(Duration::from_millis(millis));
    }
}

fn a_table_follows_its_keys(quota: Quota, most_when_full: usize) {
    let gauge = Gauge::new(quota, DEFAULT_KEYS);
    gauge.round(0..1_000, 0);
    assert!(gauge.bytes() < 256 << 10);
    let (mut keys, mut worst) = (1_000, 0);
    // A key that comes back moves to the largest level, so that is the traffic that takes most.
    while keys < DEFAULT_KEYS {
        keys = if keys < 60_000 { (keys + keys / 50).max(5_000) } else { DEFAULT_KEYS };
        gauge.round(0..keys, 0);
        worst = worst.max(gauge.bytes() / keys);
    }
    println!("{quota:?}: at most {worst} bytes a key, and {} when full", gauge.bytes() / keys);
    assert!(
        worst <= 110 && gauge.bytes() <= most_when_full * keys && !gauge.limiter.stats().overflowed
    );
}

fn floods_leave_memory_flat(quota: Quota) {
    let (gauge, mut first) = (Gauge::new(quota, 1_024), 0);
    let mut windows = |windows, keys| {
        for _ in 0..windows {
            gauge.round(first..first + keys, 60_000);
            first += keys;
        }
        gauge.bytes()
    };
    let ceiling = windows(4, 10_240);
    assert!(windows(300, 1_024).max(windows(4, 10_240)) <= ceiling + (32 << 10));
}

/// Twice `max_keys` of new keys in each of three windows, at an eighth of the default size.
fn a_rolling_flood_stays_small(limit: u32, requests: usize, most: usize) {
    const KEYS: usize = 2_000_000 / 8;
    let gauge = Gauge::new(Quota::per_minute(limit).rolling(), DEFAULT_KEYS / 8);
    for first in (0..3 * KEYS).step_by(250) {
        (0..requests).for_each(|_| gauge.round(first..first + 250, 60 / requests as u64));
    }
    println!(
        "rolling {limit}, {requests} requests a key: {} MiB at full size",
        (8 * gauge.bytes()) >> 20
    );
    assert!(8 * gauge.bytes() < most);
}

/// The same keys in every window, each of them back before its last requests have expired.
fn returning_rolling_keys_stay_small(requests: usize, most: usize) {
    const KEYS: usize = 2_000_000 / 8;
    let gauge = Gauge::new(Quota::per_minute(60).rolling(), DEFAULT_KEYS / 8);
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..4 {
        let mut order: Vec<_> = (0..KEYS * requests).map(|n| (n % KEYS) as u32).collect();
        random.shuffle(&mut order);
        for keys in order.chunks(order.len() / 1_000) {
            keys.iter().for_each(|key| _ = gauge.limiter.check(key));
            gauge.clock.advance(Duration::from_millis(60));
        }
    }
    println!(
        "rolling, {requests} requests a key and window: {} MiB at full size",
        (8 * gauge.bytes()) >> 20
    );
    assert!(8 * gauge.bytes() < most);
}

fn a_busy_rolling_key_stays_small(keys: usize) {
    let gauge = Gauge::new(Quota::per_minute(60).rolling(), DEFAULT_KEYS);
    (0..150).for_each(|_| gauge.round(0..keys, 1_000));
    println!("rolling, {keys} keys at their limit: {} bytes each", gauge.bytes() / keys);
    assert!(gauge.bytes() < 1_184 * keys);
}

/// More keys than the table holds, each at its limit, until no log can grow.
fn a_rolling_limiter_has_a_ceiling() {
    const MAX_KEYS: usize = 2_000;
    let gauge = Gauge::new(Quota::per_minute(60).rolling(), MAX_KEYS);
    (0..180).for_each(|_| gauge.round(0..3 * MAX_KEYS, 1_000));
    println!("rolling, at the ceiling: {} bytes for {MAX_KEYS} keys", gauge.bytes());
    assert!((2_000 * MAX_KEYS..2_150 * MAX_KEYS + (1 << 20) + (64 << 10)).contains(&gauge.bytes()));
}

#[test]
fn memory_follows_the_keys_up_to_its_ceiling() {
    rustix::thread::disable_transparent_huge_pages(true).unwrap();
    let fixed = Quota::per_minute(600);
    for (quota, most_when_full) in [(fixed, 34), (fixed.smooth(), 68), (fixed.rolling(), 68)] {
        a_table_follows_its_keys(quota, most_when_full);
        floods_leave_memory_flat(quota);
    }
    a_rolling_flood_stays_small(60, 1, 96 << 20);
    a_rolling_flood_stays_small(u32::MAX, 1, 96 << 20);
    a_rolling_flood_stays_small(60, 3, 256 << 20);
    returning_rolling_keys_stay_small(1, 96 << 20);
    returning_rolling_keys_stay_small(3, 276 << 20);
    [3_000, 9_500].into_iter().for_each(a_busy_rolling_key_stays_small);
    a_rolling_limiter_has_a_ceiling();
}
