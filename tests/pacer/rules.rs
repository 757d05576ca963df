use std::time::Duration;

use ratewindow::pacer::{Cost, Pacer, Pacing, Reply, Step};

use crate::client::{Client, left, left_of, retry_after, secs};
use crate::reading::read;

#[test]
fn one_request_goes_before_the_first_answer() {
    assert_eq!(Client::new(Pacing::new()).burst().len(), 1);
}

#[test]
fn requests_in_flight_are_counted() {
    assert_eq!(Client::after(left(5, 60)).burst().len(), 5);
}

#[test]
fn a_reset_promises_one_request() {
    let mut client = Client::after(left_of(60, 0, 12));
    assert_eq!(client.sleep(), secs(12));
    client.now += secs(3_600);
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn an_overtaken_answer_does_not_raise_the_budget() {
    let mut client = Client::after(left(2, 60));
    let [first, second] = [client.send(), client.send()];
    client.record(second, left(0, 60));
    client.record(first, left(1, 60));
    assert_eq!(client.sleep(), secs(60));
}

#[test]
fn an_overtaken_request_does_not_raise_the_budget() {
    let mut client = Client::after(left(2, 60));
    let [first, second] = [client.send(), client.send()];
    client.record(first, left(0, 60));
    client.record(second, left(1, 60));
    assert_eq!(client.sleep(), secs(60));
}

#[test]
fn a_late_answer_from_the_last_window_does_not_hold_up_the_new_one() {
    let mut client = Client::after(left(1, 10));
    let slow = client.send();
    client.now += secs(10);
    client.exchange(left(9, 60));
    client.record(slow, left(0, 10));
    assert_eq!(client.burst().len(), 8);
}

#[test]
fn a_later_answer_lowers_the_budget() {
    let mut client = Client::after(left_of(60, 59, 60));
    client.exchange(left_of(3, 2, 60));
    assert_eq!(client.burst().len(), 2);
}

#[test]
fn a_429_counts_however_late_it_arrives() {
    let mut client = Client::after(left(9, 60));
    let early = client.send();
    client.exchange(left(9, 60));
    client.record(early, retry_after("7"));
    client.sleep_with_jitter(secs(7));
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn nothing_shortens_the_wait_of_a_429() {
    let mut client = Client::after(left(9, 60));
    let [first, second, third] = [client.send(), client.send(), client.send()];
    client.record(first, retry_after("20"));
    client.record(second, retry_after("2"));
    client.record(third, left(9, 60));
    client.sleep_with_jitter(secs(20));
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn an_answer_without_headers_changes_nothing() {
    let mut client = Client::after(left(3, 60));
    client.exchange(read(401, &[]));
    assert_eq!(client.burst().len(), 3);
}

#[test]
fn a_host_without_headers_is_not_paced() {
    let mut client = Client::after(Reply::default());
    assert_eq!(client.burst().len(), 1_000);
    client.exchange(read(429, &[("RateLimit-Remaining", "0"), ("RateLimit-Reset", "5")]));
    client.sleep_with_jitter(secs(5));
    client.exchange(Reply::default());
    assert_eq!(client.burst().len(), 1_000);
}

#[test]
fn a_cancelled_probe_frees_its_place() {
    let mut client = Client::new(Pacing::new());
    let ticket = client.send();
    client.pacer.cancel(ticket);
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn the_places_of_cancelled_requests_are_tried_one_at_a_time() {
    let mut client = Client::after(left(5, 60));
    client.burst().into_iter().for_each(|ticket| client.pacer.cancel(ticket));
    let [alone] = client.burst().try_into().unwrap();
    client.record(alone, left(4, 60));
    assert_eq!(client.burst().len(), 4);
}

#[test]
fn a_hung_request_holds_up_the_next_for_30_seconds() {
    for mut client in [Client::new(Pacing::new()), Client::after(left(0, 0))] {
        let _hung = client.send();
        assert_eq!(client.sleep(), secs(30));
        let [next] = client.burst().try_into().unwrap();
        client.record(next, left(5, 60));
        assert_eq!(client.burst().len(), 4);
    }
}

#[test]
fn the_last_tenth_of_the_limit_is_spread_until_the_reset() {
    let mut client = Client::after(left_of(60, 59, 60));
    client.exchange(left_of(60, 58, 60));
    assert_eq!(client.burst().len(), 53);
    let mut client = Client::after(left_of(60, 5, 60));
    for remaining in (0..5).rev() {
        assert_eq!(client.sleep(), secs(10));
        client.exchange(left_of(60, remaining, 60 - client.now.as_secs()));
    }
    assert_eq!(client.sleep(), secs(10));
}

#[test]
fn without_a_limit_header_the_highest_remaining_stands_in() {
    let mut client = Client::after(left(59, 60));
    client.exchange(left(5, 60));
    assert_eq!(client.sleep(), secs(10));
}

#[test]
fn a_whole_window_can_be_spread_evenly() {
    let mut client = Client::new(Pacing::new().spread_evenly());
    for sent in 0..60 {
        client.exchange(left_of(60, 59 - sent, 60 - u64::from(sent)));
        assert_eq!(client.sleep(), secs(1));
    }
}

#[test]
fn slowing_down_is_never_too_long_a_wait() {
    let mut client = Client::after(left_of(100, 1, 86_400));
    assert_eq!(client.sleep(), secs(120));
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn after_a_429_fewer_requests_go_at_once_for_ten_windows() {
    for (cost, units) in [(Cost::default(), 1), (Cost::new(10), 10)] {
        let (mut client, answer) = (Client::new(Pacing::new()), left_of(9 * units, 8 * units, 60));
        client.cost = cost;
        client.exchange(answer);
        client.exchange(retry_after("1"));
        client.sleep();
        for at_once in [2, 8] {
            (0..45).for_each(|_| client.exchange(answer));
            let burst = client.burst();
            assert_eq!(burst.len(), at_once);
            burst.into_iter().for_each(|ticket| client.record(ticket, Reply::default()));
        }
    }
}

#[test]
fn after_a_429_a_reset_is_left_to_a_rival_for_a_moment() {
    for (window, reset, millis) in [(60, 5, 8_000), (1, 1, 1_100), (120, 119, 120_000)] {
        let mut client = Client::after(left_of(9, 8, window));
        client.exchange(retry_after("1"));
        client.sleep();
        client.exchange(left_of(9, 0, reset));
        assert_eq!(client.sleep(), Duration::from_millis(millis));
    }
}

#[test]
fn only_a_refusal_is_retried_and_three_times() {
    let pacer = Pacer::new(Pacing::new());
    for status in [200, 401, 408, 500, 503] {
        assert!(!pacer.should_retry(&read(status, &[("Retry-After", "1")]), 0, secs(0)));
    }
    let retried = [0, 1, 2, 3].map(|made| pacer.should_retry(&retry_after("1"), made, secs(0)));
    assert_eq!(retried, [true, true, true, false]);
    let never = Pacer::new(Pacing::new().with_max_retries(0));
    assert!(!never.should_retry(&retry_after("1"), 0, secs(0)));
}

#[test]
fn retry_after_comes_before_the_reset() {
    for (value, millis) in [("5", 5_000), ("90", 90_000), ("0.25", 250), ("0", 1_000)] {
        let headers = [("Retry-After", value), ("RateLimit", "a;r=0;t=60")];
        let mut client = Client::after(read(429, &headers));
        client.sleep_with_jitter(Duration::from_millis(millis));
        assert_eq!(client.burst().len(), 1);
    }
}

#[test]
fn without_retry_after_a_429_waits_for_the_reset_or_backs_off() {
    for (reset, waits) in [
        ("12", [12, 12]),
        ("1750000080", [12, 12]),
        ("1750000080000", [12, 12]),
        ("1750000000", [1, 1]),
        ("NaN", [1, 2]),
    ] {
        let mut client = Client::new(Pacing::new());
        for wait in waits {
            client.exchange(read(429, &[("X-RateLimit-Reset", reset)]));
            client.sleep_with_jitter(secs(wait));
        }
    }
}

#[test]
fn the_back_off_doubles_to_30_seconds_and_starts_over_after_a_success() {
    let mut client = Client::new(Pacing::new());
    for _ in 0..2 {
        for wait in [1, 2, 4, 8, 16].into_iter().chain([30; 40]) {
            client.exchange(read(429, &[]));
            client.sleep_with_jitter(secs(wait));
        }
        client.exchange(Reply::default());
    }
}

#[test]
fn requests_refused_together_back_off_once() {
    let mut client = Client::after(Reply::default());
    client.burst().into_iter().for_each(|ticket| client.record(ticket, read(429, &[])));
    client.sleep_with_jitter(secs(1));
}

#[test]
fn jitter_parts_clients_that_were_refused_together() {
    let wait_of = |arrival| {
        let mut client = Client::new(Pacing::new());
        client.now = Duration::from_micros(arrival);
        client.exchange(retry_after("10"));
        client.sleep()
    };
    let waits = || (1..100).map(wait_of);
    assert!((10_000..10_100).contains(&waits().min().unwrap().as_millis()));
    assert!((10_900..11_000).contains(&waits().max().unwrap().as_millis()));
}

#[test]
fn a_wait_above_the_maximum_is_returned() {
    assert_eq!(Client::after(left(0, 120)).poll(), Step::Wait(secs(120)));
    assert_eq!(Client::after(left(0, 121)).poll(), Step::TooLong(secs(121)));
    for (value, step) in [("120", Step::Wait(secs(120))), ("121", Step::TooLong(secs(121)))] {
        let mut client = Client::new(Pacing::new());
        client.now = Duration::from_nanos(1);
        client.exchange(retry_after(value));
        assert_eq!(client.poll(), step);
        assert_eq!(client.pacer.should_retry(&retry_after(value), 0, client.now), value == "120");
    }
}

#[test]
fn the_maximum_wait_can_be_raised() {
    let mut client = Client::new(Pacing::new().with_max_wait(secs(3_600)));
    client.exchange(left(0, 3_600));
    assert_eq!(client.sleep(), secs(3_600));
}

#[test]
fn a_far_reset_is_not_returned_while_an_answer_may_still_make_room() {
    let mut client = Client::after(left(1, 3_600));
    let ticket = client.send();
    assert_eq!(client.poll(), Step::Wait(secs(30)));
    client.record(ticket, Reply::default());
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn a_pacer_is_idle_only_when_it_holds_nothing_back() {
    for (reply, idle_from) in [(left(0, 100), 100), (retry_after("200"), 200), (left(5, 9_999), 30)]
    {
        let client = Client::after(reply);
        assert!(!client.pacer.is_idle(secs(idle_from - 1)));
        assert!(client.pacer.is_idle(secs(idle_from)));
    }
    let mut client = Client::new(Pacing::new());
    let _in_flight = client.send();
    assert!(!client.pacer.is_idle(secs(3_600)));
}

#[test]
fn a_403_with_retry_after_is_a_refusal() {
    let refusal = read(403, &[("Retry-After", "45")]);
    let mut client = Client::after(refusal);
    assert!(client.pacer.should_retry(&refusal, 0, client.now));
    client.sleep_with_jitter(secs(45));
    assert_eq!(client.burst().len(), 1);
}

#[test]
fn a_403_that_asks_for_no_wait_is_an_answer() {
    for headers in [&[][..], &[("Retry-After", "0"), ("X-RateLimit-Remaining", "2000")]] {
        let forbidden = read(403, headers);
        assert!(!forbidden.refused);
        assert_eq!(Client::after(forbidden).burst().len(), 1_000);
    }
}

#[test]
fn retry_after_on_a_503_holds_the_host() {
    for (first, then_at_once) in [(Reply::default(), 1), (left(5, 60), 5)] {
        let mut client = Client::after(first);
        client.exchange(read(503, &[("Retry-After", "20")]));
        client.sleep_with_jitter(secs(20));
        assert_eq!(client.burst().len(), then_at_once);
    }
}

#[test]
fn retry_after_on_other_answers_holds_nothing() {
    for status in [200, 202, 301, 500] {
        assert_eq!(Client::after(read(status, &[("Retry-After", "20")])).burst().len(), 1_000);
    }
}

#[test]
fn a_429_with_budget_left_backs_off_and_does_not_wait_for_the_reset() {
    let headers = [("X-RateLimit-Remaining", "4200"), ("X-RateLimit-Reset", "3000")];
    let mut client = Client::after(read(200, &headers));
    for wait in [1, 2, 4] {
        client.exchange(read(429, &headers));
        client.sleep_with_jitter(secs(wait));
    }
    client.exchange(read(200, &headers));
    assert_eq!(client.burst().len(), 1_000);
}

#[test]
fn a_limit_lapses_when_answers_after_its_reset_leave_it_out() {
    let mut client = Client::after(left(1, 60));
    for (now, at_once) in [(1, 1), (2, 1), (3, 1), (4, 1), (60, 2), (61, 2)] {
        client.now = secs(now);
        let burst = client.burst();
        assert_eq!(burst.len(), at_once);
        burst.into_iter().for_each(|ticket| client.record(ticket, Reply::default()));
    }
    client.now = secs(3_600);
    assert_eq!(client.burst().len(), 1_000);
}

#[test]
fn a_stray_answer_without_headers_does_not_end_pacing() {
    let mut client = Client::after(left(0, 1));
    for _ in 0..5 {
        client.sleep();
        client.exchange(read(502, &[]));
        let [alone] = client.burst().try_into().unwrap();
        client.record(alone, left(0, 1));
    }
}

#[test]
fn room_for_a_hundred_requests_is_never_low() {
    let mut client = Client::after(left_of(15_000, 741, 500_000));
    client.exchange(left_of(15_000, 740, 500_000));
    assert_eq!(client.burst().len(), 641);
}
