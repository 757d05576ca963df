//! The token bucket across a rollover.

use super::{A, fixed, model, passes};

#[test]
fn two_threads_carry_a_bucket_across_a_rollover() {
    model([fixed(2).smooth()], 1, |rig| {
        rig.spend(A);
        let stalled = rig.race(A);
        assert_eq!(passes(&[rig.at(60).check(A), stalled.join().unwrap()]), 1);
        assert_eq!([88, 89, 118, 119].map(|secs| rig.at(secs).left(A)), [0, 1, 1, 2]);
    });
}

#[test]
fn a_stalled_thread_does_not_take_a_later_bucket_for_an_expired_one() {
    model([fixed(1).smooth()], 1, |rig| {
        rig.at(0).spend(A);
        let stalled = rig.at(59).race(A);
        assert_eq!(passes(&[rig.at(600).check(A), stalled.join().unwrap(), rig.check(A)]), 1);
    });
}

/// One unit refills in 30 seconds. Once the first is refunded, the second has refilled by then.
#[test]
fn a_refund_sees_an_earlier_one_that_is_under_way() {
    model([fixed(2).smooth()], 1, |rig| {
        let (first, second) = (rig.at(0).spend(A), rig.spend(A));
        let stalled = rig.race_refund(first);
        let passed = passes(&[rig.at(30).check(A), rig.check(A)]);
        rig.engine.refund(second, 1);
        stalled.join().unwrap();
        assert!(passed + rig.left(A) as usize <= 2);
    });
}

#[test]
fn a_decision_does_not_miss_a_refund_that_races_it() {
    model([fixed(3).smooth()], 1, |rig| {
        // A refund that is recorded, so that the ledger is in use.
        let (recorded, first) = (rig.at(0).spend(A), rig.spend(A));
        assert!(rig.engine.refund(recorded, 1));
        let racing = rig.race_refund(first);
        let second = rig.spend(A);
        assert!(racing.join().unwrap());
        assert_eq!(passes(&[rig.at(20).check(A), rig.check(A), rig.check(A)]), 3);
        assert!(!rig.engine.refund(second, 1));
    });
}
