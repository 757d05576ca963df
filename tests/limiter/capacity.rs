//! A table that grows, fills and overflows.

use ratewindow::Limiter;

use crate::{FIXED, ONE, ROLLING, Rig, both};

#[test]
fn max_keys_are_counted_exactly() {
    for quota in both(FIXED) {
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
    for quota in both(FIXED) {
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
        if rig.refund(receipt) {
            assert!(!rig.peek("refunded", ONE).is_overflowed());
            assert_eq!(rig.passes("refunded", 100), 60);
        }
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
        assert_eq!(rig.refund(receipt), !quota.is_rolling());
        assert_eq!(rig.at(59.0).passes("idle", 100), 53);
        let carried = if quota.is_rolling() { 7 } else { 60 };
        assert_eq!(rig.at(60.0).passes("idle", 100), carried);
    }
}

#[test]
fn growth_loses_no_count_in_the_first_window_of_1970() {
    for quota in both(FIXED) {
        let rig = Rig::sized(quota, 9_300);
        rig.clock.set_unix_millis(0);
        rig.passes("a", 60);
        rig.flood(0..5_000);
        assert_eq!(rig.passes("a", 1), 0);
    }
}

#[test]
fn a_flood_does_not_lock_newcomers_out() {
    for (quota, max_keys) in [(FIXED, 1_024), (FIXED, 20_000), (ROLLING, 1_024)] {
        let keys = 4 * max_keys;
        assert!(Rig::sized(quota, max_keys).flood(0..keys as u64) * 100 >= keys * 99);
    }
}

#[test]
fn an_overflowed_key_stays_within_its_limit_and_cannot_be_reset() {
    for quota in both(FIXED) {
        let rig = Rig::new(quota);
        rig.flood(0..2_500);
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
fn a_rolling_key_keeps_its_history_into_and_out_of_overflow() {
    let rig = Rig::new(ROLLING);
    rig.at(59.0).passes("early", 60);
    rig.flood(0..2_500);
    let late = rig.passes("late", 100);
    assert!(rig.at(61.0).stats().overflowed);
    assert!(late > 0 && rig.peek("late", ONE).is_overflowed());
    assert_eq!(rig.passes("late", 100), 0);
    assert!(rig.check("late").is_overflowed());
    rig.flood(10_000..12_500);
    let early = rig.peek("early", ONE);
    assert!(early.is_overflowed() && !early.is_allowed());
    assert_eq!(rig.passes("early", 1), 0);
}

#[test]
fn counting_is_exact_again_after_a_flood() {
    for (quota, recovered) in [(FIXED, 60.0), (ROLLING, 120.0)] {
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
