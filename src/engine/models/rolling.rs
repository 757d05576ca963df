//! The rolling window's log.

use loom::thread::spawn;

use super::{A, B, Rig, fixed, model, passes, sorted_remaining};
use crate::Terms;

fn rolling(limit: u32, scenario: fn(Rig)) {
    model([fixed(limit).rolling()], 1, scenario);
}

impl Rig {
    fn spend_at<const N: usize>(&self, times: [u64; N]) -> [super::Spent; N] {
        times.map(|secs| self.at(secs).spend(A))
    }

    fn left_at<const N: usize>(&self, times: [u64; N]) -> [u32; N] {
        times.map(|secs| self.at(secs).left(A))
    }
}

#[test]
fn two_threads_move_a_pair_into_a_segment() {
    rolling(9, |rig| {
        rig.spend_at([10, 20]);
        let other = rig.at(30).race(A);
        assert_eq!(sorted_remaining([rig.check(A), other.join().unwrap()]), [5, 6]);
        assert_eq!(rig.left_at([69, 70, 80, 90]), [5, 6, 7, 9]);
    });
}

#[test]
fn a_refund_against_a_pair_that_moves() {
    rolling(9, |rig| {
        let [first, _] = rig.spend_at([10, 20]);
        let refund = rig.at(30).race_refund(first);
        assert!(rig.check(A).is_allowed() && refund.join().unwrap());
        assert_eq!(rig.left_at([69, 79, 80, 90]), [7, 7, 8, 9]);
    });
}

#[test]
fn two_threads_add_to_one_segment() {
    rolling(9, |rig| {
        rig.spend_at([2, 5, 10, 20]);
        let other = rig.at(30).race(A);
        assert_eq!(sorted_remaining([rig.at(40).check(A), other.join().unwrap()]), [3, 4]);
        let left = rig.left_at([70, 80, 89, 90, 99, 100]);
        assert!(matches!(left, [6, 7, 7, 7, 7, 9] | [6, 7, 7, 8, 8, 9]), "{left:?}");
    });
}

#[test]
fn a_stalled_entry_write_changes_no_later_entry() {
    rolling(9, |rig| {
        rig.spend_at([1, 2, 3, 4, 5, 10]);
        let stalled = rig.at(20).race(A);
        rig.spend_at([30, 40]);
        assert!(stalled.join().unwrap().is_allowed());
        let left = rig.left_at([79, 80, 89, 90, 99, 100]);
        assert!(matches!(left, [6, 7, 7, 8, 8, 9] | [6, 6, 6, 7 | 8, 7 | 8, 9]), "{left:?}");
    });
}

#[test]
fn a_full_ring_wraps_under_a_check() {
    rolling(5, |rig| {
        rig.spend_at([10, 20, 30, 61, 62]);
        let other = rig.at(70).race(A);
        assert_eq!(passes(&[rig.check(A), other.join().unwrap()]), 1);
        assert_eq!(rig.left_at([79, 80, 122, 130]), [0, 1, 4, 5]);
    });
}

#[test]
fn a_log_is_copied_under_a_check() {
    rolling(9, |rig| {
        rig.spend_at([10, 20, 30]);
        let other = rig.race(A);
        assert_eq!(sorted_remaining([rig.at(40).check(A), other.join().unwrap()]), [4, 5]);
        assert_eq!(rig.left_at([69, 70, 89, 100]), [4, 5, 6, 9]);
    });
}

#[test]
fn a_log_is_chained_under_a_check() {
    rolling(9, |rig| {
        let [first, ..] = rig.spend_at([10, 20, 30]);
        assert!(rig.engine.refund(first, 1));
        let other = rig.race(A);
        assert_eq!(sorted_remaining([rig.at(40).check(A), other.join().unwrap()]), [5, 6]);
        assert_eq!(rig.left_at([60, 70, 80, 89, 100]), [5, 5, 6, 6, 9]);
    });
}

#[test]
fn a_refund_against_a_log_that_grows() {
    rolling(9, |rig| {
        let [first, ..] = rig.spend_at([10, 20, 30]);
        let refund = rig.at(40).race_refund(first);
        assert!(rig.check(A).is_allowed() && refund.join().unwrap());
        assert_eq!(rig.left_at([69, 70, 80, 90, 100]), [6, 6, 7, 8, 9]);
    });
}

#[test]
fn a_refund_against_the_first_admission_of_a_window() {
    rolling(9, |rig| {
        let [first, ..] = rig.spend_at([10, 20, 30]);
        let refund = rig.race_refund(first);
        assert!(rig.at(61).check(A).is_allowed() && refund.join().unwrap());
        assert_eq!(rig.left_at([69, 70, 80, 90, 121]), [6, 6, 7, 8, 9]);
    });
}

#[test]
fn two_refunds_and_an_admission() {
    rolling(9, |rig| {
        let [_, first, second] = rig.spend_at([5, 10, 20]);
        let refund = rig.at(30).race_refund(first);
        assert!(
            rig.check(A).is_allowed() && rig.engine.refund(second, 1) && refund.join().unwrap()
        );
        assert_eq!(rig.left_at([69, 80, 89, 90]), [8, 8, 8, 9]);
    });
}

#[test]
fn a_refund_against_expiry() {
    rolling(3, |rig| {
        let [first, ..] = rig.spend_at([10, 20, 30]);
        rig.at(69).left(A);
        let refund = rig.race_refund(first);
        // The first unit comes back once, whether by its refund or by its expiry.
        assert!(passes(&[rig.at(70).check(A), rig.check(A)]) <= 1);
        refund.join().unwrap();
        let _takes_the_unit_if_it_was_held = rig.check(A);
        assert_eq!(rig.left_at([79, 90]), [0, 2]);
    });
}

#[test]
fn a_thread_stalls_across_a_rollover() {
    rolling(4, |rig| {
        rig.spend_at([56, 57, 58]);
        let stalled = rig.at(59).race(A);
        assert_eq!(passes(&[rig.at(60).check(A), stalled.join().unwrap()]), 1);
    });
}

#[test]
fn a_first_use_stalls_across_a_rollover() {
    rolling(1, |rig| {
        let stalled = rig.race(A);
        assert_eq!(passes(&[rig.at(60).check(A), stalled.join().unwrap()]), 1);
    });
}

#[test]
fn a_thread_stalls_in_a_new_segment_until_its_memory_is_reused() {
    rolling(5, |rig| {
        rig.spend_at([57, 58]);
        let stalled = rig.at(59).race(A);
        [120, 121, 122].into_iter().for_each(|secs| _ = rig.at(secs).spend(B));
        assert!(stalled.join().unwrap().is_allowed());
        assert_eq!([179, 180, 181, 182].map(|secs| rig.at(secs).left(B)), [2, 3, 4, 5]);
    });
}

#[test]
fn a_thread_stalls_in_an_old_segment_until_its_memory_is_reused() {
    rolling(5, |rig| {
        rig.spend_at([56, 57, 58]);
        let stalled = rig.at(59).race(A);
        [120, 121, 122].into_iter().for_each(|secs| _ = rig.at(secs).spend(B));
        assert!(stalled.join().unwrap().is_allowed());
        assert_eq!([179, 180, 181, 182].map(|secs| rig.at(secs).left(B)), [2, 3, 4, 5]);
    });
}

#[test]
fn a_refund_against_the_reuse_of_an_emptied_entry() {
    rolling(9, |rig| {
        let [first, _, third] = rig.spend_at([10, 20, 30]);
        assert!(rig.engine.refund(third, 1));
        let refund = rig.at(40).race_refund(first);
        assert!(rig.check(A).is_allowed() && refund.join().unwrap());
        assert_eq!(rig.left_at([79, 80, 99, 100]), [7, 8, 8, 9]);
    });
}

/// It takes three preemptions for the refund to come between two of the check's loads.
#[test]
fn a_refund_that_outlasts_its_units_dates_no_other_unit_earlier() {
    super::model_with_preemptions(3, [fixed(3).rolling()], 1, |rig| {
        let [first, second, _] = rig.spend_at([10, 20, 30]);
        assert!(rig.engine.refund(second, 1));
        rig.at(69).left(A);
        let other = rig.clone();
        let check = spawn(move || other.at(70).check(A));
        rig.engine.refund(first, 1);
        assert!(check.join().unwrap().is_allowed());
        assert!(matches!(rig.left_at([89, 90]), [0 | 1, 2]));
    });
}

/// Refunds `cost` units from t=10 while they expire, and while a check takes all that is left.
fn refund_against_a_full_count<const LATER: usize>(rig: &Rig, cost: u32, later: [u64; LATER]) {
    let (_, first) = rig.at(10).engine.charge_refundable(A, Terms::new().with_cost(cost));
    rig.spend_at(later);
    let other = rig.clone();
    let refund = spawn(move || other.engine.refund(first, cost));
    let rest = rig.at(70).engine.charge(A, Terms::new().with_cost(u32::MAX - LATER as u32));
    refund.join().unwrap();
    let left = (rig.left(A), rig.at(125).left(A));
    assert!(!rest.is_allowed() || left == (0, LATER as u32), "{left:?}");
}

#[test]
fn a_refund_that_outlasts_its_units_does_not_wrap_the_count() {
    rolling(u32::MAX, |rig| refund_against_a_full_count(&rig, 1, [20, 30, 61]));
    rolling(u32::MAX, |rig| refund_against_a_full_count(&rig, 3 << 30, [20, 30, 61]));
    rolling(u32::MAX, |rig| refund_against_a_full_count(&rig, 3 << 30, [20]));
    rolling(u32::MAX, |rig| refund_against_a_full_count(&rig, u32::MAX - 1, [61]));
}

#[test]
fn a_stalled_refund_lowers_no_entry_that_took_the_place_of_its_own() {
    rolling(5, |rig| {
        let [first, ..] = rig.spend_at([10, 20, 30, 61, 62]);
        let refund = rig.race_refund(first);
        let _fill_the_ring_again = [70, 80].map(|secs| rig.at(secs).check(A));
        refund.join().unwrap();
        assert!(rig.at(130).left(A) >= 4);
    });
}

/// Two threads write the same new entry. One commits `cost` units at t=10, and the other's swap,
/// which would date them at t=15, stalls until they have expired and their room is taken.
fn entry_write_against_a_full_count(rig: &Rig, cost: u32, next: u64) {
    rig.spend_at([1, 2, 3, 4]);
    let other = rig.at(10).clone();
    let stalled = spawn(move || {
        other.time.0.fetch_max(15, loom::sync::atomic::Ordering::SeqCst);
        other.check(A)
    });
    assert!(rig.engine.charge(A, Terms::new().with_cost(cost)).is_allowed());
    let [first, second, _] = rig.spend_at([next, 21, 22]);
    // The first refund has the log chained, and the second has it searched.
    assert!(rig.engine.refund(first, 1));
    let rest = rig.at(70).engine.charge(A, Terms::new().with_cost(u32::MAX - 3));
    assert!(rig.engine.refund(second, 1));
    let _ = stalled.join().unwrap();
    let left = rig.left(A);
    assert!(!rest.is_allowed() || left <= 2, "{left} left");
}

#[test]
fn a_stalled_entry_write_does_not_wrap_the_count() {
    rolling(u32::MAX, |rig| entry_write_against_a_full_count(&rig, 1 << 30, 20));
    rolling(u32::MAX, |rig| entry_write_against_a_full_count(&rig, 3 << 30, 20));
    rolling(u32::MAX, |rig| entry_write_against_a_full_count(&rig, 3 << 30, 15));
}
