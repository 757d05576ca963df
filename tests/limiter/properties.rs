//! Random sequences of calls, costs, limit changes and clock moves, against the reference model.

use ratewindow_model::strategies::{fixed, for_scenarios, monthly, rolling, smooth};
use ratewindow_model::{Embedded, Scenario, Step};

use crate::{FIXED, ONE, ROLLING, T0, quota};

fn run(scenario: Scenario) {
    scenario.run(Embedded::new(scenario.quota));
}

#[test]
fn fixed_windows_match_the_model() {
    for_scenarios(fixed(), 150, 1, run);
}

#[test]
fn months_match_the_model() {
    for_scenarios(monthly(), 30, 1, run);
}

#[test]
fn rolling_windows_match_the_model() {
    for_scenarios(rolling(), 200, 1, run);
}

#[test]
fn buckets_match_the_model() {
    for_scenarios(smooth(), 200, 1, run);
}

#[test]
fn every_kind_matches_it_while_the_table_grows_and_overflows() {
    for_scenarios(fixed(), 8, 8_000, run);
    for_scenarios(monthly(), 3, 8_000, run);
    for_scenarios(rolling(), 10, 8_000, run);
    for_scenarios(smooth(), 10, 8_000, run);
}

#[test]
fn refunds_match_it_after_any_number_of_resets() {
    let stale = [Step::CheckRefundable(0, ONE), Step::Reset(0, ONE)];
    let fresh = [Step::CheckRefundable(0, ONE), Step::Check(0, ONE), Step::Refund(0)];
    for quota in [FIXED, ROLLING, FIXED.smooth()] {
        let rounds = [&stale[..], &fresh].concat().repeat(300);
        let steps = [rounds, vec![Step::Refund(0); 300]].concat();
        run(Scenario { quota, start: T0 * 1_000, steps });
    }
}

#[test]
fn a_rounded_bucket_matches_it_when_refunded_at_the_end_of_a_refill() {
    // Three units refill in six milliseconds and three billionths of one.
    let quota = quota((1 << 30) - 1, (1 << 31) - 1).smooth();
    for millis in 4..=7 {
        let spend = Step::CheckRefundable(0, ONE.with_cost(3));
        let steps = vec![spend, Step::MoveClock(millis), Step::Check(0, ONE), Step::Refund(0)];
        run(Scenario { quota, start: 61, steps });
    }
}
