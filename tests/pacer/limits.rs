//! A server with several limits.

use ratewindow::pacer::{Cost, Reply, Step};

use crate::client::{Client, secs};
use crate::reading::read;

fn ietf(status: u16, limits: &str) -> Reply {
    read(status, &[("RateLimit", limits)])
}

#[test]
fn a_spent_short_limit_does_not_take_the_long_ones_reset() {
    let headers = [("X-RateLimit-Remaining", "0, 740"), ("X-RateLimit-Reset", "1, 500000")];
    assert_eq!(Client::after(read(200, &headers)).poll(), Step::Wait(secs(1)));
}

#[test]
fn the_limit_with_more_left_can_be_the_one_that_binds() {
    let mut client = Client::after(ietf(200, "requests;r=5;t=1, tokens;r=900;t=60"));
    client.cost = Cost::default().with_limit("tokens", 400);
    assert_eq!(client.burst().len(), 2);
    client.cost = Cost::default().with_limit("tokens", 1);
    assert_eq!(client.burst().len(), 3);
}

#[test]
fn one_limits_reset_gives_no_room_on_another() {
    let mut client = Client::after(ietf(200, "second;r=0;t=1, minute;r=1;t=60"));
    client.sleep();
    client.exchange(ietf(200, "second;r=9;t=1, minute;r=0;t=59"));
    assert_eq!(client.sleep(), secs(59));
}

#[test]
fn limits_with_one_name_are_kept_apart() {
    let mut client = Client::after(ietf(200, "default;r=9;t=1, default;r=2;t=60"));
    assert_eq!(client.burst().len(), 2);
    let mut client = Client::after(ietf(200, "default;r=2;t=1, default;r=9;t=60"));
    assert_eq!(client.burst().len(), 2);
}

#[test]
fn a_limit_that_an_answer_leaves_out_still_holds() {
    let mut client = Client::after(ietf(200, "search;r=2;t=60"));
    client.exchange(ietf(200, "core;r=5000;t=60"));
    assert_eq!(client.burst().len(), 2);
}

#[test]
fn a_limit_lapses_while_another_is_still_reported() {
    let mut client = Client::after(ietf(200, "old;r=0;t=1"));
    client.sleep();
    (0..3).for_each(|_| client.exchange(ietf(200, "new;r=5;t=60")));
    assert_eq!(client.burst().len(), 5);
}

#[test]
fn new_names_do_not_push_out_a_limit_that_is_still_reported() {
    let mut client = Client::after(Reply::default());
    for answer in 0..10 {
        let left = 1_900 - 100 * answer;
        client.exchange(ietf(200, &format!("p{answer};r=50;t=600, kept;r={left};t=60")));
    }
    // At the learned cost of 100, from 1,000 down to the last tenth.
    assert_eq!(client.burst().len(), 9);
}

#[test]
fn a_refusal_waits_for_the_last_of_the_limits_that_have_no_room() {
    for (tokens, wait) in [(300, 5), (301, 40)] {
        let mut client = Client::after(Reply::default());
        client.cost = Cost::default().with_limit("tokens", tokens);
        client.exchange(ietf(429, "second;r=0;t=5, tokens;r=300;t=40, day;r=9;t=9000"));
        client.sleep_with_jitter(secs(wait));
    }
}

#[test]
fn of_many_limits_those_with_least_left_are_followed() {
    let many: Vec<_> = (0..100).map(|n| format!("p{n};r={};t=60", 102 - n)).collect();
    assert_eq!(Client::after(ietf(200, &many.join(", "))).burst().len(), 3);
}

#[test]
fn new_names_and_endless_answers_take_no_more_memory() {
    let mut client = Client::after(Reply::default());
    // The debug text lists all that the pacer holds.
    let mut size_after = |answers: u32| {
        for answer in 0..answers {
            client.now += secs(1_000);
            client.exchange(ietf(200, &format!("p{answer};r=900;t=9999999, kept;r=900;t=9999999")));
        }
        format!("{:?}", client.pacer).len()
    };
    let (early, late) = (size_after(20_000), size_after(40_000));
    assert!(late < early * 11 / 10, "{early} grew to {late}");
}
