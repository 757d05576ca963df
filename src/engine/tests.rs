//! Exact sequences of calls, some with a thread stopped just before its last swap.

use alloc::sync::Arc;
use alloc::vec;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::*;
use crate::{Clock, Decision, Limiter, ManualClock, Terms};

const START: u64 = 1_750_000_020_000;

/// Each level has two buckets of four slots, which every key visits in order. A key is its own hash.
struct Rig {
    engine: Engine,
    clock: ManualClock,
}

impl Rig {
    fn new(quota: Quota, levels: usize) -> Self {
        let clock = ManualClock::at_unix_millis(START);
        let source = Source::Precise(Arc::new(clock.clone()));
        let table = Shape { levels: vec![2; levels], probes: 2, overflow_counters: 1 };
        let sizes = Sizes { table, ..Sizes::new(quota, 64).unwrap() };
        Self { engine: Engine::new(quota, quota.window_millis(), &sizes, source).unwrap(), clock }
    }

    fn at(&self, millis: u64) -> &Self {
        self.clock.set_unix_millis(START + millis);
        self
    }

    fn charge(&self, key: u64, terms: Terms) -> (Decision, Spent) {
        self.engine.charge_refundable(key, terms)
    }

    /// How many of so many requests pass.
    fn passes(&self, key: u64, requests: usize) -> usize {
        (0..requests).filter(|_| self.charge(key, Terms::new()).0.is_allowed()).count()
    }

    fn fill(&self, keys: core::ops::Range<u64>) {
        keys.for_each(|key| _ = self.passes(key, 1));
    }
}

/// Stands still, and panics if it is read very often without being wound.
#[derive(Clone, Default)]
struct Watchdog(Arc<AtomicU32>);

impl Clock for Watchdog {
    fn unix_millis(&self) -> u64 {
        assert!(self.0.fetch_add(1, Relaxed) < 10_000, "one check keeps starting again");
        START
    }
}

#[test]
fn a_key_that_moves_into_a_nearly_full_table_finishes_its_check() {
    for seed in 0..40 {
        let clock = Watchdog::default();
        let builder = Limiter::builder(Quota::per_minute(5)).max_keys(2_400).seed([seed; 32]);
        let limiter = builder.clock(clock.clone()).build().unwrap();
        let check = |key: u32| {
            clock.0.store(0, Relaxed);
            _ = limiter.check(&key);
        };
        (0..3_700).for_each(check);
        (0..700).for_each(check);
    }
}

#[test]
fn a_small_table_counts_exactly_again_after_a_flood() {
    for seed in 0..40 {
        let clock = ManualClock::at_unix_millis(START);
        let builder = Limiter::builder(Quota::per_minute(5).rolling()).max_keys(16);
        let limiter = builder.seed([seed; 32]).clock(clock.clone()).build().unwrap();
        (100..1_100).for_each(|key: u32| _ = limiter.check(&key));
        clock.set_unix_millis(START + 120_000);
        let overflowed = (0..16).filter(|key: &u32| limiter.check(key).is_overflowed()).count();
        assert_eq!(overflowed, 0, "seed {seed}");
    }
}

#[test]
fn a_key_that_stays_in_an_outgrown_level_keeps_its_count() {
    let rig = Rig::new(Quota::per_minute(5).rolling(), 2);
    // The key lands in the second bucket of the first level, and a flood keeps the last level full.
    rig.fill(10..14);
    rig.fill(1..2);
    for at in [0, 60_000, 120_000] {
        rig.at(at).fill(100..120);
        rig.fill(1..2);
    }
    assert_eq!(rig.at(179_000).passes(1, 9), 4);
    assert_eq!(rig.at(180_000).passes(1, 9), 1);
}

/// Claims the key's cell in a fixed window. The function that it returns writes the count.
fn stall_before_count(rig: &Rig, key: u64) -> impl FnOnce() {
    let _rolls_over = rig.engine.stats(8);
    let moment = rig.engine.timeline.glance(rig.engine.timeline.period()).unwrap();
    let cell = rig.engine.table.claim(key, moment.period).unwrap();
    move || _ = Fixed.charge(cell, moment, rig.engine.demand(1, 5))
}

#[test]
fn a_stalled_first_count_gives_its_key_no_second_slot() {
    let rig = Rig::new(Quota::per_minute(5), 1);
    rig.fill(10..12);
    rig.at(119_999).fill(10..11);
    let resume = stall_before_count(&rig, 1);
    assert_eq!(rig.at(120_000).passes(1, 9), 5);
    resume();
    assert_eq!(rig.passes(1, 9), 0);
}

#[test]
fn a_stalled_first_count_hides_no_key_that_went_past_its_slot() {
    let rig = Rig::new(Quota::per_minute(5), 1);
    let resume = stall_before_count(rig.at(59_999), 2);
    rig.at(60_000).fill(10..13);
    assert_eq!(rig.passes(1, 9), 5);
    resume();
    assert_eq!(rig.passes(1, 9), 0);
}

#[test]
fn an_overdraft_never_lowers_the_debt_of_a_shared_bucket() {
    let rig = Rig::new(Quota::per_minute(600).smooth().with_burst(10).unwrap(), 1);
    rig.fill(10..18);
    let (_, spent) = rig.charge(1, Terms::new());
    let slow = || rig.charge(2, Terms::new().with_limit(1, 0)).0.is_allowed();
    rig.at(1_000);
    assert!(slow());
    rig.engine.overdraw(spent, 1);
    rig.at(3_001);
    assert!(!slow(), "two requests in two seconds, at one a minute");
}
