//! Several limits on one response: stacked policies, and a handler's own.

use std::time::Duration;

use ratewindow::Quota;
use ratewindow::headers::{Dialect, PolicyName};
use ratewindow::policy::{AccountPolicy, AddressPolicy};

use crate::fixtures::{Directory, RATE_LIMITED, Time};

fn policy(limit: u32, window_secs: u64) -> AddressPolicy {
    let quota = Quota::new(limit, Duration::from_secs(window_secs)).unwrap().rolling();
    AddressPolicy::new(Time::start().builder(quota).build().unwrap())
}

fn draft8(name: &'static str) -> Dialect {
    Dialect::Draft8Delay(PolicyName::new(name).unwrap())
}

scenarios! {
    fn the_limit_with_least_left_is_reported_wherever_it_stands(framework) {
        for (outer, inner) in [(policy(20, 60), policy(2, 10)), (policy(2, 10), policy(20, 60))] {
            let server = framework.stacked(outer, inner).serve();
            assert_eq!(
                [(); 3].map(|()| server.get(&[]).ratelimit()),
                ["200 2 1 1750000030", "200 2 0 1750000030", "429 2 0 1750000030 retry 10"]
            );
        }
    }

    fn of_two_with_as_much_left_the_later_reset_is_reported(framework) {
        for (outer, inner) in [(60, 10), (10, 60)] {
            let server = framework.stacked(policy(1, outer), policy(1, inner)).serve();
            assert_eq!(server.get(&[]).ratelimit(), "200 1 0 1750000080");
        }
    }

    fn a_refusal_keeps_its_headers_under_a_limit_that_has_just_run_out(framework) {
        let server = framework.stacked(policy(2, 60), policy(1, 10)).serve();
        server.get(&[]);
        assert_eq!(server.get(&[]).ratelimit(), "429 1 0 1750000030 retry 10");
    }

    fn a_limit_in_shadow_mode_adds_no_retry_after_to_a_pass(framework) {
        let server = framework.stacked(policy(0, 60).shadow(true), policy(9, 10)).serve();
        assert_eq!(server.get(&[]).ratelimit(), "200 0 0 1750000080");
    }

    fn an_error_from_further_in_reports_the_least_left_too(framework) {
        let server = framework.stacked(policy(20, 60), policy(2, 10)).serve();
        assert_eq!(server.get(&["x-fail: 1"]).ratelimit(), "503 2 1 1750000030");
    }

    fn dialects_with_other_names_stand_side_by_side(framework) {
        let refused = framework.stacked(policy(9, 60), policy(0, 10).dialect(Dialect::default())).serve().get(&[]);
        assert_eq!(refused.ratelimit(), "429 9 8 1750000080 retry 10");
        assert_eq!(refused.x_ratelimit(), "429 0 0 1750000030 retry 10");
    }

    fn dialects_that_share_names_are_never_mixed(framework) {
        let draft6 = |limit, secs| policy(limit, secs).dialect(Dialect::Draft6Delay);
        for (outer, inner, expected, described) in [
            (policy(2, 60), draft6(9, 10), "200 2 1 1750000080", None),
            (policy(9, 60), draft6(2, 10), "200 2 1 10", Some("2;w=10")),
            (draft6(9, 60), policy(2, 10), "200 2 1 1750000030", None),
            (draft6(2, 60), policy(2, 10), "200 2 1 60", Some("2;w=60")),
            (draft6(2, 60), draft6(9, 10), "200 2 1 60", Some("2;w=60")),
            (draft6(2, 60), policy(9, 10).dialect(draft8("a")), "200 2 1 60", Some(r#""a";q=9;w=10, 2;w=60"#)),
            (policy(9, 10).dialect(draft8("a")), draft6(2, 60), "200 2 1 60", Some(r#"2;w=60, "a";q=9;w=10"#)),
        ] {
            let got = framework.stacked(outer, inner).serve().get(&[]);
            assert_eq!((&*got.ratelimit(), got.header("ratelimit-policy")), (expected, described));
        }
    }

    fn the_later_drafts_list_every_limit_by_name(framework) {
        let draft12 = |name| Dialect::Draft12Delay(PolicyName::new(name).unwrap());
        for (site, login, expected) in [
            (draft8("site"), draft8("a, b;r=7"), [r#""a, b;r=7";r=0;t=10, "site";r=19;t=60"#, r#""a, b;r=7";r=0;t=10, "site";r=18;t=60"#]),
            (draft12("site"), draft12("a, b;r=7"), [r#""a, b;r=7";a=0;w=10, "site";a=19;w=60"#, r#""a, b;r=7";a=0;w=10, "site";a=18;w=60"#]),
        ] {
            let server = framework.stacked(policy(20, 60).dialect(site), policy(1, 10).dialect(login)).serve();
            for (status, expected) in [200, 429].into_iter().zip(expected) {
                let got = server.get(&[]);
                assert_eq!((got.status, got.header("ratelimit")), (status, Some(expected)));
                assert_eq!(got.header("ratelimit-policy"), Some(r#""a, b;r=7";q=1;w=10, "site";q=20;w=60"#));
            }
        }
    }

    fn a_name_that_two_limits_share_goes_to_the_one_with_least_left(framework) {
        let named = |limit, secs| policy(limit, secs).dialect(draft8("a,b;r=7"));
        for (outer, inner) in [(named(5, 60), named(2, 10)), (named(2, 10), named(5, 60))] {
            let got = framework.stacked(outer, inner).serve().get(&[]);
            assert_eq!(got.header("ratelimit"), Some(r#""a,b;r=7";r=1;t=10"#));
            assert_eq!(got.header("ratelimit-policy"), Some(r#""a,b;r=7";q=2;w=10"#));
        }
    }

    fn a_handlers_own_refusal_keeps_its_headers(framework) {
        let refused = framework.keyed(policy(20, 60)).serve().send("POST /api/v1/login", &[]);
        assert_eq!(refused.ratelimit(), "429 0 0 1750000920 retry 900");
        assert_eq!(refused.header("content-type"), Some("application/json"));
        assert_eq!(refused.body, RATE_LIMITED);

        let policy = AccountPolicy::new(Time::start().fixed(20)).dialect(Dialect::RateLimitUnixTime);
        let server = framework.accounts(policy, &Directory::new()).serve();
        let refused = server.send_as("acme-live", "POST /api/v1/login");
        assert_eq!(refused.ratelimit(), "429 0 0 1750000920 retry 900");
    }

    fn stray_headers_that_describe_no_whole_limit_are_replaced(framework) {
        let server = framework.stacked(policy(20, 60), policy(30, 10).dialect(Dialect::default())).serve();
        let got = server.send("GET /api/v1/status/200", &[]);
        assert_eq!([got.ratelimit(), got.x_ratelimit()], ["200 20 19 1750000080", "200 30 29 1750000030"]);
    }
}
