//! Cost, peek, refund, reset, batches and stats.

use ratewindow::Quota;

use crate::{FIXED, ONE, ROLLING, Rig, every_kind, headers};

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
