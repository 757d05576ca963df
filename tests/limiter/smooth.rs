//! The token bucket.

use std::time::{Duration, Instant};

use ratewindow::{Clock, ConfigError, Limiter, Quota, SystemClock};
use ratewindow_model::{Embedded, Scenario, Step};

use crate::{ONE, Rig, headers, quota};

fn bucket(per_second: u32, burst: u32) -> Quota {
    Quota::per_second(per_second).smooth().with_burst(burst).unwrap()
}

#[test]
fn a_key_starts_full_and_refills_evenly() {
    let rig = Rig::new(Quota::per_minute(6).smooth().with_burst(20).unwrap());
    assert_eq!(headers(rig.check("a")), (20, 19, 10, None));
    assert_eq!(rig.passes("a", 100), 19);
    assert_eq!(headers(rig.at(4.5).check("a")), (20, 0, 10, Some(6)));
    assert_eq!(headers(rig.check_with("a", ONE.with_cost(3))), (20, 0, 30, Some(26)));
    assert_eq!(
        [9.999, 10.0, 45.0, 1_000.0].map(|secs| rig.at(secs).passes("a", 100)),
        [0, 1, 3, 20]
    );
    assert!(rig.check_with("a", ONE.with_cost(21)).can_never_fit());
    assert_eq!(rig.check("a").window(), Duration::from_secs(200));
}

#[test]
fn refill_does_not_drift() {
    // Neither rate is a whole number of milliseconds, and the second is too fine for exact ticks.
    for (limit, window, slack) in [(7, 1_000, 0), (4_294_967_291, 86_399_999, 1)] {
        let rig = Rig::new(quota(limit, window).smooth());
        let mut spent = 0;
        for step in 0..10_000 {
            rig.clock.set_unix_millis(step * (window / 3));
            let left = rig.peek("a", ONE).available();
            assert!(rig.check_with("a", ONE.with_cost(left)).is_allowed());
            spent += u128::from(left);
            let due =
                u128::from(limit) * u128::from(window + step * (window / 3)) / u128::from(window);
            assert!(
                spent <= due && due - spent <= slack * (1 + u128::from(step) / 500),
                "{spent} of {due}"
            );
        }
    }
}

#[test]
fn a_small_burst_is_exact_under_a_large_limit_and_under_any_limit_of_a_key() {
    const DAY: u64 = 86_400_000;
    let rig = Rig::new(Quota::per_day(1_000_003).smooth().with_burst(10).unwrap());
    let mut start = 0;
    for limit in [1_000_003, 4_000_037, 200_003] {
        let terms = ONE.with_limit(limit, 0);
        rig.clock.set_unix_millis(start);
        let burst = rig.peek("a", terms).limit();
        assert!(rig.check_with("a", terms.with_cost(burst)).is_allowed());
        for unit in 1..=30_000 {
            let due = start + (unit * DAY).div_ceil(limit.into());
            let passes = [due - 1, due].map(|millis| {
                rig.clock.set_unix_millis(millis);
                rig.check_with("a", terms).is_allowed()
            });
            assert_eq!(passes, [false, true], "unit {unit} at {limit}");
        }
        start += DAY;
    }
    let slowest = ONE.with_limit(1, 0);
    let passes = [start, start + DAY - 1, start + DAY].map(|millis| {
        rig.clock.set_unix_millis(millis);
        rig.check_with("a", slowest).is_allowed()
    });
    assert_eq!(passes, [true, false, true]);
    assert!(rig.check("a").is_allowed());
    assert_eq!(rig.stats().keys_in_use, 2);
}

#[test]
fn refunds_and_stats_reach_keys_whose_limits_are_far_apart() {
    let quota = Quota::per_day(1_000_003).smooth().with_burst(10).unwrap();
    for limits in [&[1][..], &[1_000_003], &[1, 1_000_003]] {
        let rig = Rig::sized(quota, 1);
        for &limit in limits {
            let terms = ONE.with_limit(limit, 0);
            let (decision, receipt) = rig.check_refundable("a", terms);
            assert!(rig.refund(receipt));
            assert_eq!(rig.peek("a", terms).available(), decision.limit());
            (0..1_000).for_each(|key| _ = rig.check_with(&key, terms));
        }
        assert!(rig.stats().overflowed, "{limits:?}");
    }
}

#[test]
fn a_key_whose_burst_cannot_be_scaled_in_full_still_refills_at_its_own_rate() {
    let (rig, own) = (Rig::new(bucket(1, 1_000_000)), ONE.with_limit(4_000_000_000, 0));
    assert!(rig.check_with("a", own.with_cost(u32::MAX)).is_allowed());
    assert!((1_999_999_999..=2_000_000_000).contains(&rig.at(0.5).peek("a", own).available()));
}

#[test]
fn a_key_with_its_own_limit_has_its_burst_scaled() {
    let rig = Rig::new(bucket(10, 20));
    let bursts = [5, 30, 0].map(|limit| rig.check_with("a", ONE.with_limit(limit, 1)).limit());
    assert_eq!(bursts, [10, 60, 0]);
    let (rig, slow) = (Rig::new(bucket(1_000, 1)), ONE.with_limit(1, 1));
    let passes = [0.0, 0.999, 1.0].map(|secs| rig.at(secs).check_with("a", slow).is_allowed());
    assert_eq!(passes, [true, false, true]);
}

#[test]
fn a_burst_that_cannot_work_is_named_with_its_range() {
    let refused =
        |rate, burst| Quota::per_second(rate).smooth().with_burst(burst).unwrap_err().to_string();
    assert!(refused(100_000, 99).contains("burst must be from 100 to 4294967295, not 99"));
    assert!(refused(700, 1).contains("from 2 to") && refused(10, 0).contains("from 1 to"));
    assert!(refused(1, u32::MAX).contains("to 31622400,"));
    assert_eq!(Quota::per_second(1).with_burst(1), Err(ConfigError::BurstWithoutSmooth));
    let built = |quota| Limiter::builder(quota).build().unwrap_err();
    assert_eq!(built(Quota::per_month(1).smooth()), ConfigError::MonthNotFixed);
    assert_eq!(built(Quota::per_day(1).smooth().keep_count(true)), ConfigError::SmoothKeptCount);
}

#[test]
fn the_smallest_burst_that_is_accepted_reaches_the_rate() {
    for rate in (1..3_000).step_by(37) {
        let smooth = Quota::per_second(rate).smooth();
        let rig = Rig::new((1..).find_map(|burst| smooth.with_burst(burst).ok()).unwrap());
        let passes: usize =
            (0..2_000).map(|millis| rig.at(f64::from(millis) / 1e3).passes("a", 4)).sum();
        assert!(passes * 100 >= 2 * rate as usize * 95, "{passes} in two seconds at {rate}");
    }
}

#[test]
fn a_partial_refund_is_not_generous_where_ticks_are_rounded() {
    let quota = Quota::per_minute(4_143).smooth().with_burst(2_183_526_720).unwrap();
    let own = ONE.with_limit(521_550, 1);
    let steps = vec![
        Step::CheckRefundable(0, own.with_cost(242_604_747)),
        Step::MoveClock(517),
        Step::Check(0, own.with_cost(378_194_967)),
        Step::Refund(0),
        Step::MoveClock(1_490),
        Step::Check(0, own),
    ];
    Scenario { quota, start: 978_076_980_300, steps }.run(Embedded::new(quota));
}

#[test]
fn a_debt_is_paid_off_before_anything_passes() {
    let rig = Rig::new(bucket(10, 10));
    assert!(rig.settle(rig.check_refundable("a", ONE).1, 15));
    assert_eq!(rig.check("a").retry_after(), Some(Duration::from_millis(600)));
    assert!(rig.settle(rig.check_refundable("b", ONE).1, u32::MAX));
    assert_eq!(rig.check("b").retry_after(), Some(Duration::from_millis(1_100)));
}

#[test]
fn on_the_real_clock_a_new_key_has_its_whole_burst() {
    let limiter = Limiter::new(Quota::per_hour(60).smooth());
    for key in 0..200 {
        assert!((0..60).rev().all(|left| limiter.check(&key).remaining() == left));
        assert!(limiter.check(&key).retry_after_secs().is_some_and(|wait| wait <= 60));
    }
}

#[test]
fn on_the_real_clock_a_burst_of_one_spaces_calls_and_keeps_its_rate() {
    let (limiter, start) = (Limiter::new(bucket(50, 1)), Instant::now());
    let (mut earliest, mut latest) = (0, 0);
    while start.elapsed() < Duration::from_millis(300) {
        let before = SystemClock.unix_millis();
        let allowed = limiter.check("a").is_allowed();
        let after = SystemClock.unix_millis();
        if allowed {
            assert!(after >= earliest + 20, "admitted early");
            (earliest, latest) = (before, after);
        } else {
            assert!(before < latest + 20, "refused late");
        }
    }
}

#[test]
fn on_the_real_clock_a_high_rate_is_held() {
    let (limiter, start) = (Limiter::new(bucket(100_000, 100_000)), SystemClock.unix_millis());
    let (mut spent, mut refused_at) = (0, start);
    assert!(limiter.check("a").is_allowed());
    let first_by = SystemClock.unix_millis();
    while refused_at < start + 500 {
        let before = SystemClock.unix_millis();
        if limiter.check_with("a", ONE.with_cost(500)).is_allowed() {
            spent += 500;
            assert!(spent <= 100_000 + (SystemClock.unix_millis() - start) * 100, "admitted early");
        } else {
            refused_at = before;
        }
    }
    // A refusal shows that the bucket is empty, however long this thread was kept waiting.
    assert!(
        spent + 501 >= 100_000 + refused_at.saturating_sub(first_by) * 100
            || refused_at > start + 1_000
    );
}
