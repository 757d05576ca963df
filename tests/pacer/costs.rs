//! Requests that cost more than one unit.

use std::collections::VecDeque;
use std::time::Duration;

use ratewindow::pacer::{Cost, Pacing, Reply};

use crate::client::{Client, left, left_of, retry_after, secs};
use crate::reading::read;

fn after_each(remaining: &[u32]) -> Client {
    let mut client = Client::new(Pacing::new());
    remaining.iter().for_each(|&remaining| client.exchange(left(remaining, 60)));
    client
}

#[test]
fn the_first_answer_bounds_the_cost() {
    assert_eq!(Client::after(left_of(50, 40, 1)).burst().len(), 4);
}

#[test]
fn a_cheap_first_request_does_not_let_the_whole_budget_go_at_once() {
    assert_eq!(Client::after(left_of(60, 59, 60)).burst().len(), 8);
    assert_eq!(Client::after(left_of(5_000, 4_999, 60)).burst().len(), 499);
}

#[test]
fn what_was_spent_before_the_client_came_is_not_taken_for_a_cost() {
    let mut client = Client::after(left_of(5_000, 800, 60));
    let [alone] = client.burst().try_into().unwrap();
    client.record(alone, left_of(5_000, 799, 60));
    assert_eq!(client.burst().len(), 700);
}

#[test]
fn a_remaining_that_never_falls_does_not_keep_requests_alone() {
    let mut client = Client::after(left_of(1_000, 400, 60));
    client.exchange(left_of(1_000, 400, 60));
    assert_eq!(client.burst().len(), 301);
}

#[test]
fn a_busy_rolling_window_is_not_taken_for_a_high_cost() {
    let mut client = Client::after(left_of(60, 20, 1));
    for remaining in [21, 22, 23] {
        client.now += secs(1);
        client.exchange(left_of(60, remaining, 1));
    }
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn a_cost_above_half_the_limit_is_learned_from_one_refusal() {
    let mut client = Client::after(left_of(15, 5, 60));
    let mut refusal = left_of(15, 0, 60);
    refusal.refused = true;
    client.exchange(refusal);
    client.sleep();
    client.exchange(left_of(15, 5, 60));
    assert!(client.sleep() >= secs(60));
}

#[test]
fn a_refusal_with_units_left_teaches_no_cost() {
    let mut client = Client::after(left_of(15, 5, 60));
    let mut refusal = left_of(15, 5, 60);
    refusal.refused = true;
    client.exchange(refusal);
    client.sleep_with_jitter(secs(1));
    client.exchange(left_of(15, 4, 59));
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn a_refusal_with_less_left_than_the_learned_cost_waits_for_the_reset() {
    let mut client = after_each(&[100, 90, 80]);
    let mut refusal = left(5, 40);
    refusal.refused = true;
    client.exchange(refusal);
    client.sleep_with_jitter(secs(40));
}

#[test]
fn a_window_that_ends_during_the_first_burst_does_not_lower_the_cost() {
    let mut client = Client::after(left_of(50, 40, 1));
    for (ticket, remaining) in client.burst().into_iter().zip([30, 20, 40, 30]) {
        client.record(ticket, left_of(50, remaining, 1));
    }
    assert_eq!(client.burst().len(), 2);
}

#[test]
fn the_cost_is_what_remaining_has_been_falling_by() {
    assert_eq!(after_each(&[100, 90, 80]).burst().len(), 8);
}

#[test]
fn a_request_that_would_not_fit_waits_for_the_reset() {
    let mut client = after_each(&[25, 15, 5]);
    assert_eq!(client.sleep(), secs(60));
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn answers_that_overtake_each_other_do_not_raise_the_cost() {
    // A burst stops at the last tenth of the limit. The next fall is measured from 95, not 96.
    for (next, at_once) in [(None, 86), (Some(94), 85), (Some(90), 17)] {
        let mut client = after_each(&[100]);
        let tickets = [(); 5].map(|()| client.send());
        for (ticket, remaining) in tickets.into_iter().zip([95, 99, 97, 98, 96]) {
            client.record(ticket, left(remaining, 60));
        }
        next.into_iter().for_each(|remaining| client.exchange(left(remaining, 60)));
        assert_eq!(client.burst().len(), at_once);
    }
}

#[test]
fn a_new_cost_is_learned_while_requests_never_stop_overlapping() {
    for earlier_cost in [1, 1_000] {
        let mut client = after_each(&[100_000 + earlier_cost, 100_000]);
        let mut in_flight = VecDeque::from([(); 4].map(|()| client.send()));
        for answers in 1..=500 {
            client.record(in_flight.pop_front().unwrap(), left(100_000 - 100 * answers, 60));
            in_flight.push_back(client.send());
        }
        // 40,000 units are left above the last tenth. A fall is shared with the requests in flight
        // at its ends, so the estimate is somewhat under the true cost.
        let assumed = 40_000 / (in_flight.len() + client.burst().len());
        assert!((70..=100).contains(&assumed), "{assumed} after a cost of {earlier_cost}");
    }
}

#[test]
fn one_request_in_each_window_can_lower_the_cost_but_not_raise_it() {
    for (remaining, at_once) in [(999, 900), (500, 41)] {
        let mut client = Client::after(left_of(1_000, 990, 60));
        client.exchange(left_of(1_000, 980, 60));
        for _ in 0..16 {
            client.now += secs(60);
            client.exchange(left_of(1_000, remaining, 60));
        }
        assert_eq!(client.burst().len(), at_once);
    }
}

#[test]
fn the_first_answers_bound_stays_a_cost_only_if_the_first_fall_is_close_to_it() {
    for (bound, fall, cost) in [(30, 10, 30), (400, 10, 10), (3, 1, 1)] {
        let mut client = Client::after(left_of(1_000, 1_000 - bound, 60));
        let remaining = 1_000 - bound - fall;
        client.exchange(left_of(1_000, remaining, 60));
        assert_eq!(client.burst().len() as u32, (remaining - 100) / cost + 1, "{bound}, {fall}");
    }
}

#[test]
fn one_burst_by_somebody_else_stops_nothing_and_is_forgotten() {
    let mut client = after_each(&[300, 299, 298, 100]);
    for remaining in (84..100).rev() {
        let [alone] = client.burst().try_into().unwrap();
        client.record(alone, left(remaining, 60));
    }
    assert_eq!(client.burst().len(), 55);
}

#[test]
fn the_callers_figure_comes_before_the_estimate() {
    for (units, at_once) in [(0, 1_000), (2, 36), (40, 2)] {
        let mut client = after_each(&[100, 90, 80]);
        client.cost = Cost::new(units);
        assert_eq!(client.burst().len(), at_once);
    }
}

#[test]
fn a_given_cost_is_not_learned() {
    let mut client = after_each(&[100, 99]);
    client.cost = Cost::new(40);
    client.exchange(left(59, 60));
    client.cost = Cost::default();
    client.exchange(left(58, 60));
    assert_eq!(client.burst().len(), 49);
}

#[test]
fn a_given_cost_that_is_still_in_flight_is_not_learned() {
    let mut client = after_each(&[1_000, 999]);
    client.cost = Cost::new(400);
    let _slow = client.send();
    client.cost = Cost::default();
    client.exchange(left(998, 60));
    client.exchange(left(597, 60));
    assert_eq!(client.burst().len(), 98);
}

#[test]
fn the_last_tenth_is_spread_by_requests_and_not_by_units() {
    let mut client = Client::new(Pacing::new());
    client.cost = Cost::new(10);
    client.exchange(left_of(15_000, 500, 51));
    assert_eq!(client.sleep(), secs(1));
}

#[test]
fn a_named_figure_comes_before_the_general_one() {
    let headers = [("acme-ratelimit-input-tokens-remaining", "1000"), ("RateLimit", "a;r=8")];
    for (tokens, at_once) in [(500, 2), (10, 4)] {
        let mut client = Client::after(read(200, &headers));
        client.cost = Cost::new(2).with_limit("Input-Tokens", tokens);
        assert_eq!(client.burst().len(), at_once);
    }
}

#[test]
fn an_answer_without_headers_frees_the_whole_cost() {
    let mut client = after_each(&[100]);
    client.cost = Cost::new(50);
    client.burst().into_iter().for_each(|ticket| client.record(ticket, Reply::default()));
    assert_eq!(client.burst().len(), 2);
}

/// Spends one unit at 0 s, and four at 10 s and at 20 s, of nine in a minute.
fn after_three_requests(first_reset: u64) -> Client {
    let mut client = Client::new(Pacing::new());
    for (at, units, remaining) in [(0, 1, 8), (10, 4, 4), (20, 4, 0)] {
        (client.now, client.cost) = (secs(at), Cost::new(units));
        client.exchange(left_of(9, remaining, if at == 0 { first_reset } else { 60 - at }));
    }
    client
}

#[test]
fn a_large_cost_waits_until_enough_has_left_a_rolling_window() {
    for (units, sent_at) in [(1, 60), (5, 70), (6, 80), (500, 80)] {
        let mut client = after_three_requests(60);
        client.cost = Cost::new(units);
        client.sleep();
        assert_eq!((client.now, client.burst().len()), (secs(sent_at), 1));
    }
}

#[test]
fn a_large_cost_waits_for_the_oldest_of_hundreds_of_requests() {
    let mut client = Client::new(Pacing::new());
    client.cost = Cost::new(1);
    for sent in 0..500 {
        client.now = Duration::from_millis(50) * sent;
        client.exchange(left_of(600, 599 - sent, 60 - client.now.as_secs()));
    }
    client.cost = Cost::new(200);
    client.sleep();
    // The hundredth request was sent at 4.95 s.
    assert!((64_950..65_500).contains(&client.now.as_millis()), "{:?}", client.now);
}

#[test]
fn a_reset_that_no_request_explains_is_taken_for_a_fixed_windows() {
    let mut client = after_three_requests(90);
    client.cost = Cost::new(9);
    assert_eq!(client.sleep(), secs(40));
}

/// Is refused for 9 s after a reset, and then spends all that there is.
fn refused_after_a_reset(units: u32) -> Client {
    let mut client = Client::new(Pacing::new());
    client.cost = Cost::new(units);
    client.exchange(left_of(60, 0, 1));
    client.sleep();
    client.exchange(retry_after("9"));
    client.sleep();
    client.exchange(left_of(60, 0, 1));
    client
}

#[test]
fn a_bucket_that_refills_unit_by_unit_is_waited_for_after_one_refusal() {
    refused_after_a_reset(10).sleep_with_jitter(secs(10));
}

#[test]
fn the_refusal_of_a_single_unit_is_no_sign_of_a_bucket() {
    refused_after_a_reset(1).sleep_with_jitter(secs(1));
}

#[test]
fn a_bucket_is_waited_for_until_half_of_its_limit_is_free() {
    for (remaining, wait) in [(29, 10), (30, 1)] {
        let mut client = refused_after_a_reset(10);
        client.sleep();
        client.exchange(left_of(60, remaining, 1));
        client.exchange(left_of(60, 0, 1));
        client.sleep_with_jitter(secs(wait));
    }
}
