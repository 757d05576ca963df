use std::time::Duration;

use proptest::prelude::*;
use ratewindow::{Plan, Quota};

fn every(limit: u32, millis: u64) -> Quota {
    Quota::new(limit, Duration::from_millis(millis)).unwrap()
}

#[test]
fn a_quota_reads_in_any_case_and_spacing_and_prints_back() {
    let bucket = Quota::per_second(10).smooth().with_burst(20).unwrap();
    for (text, quota, printed) in [
        ("60/min", Quota::per_minute(60), "60/min"),
        ("5/15min rolling", every(5, 900_000).rolling(), "5/15min rolling"),
        ("10/s smooth burst 20", bucket, "10/s smooth burst 20"),
        ("10/second burst 20 smooth", bucket, "10/s smooth burst 20"),
        ("50_000/month", Quota::per_month(50_000), "50000/month"),
        ("100 per day", Quota::per_day(100), "100/day"),
        ("1,000 requests per 2 hours fixed", every(1_000, 7_200_000), "1000/2h"),
        ("1 000 000/30d", every(1_000_000, 30 * 86_400_000), "1000000/30days"),
        ("0/250ms keep count", every(0, 250).keep_count(true), "0/250ms keep count"),
        ("9/1mo restart count", Quota::per_month(9).keep_count(false), "9/month restart count"),
        ("4294967295/120 secs", every(u32::MAX, 120_000), "4294967295/2min"),
    ] {
        let spaced = format!("\u{feff} {}\r\n", text.replace('/', " /\t"));
        for typed in [text, printed, &text.to_uppercase(), &text.replace(' ', ""), &spaced] {
            assert_eq!(typed.parse(), Ok(quota), "{typed:?}");
        }
        assert_eq!(quota.to_string(), printed);
    }
}

#[test]
fn an_error_quotes_the_part_that_is_wrong() {
    for (text, expected) in [
        ("60", r#""60": ends too soon: expected a slash"#),
        ("sixty/min", r#""sixty": expected a whole number"#),
        ("-1/min", r#""-1": expected a whole number"#),
        ("1.5/s", r#""1.5": expected a whole number"#),
        ("4294967296/s", r#""4294967296": expected a whole number from 0 to 4294967295"#),
        ("10k/min", r#""k": expected a slash"#),
        ("1,5/min", r#"",5": expected a slash"#),
        ("60/fortnight", r#""fortnight": expected a unit"#),
        ("60/smooth", r#""smooth": expected a unit"#),
        ("60/50ms", r#""50ms": window must be"#),
        ("60/50ms rolling", r#""50ms": window must be"#),
        ("60/99999999999999999 days", r#""99999999999999999 days": window must be"#),
        ("60/2 months", r#""2 months": only one month"#),
        ("60/month rolling", r#""month rolling": a calendar month cannot"#),
        ("60/month smooth", r#""month smooth": a calendar month cannot"#),
        ("60/min burst 5", r#""min burst 5": only a smooth quota"#),
        ("60/min rolling smooth", r#""smooth": this is already set"#),
        ("60/min roling", r#""roling": expected"#),
        ("60/min é\u{1b}", r#""é\u{1b}": expected"#),
    ] {
        for error in [text.parse::<Quota>().unwrap_err(), text.parse::<Plan>().unwrap_err()] {
            assert!(error.to_string().starts_with(expected), "{text}: {error}");
        }
    }
}

#[test]
fn a_plan_reads_and_prints_back() {
    for (text, printed) in [
        ("10/s, 1000/h rolling, 50000/month", None),
        ("60 requests/min, 90000 tokens/min, 5/15min per address, 9/s per site revision 3", None),
        ("burst: 9/s smooth burst 20, calls: 100 requests/day", None),
        ("10/s smooth burst 20,100/min,", Some("10/s smooth burst 20, 100/min")),
        (
            "\u{feff}1,000/H\r\n\r\n Logins : 5 per min per IP rolling\n",
            Some("1000/h, logins: 5/min rolling per address"),
        ),
        ("minute: 5/min per account", Some("5/min")),
    ] {
        let plan: Plan = text.parse().unwrap();
        assert_eq!(plan.to_string(), printed.unwrap_or(text));
        assert_eq!(plan.to_string().parse(), Ok(plan));
    }
}

#[test]
fn the_names_that_text_implies_are_pinned() {
    let text = "1/s, 1/min, 1/h, 1/day, 1/month, 1/90s, 1/7d, 1 tokens/min, 1 requests/h per address, 1/s per site";
    let plan: Plan = text.parse().unwrap();
    assert_eq!(
        plan.limits().map(|(name, _)| name).collect::<Vec<_>>().join(" "),
        "second minute hour day month 90s 7days tokens-minute requests-address-hour site-second"
    );
}

#[test]
fn methods_make_the_plan_that_text_does() {
    let site = Plan::named(" All", Quota::per_hour(9)).unwrap().per_site().counting_requests();
    let plan = Plan::from(Quota::per_second(1)).and(site.at_revision(2));
    assert_eq!(plan, "default: 1/s, all: 9 requests/h per site revision 2".parse());
}

#[test]
fn a_plan_that_cannot_be_counted_is_refused() {
    let seventeen: String = (1..=17).map(|secs| format!("1/{secs}s,")).collect();
    for (text, expected) in [
        (" \n", "at least one limit"),
        ("1/s, 2/s rolling", r#""second": two limits have this name"#),
        ("a\"b: 1/s", r#""a\"b": a limit's name must be"#),
        ("{a}: 1/s", r#""{a}": a limit's name must be"#),
        ("1/s per planet", r#""planet": expected account, address or site"#),
        ("1/s 2/min", r#""2": expected a comma"#),
        (&seventeen, r#""17s": a plan can have 16 limits"#),
        (&"1/s,".repeat(1 << 20), "longer than 4096 bytes"),
    ] {
        let error = text.parse::<Plan>().unwrap_err().to_string();
        assert!(error.contains(expected) && error.len() < 200, "{error}");
    }
}

#[cfg(feature = "serde")]
#[test]
fn serde_reads_text_or_a_list_and_writes_text() {
    let json = r#"["5/15min rolling","10/s, 1000/h"]"#;
    let (quota, plan): (Quota, Plan) = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&(quota, &plan)).unwrap(), json);
    assert_eq!(serde_json::from_str::<Plan>(r#"["10/s", "1,000/h"]"#).unwrap(), plan);
    for (json, expected) in
        [("[]", "at least one"), ("60", "a plan such as"), (r#"["1/s","2/x"]"#, r#""x""#)]
    {
        let error = serde_json::from_str::<Plan>(json).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_refused_or_prints_back(
        text in "(([a-zé]{1,2}:)?[0-9]{1,4}( tokens| requests)?(/| per )[0-9]{0,3} ?(ms|s|min|h|d|mo)\
                 ( rolling| smooth| smooth burst [0-9]{1,3}| keep count| per site| revision 7|\\PC){0,2},){1,2}"
    ) {
        if let Ok(plan) = text.parse::<Plan>() {
            for (_, quota) in plan.limits() {
                prop_assert_eq!(quota.to_string().parse(), Ok(quota));
            }
            prop_assert_eq!(plan.to_string().parse(), Ok(plan));
        }
    }
}
