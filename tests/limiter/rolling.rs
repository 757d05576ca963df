//! The rolling window.

use std::collections::VecDeque;

use ratewindow::{Quota, Receipt};

use crate::{ONE, ROLLING, Rig, headers, quota};

#[test]
fn a_burst_counts_for_one_whole_window() {
    let rig = Rig::new(ROLLING);
    assert_eq!(rig.passes("a", 60), 60);
    assert!((1..600).all(|tenths| rig.at(f64::from(tenths) / 10.0).passes("a", 1) == 0));
    assert_eq!((rig.at(59.999).passes("a", 1), rig.at(60.0).passes("a", 100)), (0, 60));
}

#[test]
fn a_boundary_gives_no_second_budget() {
    let rig = Rig::new(ROLLING);
    let passes = [59.999, 60.0, 119.998, 119.999].map(|secs| rig.at(secs).passes("a", 100));
    assert_eq!(passes, [60, 0, 0, 60]);
}

#[test]
fn a_client_at_exactly_the_limit_is_never_refused() {
    for (limit, step) in [(60, 1.0), (125, 0.48), (128, 0.469)] {
        let rig = Rig::new(Quota::per_minute(limit).rolling());
        assert!((0..1_000).all(|n| rig.at(0.337 + f64::from(n) * step).check("a").is_allowed()));
        assert_eq!(rig.passes("a", 1), 0);
    }
}

#[test]
fn reset_is_when_remaining_next_rises() {
    let rig = Rig::new(ROLLING);
    assert_eq!(headers(rig.check("a")), (60, 59, 60, None));
    assert_eq!(rig.at(30.0).passes("a", 59), 59);
    assert_eq!(headers(rig.at(48.0).check("a")), (60, 0, 60, Some(12)));
    assert_eq!(headers(rig.check_with("a", ONE.with_cost(2))), (60, 0, 90, Some(42)));
    assert_eq!(headers(rig.check_with("a", ONE.with_cost(61))), (60, 0, 108, Some(60)));
    assert_eq!(headers(rig.peek("b", ONE)), (60, 60, 108, None));
    assert_eq!(headers(rig.at(60.0).check("a")), (60, 0, 90, None));
    assert_eq!(rig.passes("a", 1), 0);
}

#[test]
fn a_restart_or_a_reset_clears_the_history_of_both_windows() {
    let rig = Rig::new(ROLLING);
    rig.at(50.0).passes("a", 30);
    rig.passes("b", 60);
    rig.at(65.0).passes("a", 30);
    assert_eq!(
        headers(rig.at(70.0).check_with("a", ONE.with_limit(120, 1))),
        (120, 119, 130, None)
    );
    for key in ["a", "b"] {
        assert!(rig.reset(key, ONE));
        assert_eq!(headers(rig.check(key)), (60, 59, 130, None));
    }
    assert_eq!(rig.at(121.0).passes("a", 100), 59);
}

#[test]
fn an_ancient_window_does_not_pass_for_the_previous_one() {
    for idle_windows in 2..6 {
        let rig = Rig::new(ROLLING);
        rig.at(59.0).passes("a", 60);
        assert_eq!(rig.at(60.0 * f64::from(idle_windows)).passes("a", 100), 60);
    }
}

#[test]
fn a_large_limit_of_a_key_is_exact() {
    let rig = Rig::new(quota(5, 60_000).rolling());
    let own = ONE.with_limit(6_000, 1);
    assert!((0..6_000).all(|n| rig.at(f64::from(n) / 100.0).check_with("a", own).is_allowed()));
    for expired in 1..=6_000 {
        assert_eq!(
            rig.at(60.0 + f64::from(expired - 1) / 100.0).peek("a", own).available(),
            expired
        );
    }
}

#[test]
fn large_costs_expire_on_time() {
    let spends =
        |rig: &Rig, secs, cost| rig.at(secs).check_with("a", ONE.with_cost(cost)).is_allowed();
    let rig = Rig::new(Quota::per_minute(1_000).rolling());
    assert!([0.0, 30.0, 60.0].into_iter().all(|secs| spends(&rig, secs, 500)));
    let rig = Rig::new(Quota::per_day(1_000).rolling());
    assert!([(0.0, 5), (23.0, 500), (25.0, 500)].into_iter().all(|(hours, cost)| spends(
        &rig,
        hours * 3_600.0,
        cost
    )));
}

#[test]
fn the_first_reset_is_one_window_away_and_stays() {
    assert_eq!(Rig::new(quota(5, 900_000).rolling()).at(0.337).check("a").reset_after_secs(), 900);
    let rig = Rig::new(Quota::per_hour(6_000).rolling());
    assert_eq!([0.0, 10.0, 20.0].map(|secs| headers(rig.at(secs).check("a")).2), [3_600; 3]);
}

#[test]
fn good_logins_are_refunded_without_end_and_take_no_room() {
    let rig = Rig::sized(quota(5, 900_000).rolling(), 1);
    assert!(rig.check("ada").is_allowed());
    for login in 1..20_000 {
        let (decision, receipt) = rig.at(f64::from(login) / 100.0).check_refundable("ada", ONE);
        assert_eq!((headers(decision), decision.is_overflowed()), ((5, 3, 900, None), false));
        assert!(rig.refund(receipt));
    }
}

#[test]
fn times_are_rounded_only_past_65_535_of_them_in_a_window() {
    const ADMISSIONS: u32 = 300_000;
    let rig = Rig::sized(quota(ADMISSIONS, 600_000).rolling(), 1);
    let at = |window: u64, n: u32| rig.clock.set_unix_millis(window * 600_000 + 2 * u64::from(n));
    for n in 0..ADMISSIONS {
        at(0, n);
        assert!(rig.check("a").is_allowed());
    }
    for n in 0..ADMISSIONS {
        at(1, n);
        let peek = rig.peek("a", ONE);
        let held_back = (n + 1).checked_sub(peek.available()).unwrap();
        assert!(held_back <= if n < 65_535 { 0 } else { 5 } && !peek.is_overflowed(), "{n}");
    }
}

#[test]
fn a_long_window_is_never_generous_and_barely_late() {
    let year = 366.0 * 86_400.0;
    let rig = Rig::new(quota(1, 366 * 86_400_000).rolling());
    let passes = [0.0, year - 0.001, year + 1.0].map(|at| rig.at(at).passes("a", 2));
    assert_eq!(passes, [1, 0, 1]);
}

#[test]
fn the_oldest_unit_of_a_large_limit_comes_back_at_its_reset() {
    let rig = Rig::new(Quota::per_minute(600).rolling());
    rig.passes("a", 1);
    assert_eq!(headers(rig.at(59.0).check_with("a", ONE.with_cost(599))), (600, 0, 60, None));
    assert_eq!(rig.at(60.0).passes("a", 2), 1);
}

#[test]
fn no_number_of_resets_brings_the_last_window_or_a_refusal_back() {
    let rig = Rig::new(ROLLING);
    rig.at(59.0).passes("a", 60);
    assert_eq!(rig.at(61.0).passes("a", 3), 0);
    for _ in 0..600 {
        assert!(rig.reset("a", ONE));
        assert_eq!(rig.check("a").remaining(), 59);
    }
}

#[test]
fn a_full_log_keeps_every_time() {
    for limit in 55..=128u32 {
        for first_window in limit - 2..=limit {
            let rig = Rig::sized(Quota::per_minute(limit).rolling(), 1);
            let at = |window: u32, n: u32| rig.at(f64::from(window * 60) + f64::from(n) / 10.0);
            assert!((0..first_window).all(|n| at(0, n).check("a").is_allowed()));
            assert_eq!(at(1, 0).passes("a", 5) as u32, 1 + limit - first_window);
            assert!((1..first_window).all(|n| at(1, n).passes("a", 2) == 1), "limit {limit}");
        }
    }
}

#[test]
fn the_last_millisecond_of_a_long_window_expires_on_time() {
    let rig = Rig::new(Quota::per_hour(1).rolling());
    rig.clock.set_unix_millis(3_599_999);
    assert_eq!(rig.passes("a", 1), 1);
    rig.clock.set_unix_millis(7_199_998);
    assert_eq!(rig.check("a").retry_after().map(|wait| wait.as_millis()), Some(1));
    rig.clock.set_unix_millis(7_199_999);
    assert_eq!(rig.passes("a", 2), 1);
}

#[test]
fn every_key_carries_its_history_over_every_boundary() {
    let rig = Rig::sized(Quota::per_minute(1).rolling(), 50);
    for window in (0..100).map(|minutes| f64::from(minutes) * 60.0) {
        assert_eq!(rig.at(window + 30.0).flood(0..50), 50);
        assert_eq!(rig.at(window + 60.0).flood(0..50), 0);
    }
}

#[test]
fn an_overdraft_on_a_count_that_can_hold_no_more_still_lasts_its_window() {
    let rig = Rig::new(Quota::per_minute(u32::MAX).rolling());
    let (_, receipt) = rig.check_refundable("a", ONE.with_cost(u32::MAX - 5));
    let (_, later) = rig.at(10.0).check_refundable("a", ONE);
    drop(receipt);
    assert!(rig.at(30.0).settle(later, u32::MAX));
    assert_eq!([60.0, 89.999, 92.0].map(|secs| rig.at(secs).passes("a", 1)), [0, 0, 1]);
}

#[test]
fn such_an_overdraft_is_held_only_a_little_past_the_longest_window() {
    const DAY: f64 = 86_400.0;
    let rig = Rig::new(quota(u32::MAX, 366 * 86_400_000).rolling());
    assert!(rig.check_with("a", ONE.with_cost(u32::MAX - 5)).is_allowed());
    assert!(rig.settle(rig.check_refundable("a", ONE).1, u32::MAX));
    assert_eq!([365.99, 378.0].map(|days| rig.at(days * DAY).passes("a", 1)), [0, 1]);
}

/// Logs of hundreds or thousands of entries, which are copied, chained and refunded from.
#[test]
fn long_logs_equal_a_plain_list() {
    const WINDOW: u64 = 20_000;
    for (seed, limit) in [70, 250, 600, 3_000].into_iter().cycle().take(12).enumerate() {
        let (rig, mut random) =
            (Rig::new(quota(limit, WINDOW).rolling()), fastrand::Rng::with_seed(seed as u64));
        let (mut list, mut now, mut pace) = (VecDeque::<(u64, u32, Receipt)>::new(), 0, 1);
        for _ in 0..6_000 {
            if random.u32(..500) == 0 {
                pace = random.u64(2..4 * WINDOW / u64::from(limit));
            }
            now += random.u64(..=pace);
            rig.clock.set_unix_millis(now);
            while list.front().is_some_and(|&(expiry, ..)| expiry <= now) {
                list.pop_front();
            }
            if !list.is_empty() && random.u32(..[u32::MAX, 400, 5][seed / 4]) == 0 {
                let (.., receipt) = list.remove(random.usize(..list.len())).unwrap();
                assert!(rig.refund(receipt));
            }
            let cost = if random.u32(..20) == 0 { random.u32(2..9) } else { 1 };
            let counted: u32 = list.iter().map(|&(_, units, _)| units).sum();
            let (decision, receipt) = rig.check_refundable("a", ONE.with_cost(cost));
            if counted + cost <= limit {
                list.push_back((now + WINDOW, cost, receipt));
                assert_eq!(
                    (decision.is_allowed(), decision.remaining()),
                    (true, limit - counted - cost)
                );
                assert_eq!(decision.reset_unix_secs(), list[0].0.div_ceil(1_000));
            } else {
                let mut needed = i64::from(counted + cost - limit);
                let frees = list.iter().find(|&&(_, units, _)| {
                    needed -= i64::from(units);
                    needed <= 0
                });
                assert_eq!(
                    decision.retry_after().map(|wait| now + wait.as_millis() as u64),
                    frees.map(|it| it.0)
                );
            }
        }
    }
}

#[test]
fn refunds_of_two_admissions_in_one_millisecond_leave_later_units_their_time() {
    let rig = Rig::new(Quota::per_minute(4).rolling());
    let [first, second, third, _] =
        [10.0, 20.0, 20.0, 30.0].map(|secs| rig.at(secs).check_refundable("a", ONE).1);
    assert!([first, second, third].into_iter().all(|receipt| rig.refund(receipt)));
    assert_eq!(rig.at(70.0).passes("a", 1), 1);
    assert_eq!(rig.at(80.0).passes("a", 9), 2);
    assert_eq!(headers(rig.check("a")), (4, 0, 90, Some(10)));
}

#[test]
fn a_rounded_admission_is_refunded_from_a_lump() {
    let rig = Rig::sized(quota(u32::MAX, 600_000).rolling(), 1);
    // A lump's time is a multiple of 16,384 ms here, and a rounded entry's of 10 ms.
    for now in 0..=6 * 16_384 {
        rig.clock.set_unix_millis(now);
        assert!(rig.check("a").is_allowed());
    }
    let [refunded, overdrawn] = [(); 2].map(|()| rig.check_refundable("a", ONE).1);
    assert!(rig.settle(overdrawn, u32::MAX) && rig.refund(refunded));
}

#[test]
fn every_key_has_room_for_128_admissions_under_a_larger_limit() {
    const KEYS: u32 = 4_000;
    let rig = Rig::sized(Quota::per_minute(1_000).rolling(), KEYS as usize);
    // The copy at the rollover has room for all but the last.
    for millis in -84..44 {
        rig.at(60.0 + f64::from(millis) / 1_000.0);
        assert!((0..KEYS).all(|key| !rig.check(&key).is_overflowed()));
    }
}

/// Few distinct times and many refunds, so that logs keep changing their form.
#[test]
fn short_logs_equal_a_plain_list() {
    const DAY: u64 = 86_400_000;
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (window, tick) = [(100, 1), (60_000, 1), (DAY, 1), (4 * DAY, 4)][seed as usize % 4];
        let unit = [1, 1, 3_000, u32::MAX / 30][random.usize(..4)];
        let (limit, refunds) = (unit * random.u32(2..=30), random.u32(2..8));
        let rig = Rig::sized(quota(limit, window).rolling(), 8);
        let (mut list, mut now) = (Vec::<(u64, u32, Receipt)>::new(), 0);
        for step in 0..300 {
            now += match random.u32(..12) {
                0..5 => 0,
                5..7 => 1,
                7 => window - 1 - now % window,
                _ => random.u64(..window / 8),
            };
            rig.clock.set_unix_millis(now);
            list.retain(|&(expiry, ..)| expiry > now);
            while !list.is_empty() && random.u32(..refunds) == 0 {
                assert!(rig.refund(list.remove(random.usize(..list.len())).2), "{seed} {step}");
            }
            let cost = if random.bool() { 1 } else { (unit * random.u32(1..4)).min(limit) };
            let counted: u64 = list.iter().map(|&(_, units, _)| u64::from(units)).sum();
            let mut excess = (counted + u64::from(cost)) as i64 - i64::from(limit);
            let (decision, receipt) = rig.check_refundable("a", ONE.with_cost(cost));
            assert_eq!(decision.is_allowed(), excess <= 0, "{seed} {step}");
            if excess <= 0 {
                list.push((now.next_multiple_of(tick) + window, cost, receipt));
                assert_eq!(i64::from(decision.remaining()), -excess, "{seed} {step}");
            }
            let awaited = list.iter().find(|&&(_, units, _)| {
                excess -= i64::from(units);
                excess <= 0
            });
            let reset = awaited.unwrap().0.div_ceil(1_000);
            assert_eq!(decision.reset_unix_secs(), reset, "{seed} {step}");
        }
    }
}
