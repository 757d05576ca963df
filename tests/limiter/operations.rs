//! Cost, peek, refund, reset, several limits, batches and stats.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use ratewindow::{Clock, Limiter, Quota};

use crate::{FIXED, ONE, ROLLING, Rig, T0, both, every_kind, headers};

#[test]
fn a_cost_is_spent_whole_or_not_at_all() {
    for quota in every_kind(Quota::per_minute(10)) {
        let rig = Rig::new(quota);
        let outcomes = [5, 100, u32::MAX, 6, 5, 0].map(|cost| {
            let decision = rig.check_with("a", ONE.with_cost(cost));
            (
                decision.is_allowed(),
                decision.can_never_fit(),
                decision.remaining(),
                decision.available(),
            )
        });
        let (never, later, spent) =
            ((false, true, 0, 5), (false, false, 0, 5), (true, false, 0, 0));
        assert_eq!(outcomes, [(true, false, 5, 5), never, never, later, spent, spent]);
    }
}

#[test]
fn calls_that_spend_nothing_take_no_room() {
    for quota in every_kind(FIXED) {
        let rig = Rig::sized(quota, 1);
        for key in 0..1_000 {
            assert_eq!(headers(rig.peek(&key, ONE)), (60, 60, 60, None));
            assert!(rig.check_with(&key, ONE.with_cost(0)).is_allowed());
            assert!(rig.check_with(&key, ONE.with_cost(61)).can_never_fit());
            assert!(rig.reset(&key, ONE));
        }
        assert_eq!(rig.stats().keys_in_use, 0);
        assert!(!rig.check("a").is_overflowed());
    }
}

#[test]
fn a_refund_gives_back_what_was_spent() {
    let rig = Rig::new(FIXED);
    rig.passes("a", 1);
    let (decision, receipt) = rig.check_refundable("a", ONE.with_cost(7));
    assert_eq!(decision.remaining(), 52);
    let (refusal, nothing) = rig.check_refundable("a", ONE.with_cost(53));
    assert!(!refusal.is_allowed());
    assert!(rig.check_with("a", ONE.with_cost(50)).is_allowed());
    assert!(!rig.refund(nothing));
    assert!(!rig.refund(rig.check_refundable("a", ONE.with_cost(0)).1));
    assert!(rig.refund(receipt));
    assert_eq!(rig.passes("a", 60), 9);
}

#[test]
fn a_refund_never_credits_a_later_window() {
    let rig = Rig::new(FIXED);
    let (_, receipt) = rig.at(59.0).check_refundable("a", ONE);
    assert_eq!(rig.at(61.0).passes("a", 1), 1);
    assert!(!rig.refund(receipt));
    assert_eq!(rig.passes("a", 100), 59);
}

#[test]
fn a_refund_never_credits_a_restarted_or_reset_count() {
    let rig = Rig::new(FIXED);
    let (_, receipt) = rig.check_refundable("a", ONE);
    let raised = ONE.with_limit(120, 1);
    assert_eq!(rig.check_with("a", raised).remaining(), 119);
    rig.refund(receipt);
    assert_eq!(rig.peek("a", raised).remaining(), 119);

    let (_, receipt) = rig.check_refundable("b", ONE);
    assert!(rig.reset("b", ONE));
    assert_eq!(rig.passes("b", 60), 60);
    assert!(!rig.refund(receipt));
    assert_eq!(rig.passes("b", 1), 0);
}

#[test]
fn a_refund_declines_however_many_resets_came_between() {
    let rig = Rig::new(FIXED);
    let mut receipts = Vec::new();
    for _ in 0..40 {
        receipts.push(rig.check_refundable("a", ONE).1);
        assert!(rig.reset("a", ONE));
    }
    assert_eq!(rig.passes("a", 100), 60);
    assert!(receipts.into_iter().all(|receipt| !rig.refund(receipt)));
}

#[test]
fn a_refund_outlasts_a_reset_of_every_other_key() {
    for quota in every_kind(FIXED) {
        let rig = Rig::sized(quota, 4_000);
        let (_, receipt) = rig.check_refundable("a", ONE);
        rig.flood(0..3_000);
        assert!((0..3_000u64).all(|key| rig.reset(&key, ONE)));
        assert!(rig.refund(receipt), "{quota:?}");
    }
}

#[test]
fn a_receipt_is_good_only_where_it_was_issued() {
    let (issuer, twin) = (Rig::new(FIXED), Rig::new(FIXED));
    twin.passes("a", 5);
    assert!(!twin.refund(issuer.check_refundable("a", ONE).1));
    let (_, receipt) = issuer.check_refundable("a", ONE);
    let moved = Box::new(issuer);
    assert!(moved.refund(receipt));
}

#[test]
fn a_reset_frees_one_key_at_one_revision() {
    for quota in every_kind(FIXED) {
        let (rig, own) = (Rig::new(quota), ONE.with_limit(1, 9));
        rig.passes("a", 60);
        rig.passes("b", 60);
        assert!(rig.check_with("a", own).is_allowed());
        assert!(rig.reset("a", ONE));
        assert_eq!((rig.passes("a", 100), rig.passes("b", 1)), (60, 0));
        assert!(!rig.check_with("a", own).is_allowed());
        assert!(rig.reset("a", own) && rig.check_with("a", own).is_allowed());
    }
}

#[test]
fn a_refusal_by_one_limit_spends_nothing_of_the_others() {
    for user in every_kind(Quota::per_minute(1)) {
        for site in every_kind(Quota::per_minute(10)) {
            let (user, site) = (Rig::new(user), Rig::new(site));
            let request = || Limiter::check_all([site.claim("a", ONE), user.claim("a", ONE)]);
            assert_eq!((0..20).filter(|_| request().is_allowed()).count(), 1);
            assert_eq!(site.peek("a", ONE).remaining(), 9);
        }
    }
}

#[test]
fn several_limits_report_the_least_left_or_the_longest_wait() {
    let (second, hour) = (Rig::new(Quota::per_second(2)), Rig::new(Quota::per_hour(4)));
    let request = |cost| {
        let terms = ONE.with_cost(cost);
        headers(Limiter::check_all([second.claim("a", terms), hour.claim("a", terms)]))
    };
    assert_eq!(request(2), (2, 0, 1, None));
    assert_eq!(request(1), (2, 0, 1, Some(1)));
    second.at(1.0);
    assert_eq!(request(2), (4, 0, 3_180, None));
    assert_eq!(request(1), (4, 0, 3_180, Some(3_180)));
    assert_eq!(request(3), (2, 0, 2, Some(1)), "a cost that never fits is the longest wait");
}

#[test]
fn several_limits_report_an_overflow_in_any_of_them() {
    let (roomy, full) = (Rig::new(FIXED), Rig::sized(Quota::per_minute(u32::MAX), 1));
    full.flood(0..1_000);
    let pairs = [[&roomy, &roomy], [&roomy, &full], [&full, &roomy], [&full, &full]];
    let decisions = pairs.map(|pair| Limiter::check_all(pair.map(|rig| rig.claim("a", ONE))));
    assert_eq!(decisions.map(|decision| decision.is_overflowed()), [false, true, true, true]);
}

#[test]
fn two_claims_on_one_key_pass_or_refuse_together() {
    for quota in every_kind(Quota::per_minute(3)) {
        let rig = Rig::new(quota);
        let twice = || Limiter::check_all(["a", "b", "a"].map(|key| rig.claim(key, ONE)));
        assert_eq!(twice().remaining(), 1);
        assert!(!twice().is_allowed());
        assert_eq!((rig.passes("a", 5), rig.passes("b", 5)), (1, 2));
        assert!(Limiter::check_all([rig.claim("c", ONE.with_cost(2)); 2]).can_never_fit());
    }
}

#[test]
fn claims_whose_sum_passes_u32_can_never_fit() {
    for quota in both(Quota::per_minute(u32::MAX)) {
        let rig = Rig::new(quota);
        assert!(Limiter::check_all([rig.claim("a", ONE.with_cost(1 << 31)); 2]).can_never_fit());
        assert_eq!(rig.peek("a", ONE).remaining(), u32::MAX);
    }
}

/// Spends the last unit of `rival` at its second reading: after the peeks, before the charges.
struct Interloper {
    rival: Arc<Rig>,
    readings: AtomicU32,
}

impl Clock for Interloper {
    fn unix_millis(&self) -> u64 {
        if self.readings.fetch_add(1, SeqCst) == 1 {
            self.rival.passes("a", 1);
        }
        0
    }
}

#[test]
fn losing_a_race_returns_what_the_other_limits_spent() {
    let (rival, rolling) = (Arc::new(Rig::new(Quota::per_minute(1))), Rig::new(ROLLING));
    let clock = Interloper { rival: rival.clone(), readings: AtomicU32::new(0) };
    let first = Limiter::builder(FIXED).clock(clock).build().unwrap();
    let all = [&rolling.limiter, &first, &rival.limiter];
    let refusal = Limiter::check_all(all.map(|limiter| limiter.claim("a", ONE)));
    assert_eq!((refusal.is_allowed(), refusal.reset_unix_secs()), (false, T0 + 60));
    assert_eq!(all.map(|limiter| limiter.peek("a", ONE).available()), [60, 60, 0]);
}

#[test]
fn a_batch_gives_what_single_calls_would() {
    for quota in every_kind(Quota::per_minute(7)) {
        let (batched, single) = (Rig::new(quota), Rig::new(quota));
        for len in [0, 1, 31, 32, 33, 64, 500] {
            let terms = |n: u32| ONE.with_cost(n % 9).with_limit(7 + n % 2, 0);
            let requests = (0..len).map(|n| (n % 23, terms(n)));
            let expected = requests.clone().map(|(key, terms)| single.check_with(&key, terms));
            let mut decisions = Vec::new();
            batched.check_batch(requests, &mut decisions);
            assert_eq!(decisions, expected.collect::<Vec<_>>());
        }
    }
}

#[test]
fn stats_count_the_keys_of_the_present_window() {
    let rig = Rig::sized(FIXED, 100_000);
    rig.flood(0..20_000);
    rig.flood(0..500);
    let stats = rig.stats();
    assert_eq!((stats.keys_in_use, stats.capacity, stats.overflowed), (20_000, 100_000, false));
    rig.at(60.0).flood(0..3);
    assert_eq!(rig.stats().keys_in_use, 3);
}

#[test]
fn rolling_stats_count_each_key_until_it_expires() {
    let rig = Rig::new(ROLLING);
    rig.at(10.0).flood(0..5);
    rig.at(20.0).flood(5..8);
    rig.at(65.0).flood(4..6);
    let in_use = [69.999, 70.0, 80.0, 125.0].map(|secs| rig.at(secs).stats().keys_in_use);
    assert_eq!(in_use, [8, 4, 2, 0]);
}
