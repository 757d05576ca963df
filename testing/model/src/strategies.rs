//! Random scenarios, for proptest.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use ratewindow::{ConfigError, Quota, Terms};

use crate::plan::Limit;
use crate::time::month_ends;
use crate::{PlanScenario, Scenario, Step};

const DAY: u64 = 86_400_000;

/// Gives `test` so many random scenarios, the same ones each time, with crowds of about `crowd`.
///
/// # Panics
///
/// With the smallest scenario found on which `test` panics.
pub fn for_scenarios(
    quotas: impl Strategy<Value = Quota>,
    cases: u32,
    crowd: u16,
    test: impl Fn(Scenario),
) {
    let scenarios = (quotas, limits()).prop_flat_map(|(quota, own_limit)| {
        (starts(), prop::collection::vec(steps(quota, own_limit, crowd), 0..600))
            .prop_map(move |(start, steps)| Scenario { quota, start, steps })
    });
    run_seeded(scenarios, cases, test);
}

/// Gives `test` so many random scenarios with plans, the same ones each time.
///
/// # Panics
///
/// With the smallest scenario found on which `test` panics.
pub fn for_plans(cases: u32, test: impl Fn(PlanScenario)) {
    // No store may round these, so every decision has to be the model's own.
    let quotas = (0..6, 0..40u32, prop::sample::select(&[1_000, 60_000, DAY]), any::<bool>());
    let quotas = quotas.prop_map(|(kind, limit, millis, keep)| {
        let fixed = Quota::new(limit, Duration::from_millis(millis)).unwrap();
        match kind {
            0 | 1 => fixed.keep_count(keep),
            2 | 3 => fixed.rolling().keep_count(keep),
            4 => Quota::per_month(limit * 5).keep_count(keep),
            _ => fixed.smooth(),
        }
    });
    let limit = (quotas, 0..3u32, prop::bool::weighted(0.2), prop::bool::weighted(0.3)).prop_map(
        |(quota, raise, is_per_site, counts_requests)| Limit {
            quota,
            raise,
            is_per_site,
            counts_requests,
        },
    );
    let call = (0..4u8, prop_oneof![3 => Just(1), 2 => 0..6u32]);
    let call = call.prop_map(|(key, cost)| (key, Terms::new().with_cost(cost)));
    let step = prop_oneof![
        30 => call.clone().prop_map(|(key, terms)| Step::Check(key, terms)),
        40 => call.clone().prop_map(|(key, terms)| Step::CheckRefundable(key, terms)),
        5 => call.clone().prop_map(|(key, terms)| Step::Peek(key, terms)),
        3 => call.prop_map(|(key, terms)| Step::Reset(key, terms)),
        8 => (0..4usize).prop_map(Step::Refund),
        12 => (0..40usize, 0..12u32).prop_map(|(pick, cost)| Step::Settle(pick, cost)),
        20 => (0..400i64).prop_map(Step::MoveClock),
        4 => (0..40_000i64).prop_map(Step::MoveClock),
        4 => (-1..=1i8).prop_map(Step::MoveToReset),
    ];
    let scenarios =
        (prop::collection::vec(limit, 1..=5), starts(), prop::collection::vec(step, 0..400))
            .prop_map(|(limits, start, steps)| PlanScenario { limits, start, steps });
    run_seeded(scenarios, cases, test);
}

fn run_seeded<S: Strategy>(scenarios: S, cases: u32, test: impl Fn(S::Value)) {
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&scenarios, |scenario| {
        test(scenario);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Fixed windows, some of which keep their counts.
pub fn fixed() -> impl Strategy<Value = Quota> {
    (windows(), prop::bool::weighted(0.3)).prop_map(|(quota, keep)| quota.keep_count(keep))
}

/// Rolling windows, some of which keep their counts.
pub fn rolling() -> impl Strategy<Value = Quota> {
    fixed().prop_map(Quota::rolling)
}

/// Calendar months, most of which keep their counts.
pub fn monthly() -> impl Strategy<Value = Quota> {
    (limits(), prop::bool::weighted(0.7))
        .prop_map(|(limit, keep)| Quota::per_month(limit).keep_count(keep))
}

/// Token buckets, half of them with a burst of their own.
pub fn smooth() -> impl Strategy<Value = Quota> {
    (windows(), prop::option::of(limits())).prop_map(|(quota, burst)| {
        let quota = quota.smooth();
        match burst.map(|burst| quota.with_burst(burst)) {
            None => quota,
            Some(Err(ConfigError::Burst { burst, least, most, .. })) => {
                quota.with_burst(burst.clamp(least, most)).unwrap()
            }
            Some(accepted) => accepted.unwrap(),
        }
    })
}

fn limits() -> impl Strategy<Value = u32> {
    prop_oneof![
        4 => 0..8u32,
        3 => 55..135u32,
        2 => 135..5_000u32,
        1 => 5_000..=u32::MAX,
        1 => Just(u32::MAX),
    ]
}

fn windows() -> impl Strategy<Value = Quota> {
    let millis = prop_oneof![
        3 => 100..2_000u64,
        3 => Just(60_000),
        1 => 60_000..DAY,
        1 => Just(DAY),
        1 => DAY..=366 * DAY,
    ];
    (limits(), millis)
        .prop_map(|(limit, millis)| Quota::new(limit, Duration::from_millis(millis)).unwrap())
}

/// A minute boundary in 2025, or shortly before the end of a February or of a year.
fn starts() -> impl Strategy<Value = u64> {
    let month = (prop::sample::select(&[2000, 2027, 2028, 2100, 2179]), any::<bool>());
    let near_its_end = (month, 0..3 * DAY).prop_map(|((year, is_february), before)| {
        let index = (year - 1970) * 12 + if is_february { 1 } else { 11 };
        month_ends().nth(index).unwrap() - before
    });
    prop_oneof![Just(1_750_000_020_000), near_its_end]
}

fn steps(quota: Quota, own_limit: u32, crowd: u16) -> impl Strategy<Value = Step> + use<> {
    let window = quota.window().as_millis() as i64;
    let own = move |revision| Terms::new().with_limit(own_limit, revision);
    let bursts = [quota.burst(), own(0).burst_under(quota)];
    let costs = prop_oneof![
        8 => Just(1),
        1 => Just(0),
        4 => 0..=bursts[0] / 8 + 2,
        1 => 0..=bursts[1] / 8 + 2,
        1 => 0..=bursts[0].max(bursts[1]).saturating_add(1),
    ];
    let true_costs = prop_oneof![6 => costs.clone(), 1 => 0..=bursts[0].saturating_mul(3)];
    let terms = prop_oneof![3 => Just(Terms::new()), 1 => (0..2u64).prop_map(own)];
    let call = (0..2u8, terms, costs).prop_map(|(key, terms, cost)| (key, terms.with_cost(cost)));
    let picks = prop_oneof![0..3usize, 0..600usize];
    prop_oneof![
        150 => call.clone().prop_map(|(key, terms)| Step::Check(key, terms)),
        70 => call.clone().prop_map(|(key, terms)| Step::CheckRefundable(key, terms)),
        30 => call.clone().prop_map(|(key, terms)| Step::Peek(key, terms)),
        5 => call.prop_map(|(key, terms)| Step::Reset(key, terms)),
        25 => picks.clone().prop_map(Step::Refund),
        25 => (picks, true_costs).prop_map(|(pick, cost)| Step::Settle(pick, cost)),
        120 => (0..=window / 40).prop_map(Step::MoveClock),
        20 => (0..=3i64).prop_map(Step::MoveClock),
        6 => (-window / 4..=window).prop_map(Step::MoveClock),
        3 => (-3..=3i64, -1..=1i64).prop_map(move |(n, nudge)| Step::MoveClock(n * window + nudge)),
        5 => (-1..=1i8).prop_map(Step::MoveToReset),
        1 => (0..=crowd * 4).prop_map(Step::Crowd),
        4 => (0..=crowd).prop_map(Step::Crowd),
    ]
}
