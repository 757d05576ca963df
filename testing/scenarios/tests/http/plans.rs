//! Plans, settling and shadow mode, through both policies.

use std::sync::{Arc, Mutex};

use ratewindow::Terms;
use ratewindow::headers::{Dialect, PolicyName};
use ratewindow::policy::{AccountPolicy, AddressPolicy, Event, KeyPolicy};

use crate::fixtures::{Directory, Log, Time, behind, later};

fn accounts(time: &Time, plan: &str) -> AccountPolicy {
    AccountPolicy::with_guard(time.budget(plan), time.fixed(1))
}

scenarios! {
    fn a_refused_burst_spends_nothing_of_the_hour(framework) {
        let time = Time::start();
        let server = framework.accounts(accounts(&time, "2/s, 3/h rolling"), &Directory::new()).serve();
        let get = || server.get_as("acme-live").x_ratelimit();
        assert_eq!([get(), get()], ["200 2 1 1750000021", "200 2 0 1750000021"]);
        assert_eq!([(); 5].map(|()| get()), ["429 2 0 1750000021 retry 1"; 5]);
        time.set_secs(1);
        assert_eq!([get(), get()], ["200 3 0 1750003620", "429 3 0 1750003620 retry 3599"]);
    }

    fn authentication_picks_the_plan_and_a_month_keeps_its_count(framework) {
        let (time, directory) = (Time::start(), Directory::new());
        let free = time.budget("1/month");
        let server = framework.accounts(AccountPolicy::new(free.clone()), &directory).serve();
        assert_eq!([(); 2].map(|()| server.get_as("acme-live").status), [200, 429]);
        *directory.acme_plan.lock().unwrap() = Some(free.with_plan("99/s, 10/month".parse().unwrap()).unwrap());
        assert_eq!(server.get_as("acme-live").x_ratelimit(), "200 10 8 1751328000");
        assert_eq!(server.get_as("globex-live").x_ratelimit(), "200 1 0 1751328000");
    }

    fn a_key_policys_plan_can_be_replaced_while_serving(framework) {
        let first = Time::start().budget("3/min");
        let current = Arc::new(Mutex::new(None));
        let picked = current.clone();
        let policy = AddressPolicy::new(first.clone()).budget(move |_| picked.lock().unwrap().clone());
        let server = framework.keyed(policy).serve();
        assert_eq!(server.get(&[]).ratelimit(), "200 3 2 1750000080");
        *current.lock().unwrap() = Some(first.with_plan("50/h, 3/min".parse().unwrap()).unwrap());
        assert_eq!(server.get(&[]).ratelimit(), "200 3 1 1750000080");
    }

    fn each_limit_has_its_own_key_and_the_observer_hears_which_refused(framework) {
        let (time, log) = (Time::start(), Log::default());
        let (plan, heard) = ("1/min, 2/min per address, 3/min per site", log.clone());
        let policy = KeyPolicy::keyed_by(time.budget(plan), |request| request.header("x-tenant").map(Vec::from))
            .client_address(behind("x-real-ip"))
            .observer(move |_, request| heard.push(request.limit_name().unwrap().into()));
        let server = framework.keyed(policy).serve();
        let got = [("a", 1), ("a", 2), ("b", 1), ("c", 1), ("c", 2), ("d", 3)].map(|(tenant, host)| {
            server.get(&[&format!("x-tenant: {tenant}"), &format!("x-real-ip: 192.0.2.{host}")]).status
        });
        assert_eq!(got, [200, 429, 200, 429, 200, 429]);
        assert_eq!(log.take(), ["minute", "address-minute", "site-minute"]);
    }

    fn the_observer_hears_which_limit_refused_where_the_usage_is_shared(framework) {
        let log = Log::default();
        let heard = log.clone();
        let policy = AddressPolicy::new(Time::start().budget("9/s, 0/h"))
            .share_usage()
            .observer(move |_, request| heard.push(request.limit_name().unwrap().into()));
        assert_eq!(framework.keyed(policy).serve().get(&[]).status, 429);
        assert_eq!(log.take(), ["hour"]);
    }

    fn an_accounts_plan_can_limit_addresses(framework) {
        let policy = accounts(&Time::start(), "9/min, 1/min per address");
        let server = framework.accounts(policy, &Directory::new()).serve();
        assert_eq!(["acme-live", "globex-live"].map(|key| server.get_as(key).status), [200, 429]);
    }

    fn the_later_drafts_list_every_limit_on_a_pass_and_on_a_refusal(framework) {
        let policy = AddressPolicy::new(Time::start().budget("burst: 1/s, 9/min"));
        let server = framework.keyed(policy.dialect(Dialect::Draft8Delay(PolicyName::DEFAULT))).serve();
        for (status, retry_after) in [(200, None), (429, Some("1"))] {
            let response = server.get(&[]);
            assert_eq!((response.status, response.header("retry-after")), (status, retry_after));
            assert_eq!(response.header("ratelimit"), Some(r#""burst";r=0;t=1, "minute";r=8;t=60"#));
            assert_eq!(response.header("ratelimit-policy"), Some(r#""burst";q=1;w=1, "minute";q=9;w=60"#));
        }
    }

    fn a_limit_keeps_its_own_name_and_a_nameless_one_takes_the_dialects(framework) {
        for (plan, expected) in [
            ("burst: 1/s", r#""burst";q=1;w=1"#),
            ("default: 1/s", r#""api";q=1;w=1"#),
            ("default: 1/s, 9/min", r#""api";q=1;w=1, "minute";q=9;w=60"#),
        ] {
            let dialect = Dialect::Draft8Delay(PolicyName::new("api").unwrap());
            let server = framework.keyed(AddressPolicy::new(Time::start().budget(plan)).dialect(dialect)).serve();
            assert_eq!(server.get(&[]).header("ratelimit-policy"), Some(expected), "{plan}");
        }
    }

    fn a_refusal_describes_the_limit_that_can_never_fit_its_cost(framework) {
        let policy = AddressPolicy::new(Time::start().budget("2/s, 4/h"))
            .terms(|request| Terms::new().with_cost(if request.method() == "GET" { 2 } else { 3 }))
            .share_usage();
        let server = framework.keyed(policy).serve();
        assert_eq!(server.get(&[]).status, 200);
        assert_eq!(server.send("POST /api/v1/things", &[]).ratelimit(), "429 2 0 1750000021 retry 1");
    }

    fn a_policy_settles_from_the_status(framework) {
        let time = Time::start();
        for budget in [time.fixed(2).into(), time.budget("2/min rolling, 9/h"), later(time.fixed(2))] {
            let policy = AddressPolicy::new(budget).settle(|status| (status < 400).then_some(0));
            let server = framework.keyed(policy).serve();
            let got = [&[][..], &[], &[], &["x-fail: 1"], &[], &["x-fail: 1"], &[]].map(|lines| server.get(lines).status);
            assert_eq!(got, [200, 200, 200, 503, 200, 503, 429]);
        }
    }

    fn a_handler_reads_its_usage_and_settles_before_the_policy_does(framework) {
        let (time, directory) = (Time::start(), Directory::new());
        *directory.acme_terms.lock().unwrap() = Terms::new().with_cost(40);
        let policy = accounts(&time, "9 requests/min, 100 tokens/min").share_usage().settle(|_| Some(0));
        let server = framework.accounts(policy, &directory).serve();
        let settle = |cost| server.send_as("acme-live", &format!("GET /api/v1/settle/{cost}"));
        assert_eq!(settle(5).body, "127.0.0.1 requests-minute=8 tokens-minute=60 true");
        assert_eq!(settle(500).body, "127.0.0.1 requests-minute=7 tokens-minute=55 true");
        assert_eq!(settle(0).x_ratelimit(), "429 100 0 1750000080 retry 60");
    }

    fn a_key_policy_shares_a_usage_that_came_later(framework) {
        let policy = KeyPolicy::keyed_by(later(Time::start().fixed(9)), |_| Some("all")).share_usage();
        let server = framework.keyed(policy).serve();
        let bodies = [(); 2].map(|()| server.send("GET /api/v1/settle/3", &[]).body);
        assert_eq!(bodies, ["127.0.0.1 default=8 true", "127.0.0.1 default=5 true"]);
    }

    fn an_account_policy_in_shadow_mode_refuses_nobody(framework) {
        let log = Log::default();
        let heard = log.clone();
        let policy = accounts(&Time::start(), "1/min").shadow(true).observer(move |event, _| match event {
            Event::BudgetWouldRefuse { account, .. } => heard.push(format!("{} {account}", event.name())),
            _ => heard.push(event.name().into()),
        });
        let server = framework.accounts(policy, &Directory::new()).serve();
        let got = ["acme-live", "acme-live", "bad", "bad"].map(|key| server.get_as(key).x_ratelimit());
        assert_eq!(got, ["200 1 0 1750000080", "200 1 0 1750000080", "401", "401"]);
        assert_eq!(log.take(), ["budget_would_refuse acme", "guard_would_refuse"]);
    }
}

#[cfg(unix)]
scenarios! {
    fn a_request_with_a_key_needs_an_address_only_for_a_limit_per_address(framework) {
        for (plan, status) in [("9/min per address", 500), ("9/min, 9/h", 200)] {
            let policy = KeyPolicy::keyed_by(Time::start().budget(plan), |_| Some("all"));
            let [response] = framework.keyed(policy).get_without_peer([&[]]);
            assert_eq!(response.status, status, "{plan}");
        }
    }
}
