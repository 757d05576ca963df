//! The interleavings of a few threads in the shipped code. `scripts/loom` runs these.
//!
//! Each level has two buckets of four slots, and every key visits both in the same order. There is
//! one overflow counter. A key here is its own hash.

mod plan;
mod rolling;
mod smooth;
mod table;
mod windows;

use alloc::sync::Arc;
use alloc::vec;
use core::ops::Range;

use loom::sync::atomic::{AtomicU64, Ordering::SeqCst};
use loom::thread::{JoinHandle, spawn};

use super::{Engine, Room, Shape, Sizes, Source, Spent};
use crate::{Clock, Decision, Quota, Terms};

const A: u64 = 1;
const B: u64 = 2;
const SLOTS_IN_A_LEVEL: u64 = 8;

/// Whole seconds. Read by a swap, as wall time is never stale.
#[derive(Clone)]
struct Time(Arc<AtomicU64>);

impl Clock for Time {
    fn unix_millis(&self) -> u64 {
        self.0.fetch_add(0, SeqCst) * 1_000
    }
}

#[derive(Clone)]
struct Rig {
    engine: Arc<Engine>,
    time: Time,
    quota: Quota,
}

impl Rig {
    fn at(&self, secs: u64) -> &Self {
        self.time.0.swap(secs, SeqCst);
        self
    }

    fn check(&self, key: u64) -> Decision {
        self.engine.charge(key, Terms::new())
    }

    fn spend(&self, key: u64) -> Spent {
        let (decision, spent) = self.engine.charge_refundable(key, Terms::new());
        assert!(decision.is_allowed());
        spent
    }

    fn peek(&self, key: u64) -> Decision {
        self.engine.peek(key, 1, self.quota.limit()).peek(self.quota, Terms::new())
    }

    fn left(&self, key: u64) -> u32 {
        self.peek(key).available()
    }

    fn race(&self, key: u64) -> JoinHandle<Decision> {
        let rig = self.clone();
        spawn(move || rig.check(key))
    }

    fn race_refund(&self, spent: Spent) -> JoinHandle<bool> {
        let rig = self.clone();
        spawn(move || rig.engine.refund(spent, 1))
    }

    /// One request each from some other keys.
    fn fill(&self, keys: Range<u64>) {
        keys.for_each(|key| assert!(self.check(10 + key).is_allowed()));
    }

    /// Moves up a level as a crowded table would, with slots still free in this one.
    fn grow(&self) {
        let span = u64::from(self.quota.is_rolling()) + 2 * u64::from(self.quota.is_smooth());
        let top = self.engine.timeline.period().top();
        while self.engine.timeline.period().top() == top {
            self.engine.timeline.period().grow(span);
        }
    }
}

/// Runs `scenario` for each quota, starting one second before the first window ends.
fn model<const N: usize>(quotas: [Quota; N], levels: usize, scenario: fn(Rig)) {
    model_with_preemptions(2, quotas, levels, scenario);
}

fn model_with_preemptions<const N: usize>(
    preemptions: usize,
    quotas: [Quota; N],
    levels: usize,
    scenario: fn(Rig),
) {
    let sizes = Sizes {
        table: Shape { levels: vec![2; levels], probes: 2, overflow_counters: 1 },
        arena: Room { chunks: 3, chunk_words: 16, cursors: 3 },
        reset_counters: 1,
        credit_ledgers: 1,
    };
    for quota in quotas {
        let (mut builder, sizes) = (loom::model::Builder::new(), sizes.clone());
        builder.max_branches = 20_000;
        builder.preemption_bound.get_or_insert(preemptions);
        builder.check(move || {
            let time = Time(Arc::new(AtomicU64::new(59)));
            let engine = Engine::new(
                quota,
                quota.window_millis(),
                &sizes,
                Source::Precise(Arc::new(time.clone())),
            );
            scenario(Rig { engine: Arc::new(engine.unwrap()), time, quota });
        });
    }
}

fn fixed(limit: u32) -> Quota {
    Quota::per_minute(limit)
}

fn every_kind(limit: u32) -> [Quota; 3] {
    [fixed(limit), fixed(limit).rolling(), fixed(limit).smooth()]
}

/// The kinds whose counts outlast a window.
fn lasting(limit: u32) -> [Quota; 2] {
    [fixed(limit).rolling(), fixed(limit).smooth()]
}

fn passes(decisions: &[Decision]) -> usize {
    decisions.iter().filter(|decision| decision.is_allowed()).count()
}

fn sorted_remaining<const N: usize>(decisions: [Decision; N]) -> [u32; N] {
    assert_eq!(passes(&decisions), N);
    let mut remaining = decisions.map(|decision| decision.remaining());
    remaining.sort_unstable();
    remaining
}
