//! Every interleaving of a few threads in the shipped code. `scripts/loom` runs these.
//!
//! Under loom a shard has one slot, a key tries one shard in each level, and there is one overflow
//! counter. Most models have one shard in a level, so that all keys collide.

#![cfg(ratewindow_loom)]

use std::sync::Arc;

use loom::sync::atomic::{AtomicU64, Ordering::SeqCst};
use loom::thread::{JoinHandle, spawn};
use ratewindow::{Clock, Decision, Limiter, Quota, Terms};

const ONE: Terms = Terms::new();

/// Whole seconds. Read by a swap, as wall time is never stale.
#[derive(Clone)]
struct Time(Arc<AtomicU64>);

impl Clock for Time {
    fn unix_millis(&self) -> u64 {
        self.0.fetch_add(0, SeqCst) * 1_000
    }
}

#[derive(Clone)]
struct Rig(Arc<Limiter>, Time);

impl Rig {
    fn at(&self, secs: u64) -> &Self {
        self.1.0.swap(secs, SeqCst);
        self
    }

    fn check(&self, key: &str) -> Decision {
        self.0.check(key)
    }

    fn left(&self, key: &str) -> u32 {
        self.0.peek(key, ONE).available()
    }

    fn race(&self, key: &'static str) -> JoinHandle<Decision> {
        let rig = self.clone();
        spawn(move || rig.check(key))
    }
}

fn model(quota: Quota, levels: usize, scenario: fn(Rig)) {
    model_of_shape(quota, (1, levels), 1, scenario);
}

/// Two shards in a level, so that one can be outgrown with room left. Each seed is another layout.
fn roomy_model(quota: Quota, levels: usize, scenario: fn(Rig)) {
    (0..6).for_each(|seed| model_of_shape(quota, (2, levels), seed, scenario));
}

fn model_of_shape(quota: Quota, (shards, levels): (usize, usize), seed: u8, scenario: fn(Rig)) {
    let mut builder = loom::model::Builder::new();
    builder.max_branches = 20_000;
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || {
        let time = Time(Arc::new(AtomicU64::new(59)));
        let builder = Limiter::builder(quota)
            .max_keys(10 * shards + levels)
            .seed([seed; 32])
            .clock(time.clone());
        scenario(Rig(Arc::new(builder.build().unwrap()), time));
    });
}

fn fixed(limit: u32) -> Quota {
    Quota::per_minute(limit)
}

fn rolling(limit: u32) -> Quota {
    fixed(limit).rolling()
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

#[test]
fn two_first_uses_of_one_key() {
    for quota in [fixed(5), rolling(5)] {
        model(quota, 2, |rig| {
            let other = rig.race("a");
            assert_eq!(sorted_remaining([rig.check("a"), other.join().unwrap()]), [3, 4]);
            assert_eq!((rig.left("a"), rig.0.stats().keys_in_use), (3, 1));
        });
    }
}

#[test]
fn two_keys_race_for_one_slot() {
    model(fixed(5), 2, |rig| {
        let other = rig.race("b");
        assert_eq!(sorted_remaining([rig.check("a"), other.join().unwrap()]), [4, 4]);
        for key in ["a", "b"] {
            let again = rig.check(key);
            assert!(again.remaining() == 3 || (again.is_overflowed() && again.remaining() < 3));
        }
    });
}

#[test]
fn the_last_unit_goes_to_one_thread() {
    model(fixed(2), 1, |rig| {
        assert!(rig.check("a").is_allowed());
        let others = [rig.race("a"), rig.race("a")];
        let ours = rig.check("a");
        let [second, third] = others.map(|other| other.join().unwrap());
        assert_eq!(passes(&[ours, second, third]), 1);
    });
}

#[test]
fn a_stalled_thread_harms_no_later_window() {
    for next in [60, 180] {
        model(fixed(2), 1, if next == 60 { stall::<60> } else { stall::<180> });
    }

    fn stall<const NEXT: u64>(rig: Rig) {
        let stalled = rig.race("a");
        let ours = rig.at(NEXT).check("b");
        let theirs = stalled.join().unwrap();
        assert_eq!((ours.remaining(), ours.reset_unix_secs()), (1, NEXT + 60));
        assert_eq!(theirs.remaining(), 1);
        let after = rig.check("b");
        assert!(after.is_allowed() && after.remaining() == 0);
        assert_eq!(after.is_overflowed(), ours.is_overflowed());
    }
}

#[test]
fn a_stalled_charge_lands_in_exactly_one_window() {
    model(fixed(3), 1, |rig| {
        assert!(rig.check("a").is_allowed());
        let stalled = rig.race("a");
        assert!(rig.at(60).check("a").is_allowed());
        let theirs = stalled.join().unwrap();
        let late = u32::from(theirs.reset_unix_secs() == 120);
        assert!(late == 1 || theirs.remaining() == 1);
        assert_eq!(rig.left("a"), 2 - late);
    });
}

#[test]
fn a_stalled_first_use_overwrites_no_later_count() {
    model(fixed(3), 1, |rig| {
        let stalled = rig.race("a");
        assert!(rig.at(60).check("a").is_allowed());
        let late = u32::from(stalled.join().unwrap().reset_unix_secs() == 120);
        assert_eq!(rig.left("a"), 2 - late);
    });
}

#[test]
fn a_count_moves_up_a_level_under_a_check() {
    for quota in [fixed(5), rolling(5)] {
        model(quota, 3, |rig| {
            assert!(rig.check("a").is_allowed());
            let other = rig.race("a");
            assert!(rig.check("b").is_allowed() && rig.check("c").is_allowed());
            assert_eq!(sorted_remaining([rig.check("a"), other.join().unwrap()]), [2, 3]);
            assert_eq!(rig.left("a"), 2);
        });
    }
}

#[test]
fn a_first_use_races_growth_and_overflow() {
    roomy_model(fixed(1), 2, |rig| {
        let other = rig.race("a");
        let _fill = [rig.check("b"), rig.check("c")];
        let ours = rig.check("a");
        assert!(passes(&[ours, other.join().unwrap(), rig.check("a")]) <= 1);
    });
}

#[test]
fn a_key_never_has_both_a_slot_and_a_share() {
    roomy_model(fixed(9), 2, |rig| {
        assert!(rig.check("b").is_allowed());
        let other = rig.race("a");
        let _fill = ["c", "d", "e"].map(|key| rig.check(key));
        let all = [rig.check("a"), other.join().unwrap(), rig.check("a")];
        assert!(all.iter().all(|decision| decision.is_overflowed() == all[0].is_overflowed()));
        assert!(rig.left("a") <= 6);
    });
}

#[test]
fn overflowed_keys_share_one_exact_counter() {
    model(fixed(1), 1, |rig| {
        assert!(rig.check("a").is_allowed());
        let other = rig.race("b");
        let both = [rig.check("b"), other.join().unwrap()];
        assert!(passes(&both) == 1 && both.iter().all(Decision::is_overflowed));
    });
}

#[test]
fn a_refund_against_a_check() {
    model(fixed(2), 1, |rig| {
        let (_, receipt) = rig.0.check_refundable("a", ONE);
        let other = rig.race("a");
        assert!(rig.0.refund(receipt) && other.join().unwrap().is_allowed());
        assert_eq!(rig.left("a"), 1);
    });
}

#[test]
fn a_refund_against_a_rollover() {
    model(fixed(2), 1, |rig| {
        let (_, receipt) = rig.0.check_refundable("a", ONE);
        let limiter = rig.0.clone();
        let refund = spawn(move || limiter.refund(receipt));
        assert!(rig.at(60).check("a").is_allowed());
        refund.join().unwrap();
        assert_eq!(rig.left("a"), 1);
    });
}

#[test]
fn a_restart_against_a_check() {
    model(fixed(2), 2, |rig| {
        assert!(rig.check("a").is_allowed());
        let stale_worker = rig.race("a");
        assert_eq!(rig.0.check_with("a", ONE.with_limit(2, 1)).remaining(), 1);
        assert_eq!(sorted_remaining([stale_worker.join().unwrap()]), [0]);
        assert!(!rig.check("a").is_allowed());
    });
}

#[test]
fn a_reset_against_a_check() {
    for quota in [fixed(3), rolling(3)] {
        model(quota, 1, |rig| {
            assert!(rig.at(58).check("a").is_allowed());
            let other = rig.at(59).race("a");
            assert!(rig.0.reset("a", ONE));
            let outcome = (other.join().unwrap().remaining(), rig.left("a"));
            assert!(matches!(outcome, (1, 3) | (2, 2)), "{outcome:?}");
        });
    }
}

#[test]
fn rolling_a_reset_clears_both_windows_at_once() {
    model(rolling(1), 1, |rig| {
        assert!(rig.check("a").is_allowed() && !rig.at(61).check("a").is_allowed());
        let other = rig.race("a");
        assert!(rig.0.reset("a", ONE));
        assert_eq!(passes(&[other.join().unwrap(), rig.check("a")]), 1);
    });
}

#[test]
fn rolling_the_last_unit_goes_to_one_thread_and_its_time_is_kept() {
    model(rolling(2), 1, |rig| {
        assert!(rig.at(10).check("a").is_allowed());
        let other = rig.at(20).race("a");
        assert_eq!(passes(&[rig.check("a"), other.join().unwrap()]), 1);
        assert_eq!([69, 70, 79, 80].map(|secs| rig.at(secs).left("a")), [0, 1, 1, 2]);
    });
}

#[test]
fn rolling_a_stalled_log_write_changes_no_later_entry() {
    model(rolling(4), 1, |rig| {
        assert!(rig.at(10).check("a").is_allowed());
        let other = rig.at(20).race("a");
        assert!(rig.check("a").is_allowed() && rig.at(30).check("a").is_allowed());
        assert!(other.join().unwrap().is_allowed());
        let left = [69, 70, 79, 80, 90].map(|secs| rig.at(secs).left("a"));
        assert!(matches!(left, [0, 1, 1, 2 | 3, 4]), "{left:?}");
    });
}

#[test]
fn rolling_a_stalled_log_write_changes_nothing_after_a_reset() {
    model(rolling(4), 1, |rig| {
        assert!(rig.at(10).check("a").is_allowed());
        let other = rig.at(20).race("a");
        assert!(rig.0.reset("a", ONE));
        assert!(rig.at(30).check("a").is_allowed() && rig.at(40).check("a").is_allowed());
        assert!(other.join().unwrap().is_allowed());
        let soonest_expiry = rig.0.peek("a", ONE).reset_unix_secs();
        assert!(matches!(soonest_expiry, 80 | 90), "{soonest_expiry}");
    });
}

#[test]
fn rolling_a_thread_stalls_across_a_rollover() {
    model(rolling(2), 1, |rig| {
        assert!(rig.at(58).check("a").is_allowed());
        let stalled = rig.at(59).race("a");
        assert_eq!(passes(&[rig.at(60).check("a"), stalled.join().unwrap()]), 1);
    });
}

#[test]
fn rolling_a_first_use_stalls_across_a_rollover() {
    model(rolling(1), 1, |rig| {
        let stalled = rig.race("a");
        assert_eq!(passes(&[rig.at(60).check("a"), stalled.join().unwrap()]), 1);
    });
}

#[test]
fn rolling_a_thread_stalls_until_its_record_is_reused() {
    model(rolling(3), 1, |rig| {
        assert!(rig.at(58).check("a").is_allowed());
        let stalled = rig.at(59).race("a");
        assert_eq!(rig.at(180).check("b").remaining(), 2);
        assert!(stalled.join().unwrap().is_allowed());
        assert_eq!(rig.left("b"), 2);
    });
}
