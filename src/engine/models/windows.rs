//! What holds for every kind of quota, and the fixed window's rollover.

use super::{A, B, every_kind, fixed, model, passes};

#[test]
fn the_last_unit_goes_to_one_thread() {
    model(every_kind(2), 1, |rig| {
        rig.spend(A);
        let others = [rig.race(A), rig.race(A)];
        let ours = rig.check(A);
        let [second, third] = others.map(|other| other.join().unwrap());
        assert_eq!(passes(&[ours, second, third]), 1);
    });
}

#[test]
fn a_stalled_first_use_harms_no_later_window() {
    model([fixed(2)], 1, |rig| {
        let stalled = rig.race(A);
        let ours = rig.at(180).check(B);
        assert_eq!((ours.remaining(), ours.reset_unix_secs()), (1, 240));
        assert_eq!((stalled.join().unwrap().remaining(), rig.left(B)), (1, 1));
    });
}

#[test]
fn a_stalled_charge_lands_in_exactly_one_window() {
    model([fixed(3)], 1, |rig| {
        rig.spend(A);
        let stalled = rig.race(A);
        rig.at(60).spend(A);
        let theirs = stalled.join().unwrap();
        let late = u32::from(theirs.reset_unix_secs() == 120);
        assert!(late == 1 || theirs.remaining() == 1);
        assert_eq!(rig.left(A), 2 - late);
    });
}

#[test]
fn a_refund_against_a_check() {
    model(every_kind(2), 1, |rig| {
        let refund = rig.race_refund(rig.spend(A));
        assert!(rig.check(A).is_allowed() && refund.join().unwrap());
        assert_eq!(rig.left(A), 1);
    });
}

#[test]
fn a_refund_against_a_rollover() {
    model([fixed(2)], 1, |rig| {
        let refund = rig.race_refund(rig.spend(A));
        rig.at(60).spend(A);
        refund.join().unwrap();
        assert_eq!(rig.left(A), 1);
    });
}

#[test]
fn a_refund_against_a_reset() {
    model(every_kind(2), 1, |rig| {
        let refund = rig.race_refund(rig.spend(A));
        assert!(rig.engine.reset(A));
        rig.spend(A);
        refund.join().unwrap();
        assert_eq!(rig.left(A), 1);
    });
}

#[test]
fn a_reset_against_a_check() {
    model(every_kind(5), 1, |rig| {
        [56, 57, 58].into_iter().for_each(|secs| _ = rig.at(secs).spend(A));
        let other = rig.at(59).race(A);
        assert!(rig.engine.reset(A));
        let outcome = (other.join().unwrap().remaining(), rig.left(A));
        assert!(matches!(outcome, (1, 5) | (4, 4)), "{outcome:?}");
    });
}
