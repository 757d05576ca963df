//! Random sequences of calls, costs, limit changes and clock moves, against the model.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ratewindow::{Quota, Terms};

use crate::model::{Model, Step};
use crate::{T0, quota};

fn limits() -> impl Strategy<Value = u32> {
    prop_oneof![4 => 0..8u32, 3 => 55..135u32, 1 => 135..5_000u32, 1 => Just(u32::MAX)]
}

fn quotas() -> impl Strategy<Value = Quota> {
    let year = 366 * 86_400_000u64;
    let windows = prop_oneof![3 => 100..2_000u64, 3 => Just(60_000), 1 => 60_000..140_000u64, 1 => 100..=year];
    (limits(), windows).prop_map(|(limit, window)| quota(limit, window))
}

fn steps(quota: Quota, own_limit: u32, crowds: u32) -> impl Strategy<Value = Vec<Step>> {
    let (window, most) = (quota.window().as_millis() as i64, quota.limit().max(own_limit));
    let costs = prop_oneof![12 => Just(1), 4 => 0..=most / 8 + 2, 1 => 0..=most.saturating_add(1)];
    let terms = prop_oneof![
        3 => Just(Terms::new()),
        1 => (0..2u64).prop_map(move |revision| Terms::new().with_limit(own_limit, revision)),
    ];
    let call = (0..2u8, terms, costs).prop_map(|(key, terms, cost)| (key, terms.with_cost(cost)));
    let step = prop_oneof![
        200 => call.clone().prop_map(|(key, terms)| Step::Check(key, terms)),
        20 => call.clone().prop_map(|(key, terms)| Step::CheckRefundable(key, terms)),
        30 => call.clone().prop_map(|(key, terms)| Step::Peek(key, terms)),
        3 => call.prop_map(|(key, terms)| Step::Reset(key, terms)),
        15 => any::<usize>().prop_map(Step::Refund),
        150 => (0..=window / 40).prop_map(Step::MoveClock),
        8 => (-window / 4..=window).prop_map(Step::MoveClock),
        3 => (-3..=3i64, -1..=1i64).prop_map(move |(n, nudge)| Step::MoveClock(n * window + nudge)),
        1 => (0..=crowds as u16 * 4).prop_map(Step::Crowd),
        4 => (0..=crowds as u16).prop_map(Step::Crowd),
    ];
    prop::collection::vec(step, 0..600)
}

fn scenarios(crowds: u32) -> impl Strategy<Value = (Quota, Vec<Step>)> {
    (quotas(), limits()).prop_flat_map(move |(quota, own)| (Just(quota), steps(quota, own, crowds)))
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn both_windows_match_the_model((quota, steps) in scenarios(1)) {
        Model::run(quota, T0 * 1_000, steps.clone());
        Model::run(quota.rolling(), T0 * 1_000, steps);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn they_match_it_while_the_table_grows_and_overflows((quota, steps) in scenarios(8_000)) {
        Model::run(quota, T0 * 1_000, steps.clone());
        Model::run(quota.rolling(), T0 * 1_000, steps);
    }
}
