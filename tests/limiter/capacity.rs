//! A table that grows, fills and overflows.

use ratewindow::{Limiter, Quota};

use crate::{FIXED, ONE, ROLLING, Rig, T0, both, every_kind, quota};

#[test]
fn max_keys_are_counted_exactly() {
    for quota in every_kind(FIXED) {
        for max_keys in [1, 2, 7, 100, 1_024, 9_300, 40_000] {
            let rig = Rig::sized(quota, max_keys);
            for left in [59, 58] {
                for key in 0..max_keys {
                    let decision = rig.check(&key);
                    assert_eq!((decision.remaining(), decision.is_overflowed()), (left, false));
                }
            }
            assert_eq!((rig.stats().keys_in_use, rig.stats().overflowed), (max_keys, false));
        }
    }
}

#[test]
fn a_flood_evicts_no_count() {
    for quota in every_kind(FIXED) {
        // These are first counted in the smallest level, and come back to find the largest full.
        let rig = Rig::sized(quota, 9_300);
        rig.passes("exhausted", 60);
        rig.passes("halfway", 30);
        let (_, receipt) = rig.check_refundable("refunded", ONE);
        rig.flood(0..40_000);
        assert!(rig.stats().overflowed);
        assert_eq!(rig.peek("halfway", ONE).remaining(), 30);
        assert_eq!((rig.passes("exhausted", 1), rig.passes("halfway", 100)), (0, 30));
        assert!(rig.reset("halfway", ONE));
        assert_eq!(rig.passes("halfway", 100), 60);
        assert!(rig.refund(receipt) && !rig.peek("refunded", ONE).is_overflowed());
        assert_eq!(rig.passes("refunded", 100), 60);
    }
}

#[test]
fn a_count_moves_with_its_key_as_the_table_grows() {
    for quota in both(FIXED) {
        let rig = Rig::sized(quota, 1 << 20);
        let (_, receipt) = rig.check_refundable("a", ONE.with_cost(10));
        rig.passes("idle", 7);
        let mut left = 50;
        for thousand in 0..20 {
            rig.flood(thousand * 1_000..(thousand + 1) * 1_000);
            assert_eq!(rig.peek("a", ONE).remaining(), left);
            left -= 1;
            assert_eq!(rig.check("a").remaining(), left);
        }
        assert!(rig.refund(receipt));
        assert_eq!(rig.at(59.0).passes("idle", 100), 53);
        let carried = if quota.is_rolling() { 7 } else { 60 };
        assert_eq!(rig.at(60.0).passes("idle", 100), carried);
    }
}

#[test]
fn growth_loses_no_count_in_the_first_window_of_1970() {
    for quota in every_kind(FIXED) {
        let rig = Rig::sized(quota, 9_300);
        rig.clock.set_unix_millis(0);
        rig.passes("a", 60);
        rig.flood(0..5_000);
        assert_eq!(rig.passes("a", 1), 0);
    }
}

#[test]
fn regular_clients_meet_no_refusal_after_a_flood() {
    const MAX_KEYS: u64 = 50_000;
    for quota in every_kind(FIXED) {
        let rig = Rig::sized(quota, MAX_KEYS as usize);
        rig.flood(0..4 * MAX_KEYS);
        // Half of the limit, through the flood's window and until the table has recovered.
        let mut refused = [false; 200];
        for secs in (0..200).step_by(2) {
            for (client, refused) in refused.iter_mut().enumerate() {
                *refused |= !rig.at(secs.into()).check(&("client", client)).is_allowed();
            }
        }
        assert!(refused.iter().filter(|&&refused| refused).count() <= 2, "{quota:?}");
    }
}

#[test]
fn newcomers_pass_a_low_limit_after_a_flood() {
    for quota in every_kind(quota(5, 15 * 60_000)) {
        let rig = Rig::sized(quota, 20_000);
        rig.flood(0..40_000);
        assert!(rig.flood(40_000..42_000) >= 1_980, "{quota:?}");
    }
}

#[test]
fn twice_max_keys_of_users_all_get_their_share_of_a_long_window() {
    let rig = Rig::sized(quota(100, 30 * 86_400_000), 10_000);
    assert!((0..21_000).all(|user| rig.check_with(&user, ONE.with_cost(10)).is_allowed()));
}

#[test]
fn max_keys_of_new_keys_are_exact_in_every_window() {
    for quota in every_kind(FIXED) {
        let rig = Rig::sized(quota, 3_000);
        for window in 0..8 {
            rig.at(f64::from(window) * 60.0 + 59.5);
            for left in [59, 58] {
                let is_exact = |key| rig.check(&(window, key)).remaining() == left;
                assert!((0..3_000).all(is_exact) && !rig.stats().overflowed, "{quota:?}");
            }
        }
    }
}

#[test]
fn every_rolling_key_has_room_for_its_admissions() {
    for (limit, admissions) in [(5, 5), (60, 60), (128, 128), (1_000, 128)] {
        let rig = Rig::sized(Quota::per_minute(limit).rolling(), 700);
        for step in 0..3 * admissions {
            rig.at(f64::from(step) * 60.0 / f64::from(admissions));
            let is_exact =
                |decision: ratewindow::Decision| decision.is_allowed() && !decision.is_overflowed();
            assert!((0..700).all(|key| is_exact(rig.check(&key))), "limit {limit}, step {step}");
        }
    }
}

#[test]
fn a_rolling_key_whose_log_cannot_grow_holds_its_units_longer_and_says_so() {
    let (rig, own) = (Rig::sized(Quota::per_minute(1).rolling(), 1), ONE.with_limit(40_000, 1));
    let decisions: Vec<_> =
        (0..60_000).map(|millis| rig.at(f64::from(millis) / 1e3).check_with("a", own)).collect();
    assert_eq!(decisions.iter().filter(|decision| decision.is_allowed()).count(), 40_000);
    assert!(!decisions[59].is_overflowed() && decisions[39_999].is_overflowed());
    let first = decisions.iter().position(|decision| decision.is_overflowed()).unwrap();
    assert!(decisions[first].reset_unix_secs() * 1_000 >= T0 * 1_000 + first as u64 + 60_000);
    let late = rig.at(70.0).check_with("a", own);
    assert!(late.is_overflowed() && !late.is_allowed());
    rig.clock.advance(late.retry_after().unwrap());
    let recovered = rig.check_with("a", own);
    assert_eq!((recovered.remaining(), recovered.is_overflowed()), (39_999, false));
}

#[test]
fn an_overflowed_key_stays_within_its_limit_and_cannot_be_reset() {
    for quota in every_kind(FIXED) {
        let rig = Rig::new(quota);
        rig.flood(0..5_000);
        assert!(rig.peek("late", ONE).is_overflowed() && rig.check("late").is_overflowed());
        let left = rig.peek("late", ONE).remaining() as usize;
        assert!((1..60).contains(&left));
        assert_eq!(rig.passes("late", 100), left);
        assert!(!rig.reset("late", ONE));
        assert_eq!(rig.passes("late", 1), 0);
        assert!(rig.check_with("late", ONE.with_cost(0)).is_allowed());
    }
}

#[test]
fn an_overflowed_key_is_refunded() {
    for quota in every_kind(FIXED) {
        let rig = Rig::new(quota);
        rig.flood(0..5_000);
        let (decision, receipt) = rig.check_refundable("late", ONE.with_cost(5));
        assert!(decision.is_overflowed() && rig.refund(receipt), "{quota:?}");
        assert_eq!(rig.peek("late", ONE).remaining(), decision.remaining() + 5, "{quota:?}");
    }
}

#[test]
fn a_rolling_key_keeps_its_history_through_a_flood() {
    let rig = Rig::sized(ROLLING, 9_300);
    // This key's slot is in an outgrown level, which has to be kept for as long as the flood lasts.
    for window in 0..5 {
        let at = f64::from(window) * 60.0;
        assert_eq!(rig.at(at + 30.0).passes("early", 100), 60);
        rig.flood(0..40_000);
        let early = rig.at(at + 61.0).peek("early", ONE);
        assert!(!early.is_overflowed() && !early.is_allowed());
        rig.flood(0..40_000);
    }
}

#[test]
fn a_key_that_leaves_the_overflow_takes_its_count_along() {
    for quota in [ROLLING, FIXED.smooth()] {
        let rig = Rig::new(quota);
        rig.flood(0..5_000);
        // The flood's slots are free once the next window has ended, or its units have refilled.
        let end = if quota.is_rolling() { 120.0 } else { 60.0 };
        assert!(rig.at(end - 0.1).passes("late", 100) > 50 && rig.stats().overflowed);
        let refusal = rig.at(end).check_with("late", ONE.with_cost(2));
        assert!(!refusal.is_allowed() && refusal.is_overflowed());
        let recovered = rig.at(end + 60.0).check("late");
        assert_eq!((recovered.remaining(), recovered.is_overflowed()), (59, false));
    }
}

#[test]
fn a_busy_key_that_leaves_the_overflow_says_so_only_while_the_shared_count_can_matter() {
    for (quota, end, is_shared_for, is_exact_from) in
        [(ROLLING, 120, 55, 120), (FIXED.smooth(), 60, 5, 40)]
    {
        let rig = Rig::new(quota);
        rig.flood(0..5_000);
        assert_eq!(rig.at(f64::from(end) - 0.1).passes("late", 10), 10);
        assert!(!rig.at(end.into()).peek("new", ONE).is_overflowed(), "{quota:?}");
        for secs in (0..180).step_by(5) {
            let is_overflowed = rig.at(f64::from(end + secs)).check("late").is_overflowed();
            assert!(is_overflowed || secs > is_shared_for, "{quota:?} after {secs} s");
            assert!(!is_overflowed || secs < is_exact_from, "{quota:?} after {secs} s");
        }
    }
}

#[test]
fn counting_is_exact_again_after_a_flood() {
    for (quota, recovered) in [(FIXED, 60.0), (ROLLING, 120.0), (FIXED.smooth(), 60.0)] {
        let rig = Rig::new(quota);
        rig.flood(0..100_000);
        assert!(!rig.at(recovered).stats().overflowed);
        assert!((0..1_024u64).all(|key| rig.check(&key).remaining() == 59));
    }
}

#[test]
fn each_limiter_has_a_seed_of_its_own() {
    let overflowed = |seed: Option<u8>| {
        let builder = Limiter::builder(FIXED).max_keys(1).clock(Rig::new(FIXED).clock);
        let builder = seed.into_iter().fold(builder, |builder, last| {
            builder.seed(std::array::from_fn(|at| if at == 31 { last } else { 0 }))
        });
        let limiter = builder.build().unwrap();
        (0..300).map(|n| limiter.check(&format!("key {n}")).remaining()).collect::<Vec<_>>()
    };
    assert_ne!(overflowed(None), overflowed(None));
    assert_ne!(overflowed(Some(1)), overflowed(Some(2)));
    assert_eq!(overflowed(Some(1)), overflowed(Some(1)));
}
