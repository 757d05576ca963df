//! The fixed window's headers, and limits for each key.

use std::time::Duration;

use ratewindow::{Quota, Tally, Terms};

use crate::{FIXED, ONE, Rig, T0, both, headers, quota};

#[test]
fn windows_are_aligned_and_half_open() {
    let rig = Rig::new(FIXED);
    assert_eq!(headers(rig.at(0.0).check("a")), (60, 59, 60, None));
    assert_eq!(headers(rig.at(30.5).check("a")), (60, 58, 60, None));
    assert_eq!(headers(rig.at(59.999).check("a")), (60, 57, 60, None));
    assert_eq!(headers(rig.at(60.0).check("a")), (60, 59, 120, None));
}

#[test]
fn a_reset_inside_a_second_is_rounded_up() {
    assert_eq!(headers(Rig::new(quota(1, 1_500)).check("a")), (1, 0, 2, None));
}

#[test]
fn retry_after_is_the_time_left_rounded_up() {
    let rig = Rig::new(FIXED);
    assert_eq!(rig.passes("a", 61), 60);
    for (at, wait) in [(0.0, 60), (47.999, 13), (48.0, 12), (59.8, 1), (59.999, 1)] {
        assert_eq!(headers(rig.at(at).check("a")), (60, 0, 60, Some(wait)), "at {at}");
    }
    let refusal = rig.at(47.75).check("a");
    assert_eq!(refusal.retry_after(), Some(Duration::from_millis(12_250)));
    assert_eq!(refusal.window(), Duration::from_secs(60));
    let pass = rig.check("b");
    assert_eq!((pass.retry_after(), pass.reset_after_secs()), (None, 13));
}

#[test]
fn a_store_that_reports_a_past_reset_still_asks_for_a_wait() {
    for reset in [T0 * 1_000, 0] {
        let refusal = Tally::new(u64::MAX, T0 * 1_000, reset).check(FIXED, ONE);
        assert_eq!((refusal.retry_after_secs(), refusal.available()), (Some(1), 0));
    }
}

#[test]
fn a_full_budget_passes_on_each_side_of_a_boundary() {
    let rig = Rig::new(FIXED);
    assert_eq!((rig.at(59.999).passes("a", 100), rig.at(60.0).passes("a", 100)), (60, 60));
}

#[test]
fn a_limit_of_zero_refuses_everything() {
    for quota in both(Quota::per_minute(0)) {
        for cost in [0, 1] {
            let refusal = Rig::new(quota).check_with("a", ONE.with_cost(cost));
            assert!(refusal.can_never_fit());
            assert_eq!(headers(refusal), (0, 0, 60, Some(60)));
        }
    }
}

#[test]
fn the_largest_limit_does_not_wrap() {
    for quota in both(Quota::per_minute(u32::MAX)) {
        let rig = Rig::new(quota);
        assert_eq!(rig.check_with("a", ONE.with_cost(u32::MAX - 1)).remaining(), 1);
        assert!(!rig.check_with("a", ONE.with_cost(u32::MAX)).is_allowed());
        assert_eq!(rig.at(1.0).passes("a", 3), 1);
    }
}

#[test]
fn a_new_limit_restarts_the_window_and_keeps_its_reset() {
    let rig = Rig::new(FIXED);
    rig.passes("a", 60);
    assert_eq!(headers(rig.at(40.0).check_with("a", ONE.with_limit(120, 1))), (120, 119, 60, None));
    assert_eq!(headers(rig.check_with("a", ONE.with_limit(10, 2))), (10, 9, 60, None));
}

#[test]
fn stale_records_mint_no_budget() {
    for quota in both(FIXED) {
        let rig = Rig::new(quota);
        let records = [ONE, ONE.with_limit(120, 1)].into_iter().cycle().take(1_000);
        assert_eq!(records.filter(|&terms| rig.check_with("a", terms).is_allowed()).count(), 180);
    }
}

#[test]
fn each_revision_restarts_once() {
    for quota in both(FIXED) {
        let rig = Rig::new(quota);
        let left =
            |limit, revision| rig.check_with("a", ONE.with_limit(limit, revision)).remaining();
        assert_eq!(rig.check_with("a", Terms::default()).remaining(), 59);
        assert_eq!([left(60, 0), left(120, 1), left(60, 2), left(60, 2)], [58, 119, 59, 58]);
        assert_eq!([left(61, 0), left(62, 0), left(60, 3)], [60, 61, 59]);
    }
}

#[test]
fn a_lowered_limit_does_not_underflow() {
    for quota in both(Quota::per_minute(5)) {
        let (rig, raised) = (Rig::new(quota), ONE.with_limit(10, 1));
        assert!(rig.check_with("a", raised.with_cost(7)).is_allowed());
        assert_eq!(rig.peek("a", raised).remaining(), 3);
        assert_eq!(rig.peek("a", ONE.with_limit(2, 2)).remaining(), 2);
    }
}
