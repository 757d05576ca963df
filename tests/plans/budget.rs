use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use ratewindow::policy::ClientAddress;
use ratewindow::store::{Answer, Key};
use ratewindow::{Budget, ConfigError, Limiter, ManualClock, Quota, Terms};
use ratewindow_model::strategies::for_plans;

pub const ONE: Terms = Terms::new();

pub fn start(plan: &str) -> (Budget, ManualClock) {
    let clock = ManualClock::at_unix_millis(1_750_000_020_000);
    let builder = Budget::builder(plan.parse().unwrap()).max_keys(1_000).seed([3; 32]);
    (builder.clock(clock.clone()).build().unwrap(), clock)
}

pub fn now<T>(answer: Answer<T>) -> T {
    let Answer::Ready(result) = answer else { panic!("an embedded budget never waits") };
    result
}

pub fn left(budget: &Budget, key: impl Key) -> Vec<u32> {
    now(budget.peek(&key, ONE)).limits().map(|(_, decision)| decision.available()).collect()
}

fn beside(budget: &Budget, plan: &str) -> Budget {
    budget.with_plan(plan.parse().unwrap()).unwrap()
}

#[test]
fn a_pass_reports_the_least_left_and_a_refusal_the_longest_wait() {
    let (budget, _) = start("5/s, 4/min, 9/h rolling, 6/day smooth, 7/month");
    let passed = now(budget.check("a", ONE.with_cost(4)));
    assert_eq!((passed.limit(), passed.remaining()), (4, 0));
    let refused = now(budget.reserve("a", ONE.with_cost(2)));
    assert_eq!((refused.decision().limit(), refused.decision().retry_after_secs()), (4, Some(60)));
    let allowed: Vec<_> = refused.limits().map(|(_, decision)| decision.is_allowed()).collect();
    assert_eq!(allowed, [false, false, true, true, true]);
    assert!(!now(refused.settle(1)));
    assert!(!now(now(budget.reserve("a", ONE.with_cost(2))).settle(3)));
    assert_eq!(left(&budget, "a"), [1, 0, 5, 2, 3]);
}

#[test]
fn fixed_windows_report_the_one_with_least_left_as_that_changes() {
    let (budget, clock) = start("4/s, 10/min");
    let reported = |()| {
        let decision = now(budget.check("a", ONE));
        (decision.limit(), decision.remaining())
    };
    for expected in [
        [(4, 3), (4, 2), (4, 1), (4, 0)],
        [(4, 3), (4, 2), (4, 1), (4, 0)],
        [(10, 1), (10, 0), (10, 0), (10, 0)],
    ] {
        assert_eq!([(); 4].map(reported), expected);
        clock.advance(Duration::from_secs(1));
    }
}

#[test]
fn a_refusal_by_one_limit_spends_nothing_of_the_others() {
    const KINDS: [&str; 3] = ["", "rolling", "smooth"];
    for (site, user) in KINDS.into_iter().flat_map(|site| KINDS.map(|user| (site, user))) {
        let (budget, _) = start(&format!("10/min {site} per site, 1/min {user}"));
        assert_eq!((0..20).filter(|_| now(budget.check("a", ONE)).is_allowed()).count(), 1);
        assert_eq!(left(&budget, "b"), [9, 1]);
    }
}

#[test]
fn ties_go_to_the_later_reset_and_a_cost_that_never_fits_is_the_longest_wait() {
    let (budget, clock) = start("2/s, 4/h");
    let request = |cost| {
        let decision = now(budget.check("a", ONE.with_cost(cost)));
        (decision.limit(), decision.remaining(), decision.retry_after_secs())
    };
    assert_eq!([2, 1].map(request), [(2, 0, None), (2, 0, Some(1))]);
    clock.advance(Duration::from_secs(1));
    assert_eq!([2, 1, 3].map(request), [(4, 0, None), (4, 0, Some(3_179)), (2, 0, Some(1))]);
}

#[test]
fn an_unchanged_limit_keeps_its_count_in_another_plan() {
    let (free, _) = start("10/s, 100/h rolling, 1000/month, 50/min smooth burst 20");
    assert!(now(free.check("a", ONE.with_cost(7))).is_allowed());
    let pro = beside(&free, "2000/month, 20/s, 100/h rolling, 50/min smooth burst 20");
    assert_eq!(left(&pro, "a"), [1_993, 20, 93, 13]);
    let others =
        "other: 10/s, 100/h rolling revision 1, 50/min smooth burst 30, 1000/month restart count";
    assert_eq!(left(&beside(&pro, others), "a"), [10, 100, 30, 1_000]);
    drop(free);
    assert_eq!(left(&beside(&pro, "10/s"), "a"), [3]);
}

#[test]
fn a_plan_of_one_limit_follows_its_own_settings() {
    let (first, _) = start("calls: 5/min");
    for (plan, expected) in [
        ("calls: 5/min", (5, 3)),
        ("calls: 5 requests/min", (5, 2)),
        ("calls: 5/min revision 1", (5, 3)),
        ("calls: 9/min", (9, 7)),
    ] {
        let decision = now(beside(&first, plan).check("a", ONE.with_cost(2)));
        assert_eq!((decision.limit(), decision.remaining()), expected, "{plan}");
    }
}

#[test]
fn a_keys_own_limit_does_not_replace_a_limit_that_it_shares() {
    for plan in ["5/min per address", "5/min per site"] {
        assert_eq!(now(start(plan).0.check("a", ONE.with_limit(20, 1))).limit(), 5, "{plan}");
    }
}

#[test]
fn one_call_resets_an_account_but_not_the_site() {
    let (budget, _) =
        start("9/s revision 4, 9/h rolling, 9/month, 9/min per address, 9/min per site");
    let client = ClientAddress::peer().client([192, 0, 2, 1].into());
    let own = ONE.with_limit(20, 7);
    assert!(now(budget.check(&client.with_key("a"), own.with_cost(5))).is_allowed());
    assert_eq!(now(budget.peek("a", own)).limits().next().unwrap().1.available(), 15);
    assert!(now(budget.reset("a", own)));
    assert_eq!(now(budget.peek("a", own)).limits().next().unwrap().1.available(), 20);
    assert_eq!(left(&budget, client.with_key("a")), [9, 9, 9, 4, 4]);
    assert!(now(budget.reset(&client, ONE)));
    assert_eq!(left(&budget, client.with_key("a")), [9, 9, 9, 9, 4]);
}

#[test]
fn without_a_client_the_key_stands_in_for_the_address() {
    let (budget, _) = start("1/min per address");
    assert_eq!(
        ["a", "b", "a"].map(|key| now(budget.check(key, ONE)).is_allowed()),
        [true, true, false]
    );
}

#[test]
fn a_usage_is_settled_once_and_a_dropped_one_keeps_its_estimate() {
    let (budget, clock) = start("9 requests/h, 100 tokens/min, 1000/h rolling");
    let reserve = |cost| now(budget.reserve("a", ONE.with_cost(cost)));
    let (lower, higher) = (reserve(40), reserve(10));
    drop(reserve(1));
    assert_eq!([lower.clone(), lower].map(|usage| now(usage.settle(5))), [true, false]);
    assert_eq!(left(&budget, "a"), [6, 84, 984]);
    clock.advance(Duration::from_secs(60));
    assert!(now(higher.settle(200)));
    assert_eq!(left(&budget, "a"), [6, 0, 794]);
    assert!(!now(now(budget.peek("b", ONE)).settle(5)));
}

#[test]
fn a_free_request_passes_an_overdrawn_limit_and_still_counts_as_a_request() {
    let (budget, _) = start("10 tokens/min, 9 requests/min");
    assert!(now(now(budget.reserve("a", ONE)).settle(50)));
    assert!(now(budget.check("a", ONE.with_cost(0))).is_allowed());
    assert_eq!(left(&budget, "a"), [0, 7]);
}

#[test]
fn a_settlement_that_one_limit_declines_says_so_and_reaches_the_others() {
    let (budget, clock) = start("9/s, 9/h");
    let usage = now(budget.reserve("a", ONE.with_cost(3)));
    clock.advance(Duration::from_secs(1));
    assert!(!now(usage.settle(1)));
    assert_eq!(left(&budget, "a"), [9, 8]);
}

#[test]
#[cfg(feature = "serde")]
fn a_usage_is_written_as_each_limit_s_status() {
    let (budget, _) = start("5/s, logins: 4/min");
    assert!(now(budget.check("a", ONE)).is_allowed());
    assert_eq!(
        serde_json::to_value(now(budget.peek("a", ONE.with_cost(4)))).unwrap(),
        serde_json::json!({
            "second": { "limit": 5, "available": 4, "reset_unix_secs": 1_750_000_021 },
            "logins": { "limit": 4, "available": 3, "reset_unix_secs": 1_750_000_080 },
        })
    );
}

#[test]
fn a_limiter_that_is_kept_shares_its_counts_and_its_clock() {
    let clock = ManualClock::at_unix_millis(0);
    let limiter = Arc::new(Limiter::builder(Quota::per_minute(5)).clock(clock).build().unwrap());
    let budget = beside(&limiter.clone().into(), "1/h, default: 5/min");
    assert_eq!(now(budget.check("a", ONE)).reset_unix_secs(), 3_600);
    assert_eq!(limiter.peek("a", ONE).remaining(), 4);
    assert!(now(beside(&budget, "2/h, default: 9/min").check("a", ONE)).is_allowed());
    assert_eq!(limiter.peek("a", ONE.with_limit(9, 0)).remaining(), 8);
}

#[test]
fn a_quota_that_is_not_valid_is_refused_before_any_request() {
    let plan = Quota::per_month(1).rolling().into();
    assert_eq!(start("1/s").0.with_plan(plan).unwrap_err(), ConfigError::MonthNotFixed);
}

#[test]
fn under_threads_no_limit_is_exceeded_and_refusals_leave_nothing_spent() {
    let (budget, _) =
        start("9000/s, 9000/min smooth, 9000/h rolling, 6000/month, 10000/day rolling per site");
    let passes = |key: u8| {
        let pass = |turn: &u32| match turn % 2 {
            0 => now(budget.check(&key, ONE)).is_allowed(),
            _ => now(budget.reserve(&key, ONE)).decision().is_allowed(),
        };
        (0..5_000).filter(pass).count() as u32
    };
    let passed = std::thread::scope(|scope| {
        [0, 0, 0, 1, 1, 1].map(|key| scope.spawn(move || passes(key))).map(|it| it.join().unwrap())
    });
    assert_eq!(passed.iter().sum::<u32>(), 10_000);
    for (key, passed) in [0_u8, 1].into_iter().zip(passed.chunks(3)) {
        let spent: u32 = passed.iter().sum();
        assert_eq!(
            left(&budget, key),
            [9_000 - spent, 9_000 - spent, 9_000 - spent, 6_000 - spent, 0]
        );
    }
}

#[test]
fn plans_match_the_model() {
    for_plans(300, |scenario| {
        let clock = ManualClock::at_unix_millis(scenario.start);
        let builder = Budget::builder(scenario.plans()[0].clone()).max_keys(100).seed([3; 32]);
        let budget = builder.clock(clock.clone()).build().unwrap();
        let run = pin!(scenario.run(&budget, &clock));
        assert!(run.poll(&mut Context::from_waker(Waker::noop())).is_ready());
    });
}
