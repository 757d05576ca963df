//! Clocks that step, jump and run for a long time, and the real one.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use ratewindow::{Clock, Limiter, ManualClock, Quota, SystemClock};

use crate::{FIXED, ONE, ROLLING, Rig, T0, both, every_kind, headers, quota};

const YEAR: f64 = 365.0 * 86_400.0;

#[test]
fn a_small_step_back_gives_no_budget() {
    for (quota, reset) in [(FIXED, 120), (ROLLING, 121)] {
        let rig = Rig::new(quota);
        rig.at(60.1).passes("a", 60);
        for at in [59.9, 60.2, 0.2] {
            let refusal = rig.at(at).check("a");
            assert_eq!((refusal.is_allowed(), refusal.reset_unix_secs()), (false, T0 + reset));
        }
    }
}

#[test]
fn a_step_of_exactly_one_window_is_still_small() {
    for quota in both(FIXED) {
        let rig = Rig::new(quota);
        rig.at(60.0).passes("a", 60);
        assert_eq!(headers(rig.at(0.0).check("a")), (60, 0, 120, Some(120)));
    }
}

#[test]
fn a_jittering_clock_admits_the_limit() {
    for quota in every_kind(Quota::per_minute(5)) {
        let rig = Rig::new(quota);
        let passes = [10.0, 8.4, 10.0, 8.4, 10.0, 10.0].map(|at| rig.at(at).passes("a", 1));
        assert_eq!(passes, [1, 1, 1, 1, 1, 0]);
    }
}

#[test]
fn a_rolling_reset_does_not_move_backwards() {
    let rig = Rig::new(ROLLING);
    rig.at(5.0).passes("a", 1);
    rig.at(30.0).passes("a", 1);
    assert_eq!([70.0, 62.0].map(|at| headers(rig.at(at).peek("a", ONE))), [(60, 59, 90, None); 2]);
}

#[test]
fn a_rolling_refusal_that_has_expired_stays_so_after_a_step_back() {
    let rig = Rig::new(ROLLING);
    rig.at(10.0).passes("a", 60);
    assert_eq!(rig.at(65.0).passes("a", 3), 0);
    rig.at(70.0).passes("b", 1);
    assert_eq!(rig.at(69.0).passes("a", 1), 1);
}

#[test]
fn a_clock_put_right_costs_one_budget_and_locks_nobody_out() {
    for quota in every_kind(FIXED) {
        for false_time in [YEAR, 130.0, 119.0] {
            let rig = Rig::new(quota);
            rig.at(false_time).passes("a", 60);
            assert!(rig.at(1.0).passes("a", 100) + rig.at(1.5).passes("a", 100) <= 60);
            assert_eq!(rig.at(121.0).passes("a", 100), 60);
            assert!(rig.check("a").retry_after_secs().is_some_and(|wait| wait <= 60));
        }
    }
}

#[test]
fn a_jump_forward_admits_with_a_reset_in_the_future() {
    for quota in both(FIXED) {
        let rig = Rig::new(quota);
        rig.passes("a", 60);
        assert_eq!(headers(rig.at(36_000.0).check("a")), (60, 59, 36_060, None));
    }
}

#[test]
fn no_jump_brings_an_old_count_back() {
    for quota in every_kind(quota(3, 100)) {
        for power in 1..=35 {
            let rig = Rig::new(quota);
            assert_eq!(rig.passes("a", 4), 3);
            rig.clock.advance(Duration::from_millis(100 << power));
            assert_eq!(rig.passes("a", 4), 3, "after 2^{power} windows");
        }
    }
}

#[test]
fn a_table_that_was_once_full_is_empty_when_the_epochs_wrap() {
    for quota in every_kind(quota(1, 100)) {
        for (max_keys, windows_per_step) in [(100, 1), (12_000, 2)] {
            let rig = Rig::sized(quota, max_keys);
            rig.flood(0..4 * max_keys as u64);
            for _ in 0..1 << 14 {
                rig.clock.advance(Duration::from_millis(100 * windows_per_step));
                assert!(rig.peek(&0u64, ONE).is_allowed());
            }
            let newcomers = 1 << 40..(1 << 40) + max_keys as u64;
            assert_eq!(rig.flood(newcomers), max_keys);
            assert!(!rig.stats().overflowed);
        }
    }
}

#[test]
fn logs_that_once_ran_out_of_room_have_it_again_when_the_epochs_wrap() {
    let (rig, own) = (Rig::sized(Quota::per_minute(1).rolling(), 1), ONE.with_limit(40_000, 1));
    let overflows = |millis: u64| {
        rig.clock.set_unix_millis(millis);
        rig.check_with("a", own).is_overflowed()
    };
    assert!((0..40_000).any(overflows));
    for window in 1..1 << 14 {
        rig.clock.set_unix_millis(window * 60_000);
        assert!(rig.peek("b", ONE).is_allowed());
    }
    assert!(!(0..1_000).any(|millis| overflows((60_000 << 14) + millis)));
}

#[test]
fn no_count_comes_back_when_the_epochs_wrap() {
    for quota in every_kind(quota(60, 100)) {
        for windows_per_step in [1, 3] {
            let rig = Rig::sized(quota, 2_400);
            rig.passes("in the first level", 60);
            rig.flood(0..8_000);
            rig.clock.advance(Duration::from_millis(300));
            for step in 0..(1 << 14) + 10 {
                rig.clock.advance(Duration::from_millis(100 * windows_per_step));
                assert_eq!(rig.peek("in the first level", ONE).remaining(), 60);
                assert!(
                    (step % 800..8_000u64)
                        .step_by(800)
                        .all(|key| rig.peek(&key, ONE).remaining() == 60)
                );
            }
            assert!((0..2_400u64).all(|key| rig.check(&key).remaining() == 59));
        }
    }
}

#[test]
fn the_ends_of_time_saturate() {
    for quota in [100, 366 * 86_400_000].into_iter().flat_map(|window| both(quota(1, window))) {
        let rig = Rig::new(quota);
        for millis in [0, u64::MAX] {
            rig.clock.set_unix_millis(millis);
            assert_eq!(rig.passes("a", 2), 1);
        }
        rig.clock.advance(Duration::MAX);
        let year_2180 = 6_626_966_400;
        let beyond = rig.check("a").reset_unix_secs() - year_2180;
        assert!(beyond > 0 && beyond <= quota.window().as_secs() + 600);
    }
}

#[test]
fn clones_of_a_manual_clock_share_one_time() {
    let clock = ManualClock::at_unix_millis(5);
    clock.clone().advance(Duration::from_micros(2_900));
    assert_eq!(clock.unix_millis(), 7);
}

#[test]
fn the_real_clock_gives_one_reset_for_each_window_and_the_exact_wait() {
    let limiter = Limiter::new(Quota::per_second(1));
    let slow = Limiter::new(Quota::per_hour(0));
    let (start, mut resets) = (SystemClock.unix_millis(), BTreeSet::new());
    while SystemClock.unix_millis() < start + 1_100 {
        let before = SystemClock.unix_millis() / 1_000;
        let (decision, refusal) = (limiter.check("a"), slow.check("a"));
        let seconds = before..=SystemClock.unix_millis() / 1_000;
        assert!(seconds.contains(&(decision.reset_unix_secs() - 1)));
        assert!(seconds.contains(&(refusal.reset_unix_secs() - refusal.reset_after_secs())));
        assert_eq!(resets.insert(decision.reset_unix_secs()), decision.is_allowed());
    }
}

#[test]
fn on_the_real_clock_a_caller_who_waits_is_admitted() {
    for quota in every_kind(quota(2, 100)) {
        let limiter = Limiter::new(quota);
        for _ in 0..4 {
            let wait = std::iter::repeat_with(|| limiter.check("a")).find_map(|d| d.retry_after());
            sleep(wait.unwrap());
            assert!(limiter.check("a").is_allowed());
        }
    }
}

#[test]
fn on_the_real_clock_a_rolling_window_is_exact_to_the_millisecond() {
    let limiter = Limiter::builder(quota(1, 100).rolling()).max_keys(1).build().unwrap();
    let (mut admissions, mut earliest, mut latest) = (0, 0, 0);
    while admissions < 5 {
        let before = SystemClock.unix_millis();
        let allowed = limiter.check("a").is_allowed();
        let after = SystemClock.unix_millis();
        if allowed {
            assert!(after >= earliest + 100, "admitted early");
            (admissions, earliest, latest) = (admissions + 1, before, after);
        } else {
            assert!(before < latest + 100, "refused late");
        }
    }
}
