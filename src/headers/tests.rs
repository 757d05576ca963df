use alloc::string::{String, ToString};
use alloc::vec::Vec;
use alloc::{format, vec};
use core::time::Duration;

use super::{Dialect, PolicyName};
use crate::{Decision, Quota, Tally, Terms};

const END: u64 = 1_750_000_080_000;
const ALL: [Dialect; 5] = [
    Dialect::XRateLimitUnixTime,
    Dialect::RateLimitUnixTime,
    Dialect::Draft6Delay,
    Dialect::Draft8Delay(PolicyName::DEFAULT),
    Dialect::Draft12Delay(PolicyName::DEFAULT),
];

fn decision(counted: u64, millis_left: u64) -> Decision {
    Tally::new(counted, END - millis_left, END).check(Quota::per_minute(60), Terms::new())
}

fn lines(dialect: Dialect, decision: Decision) -> Vec<String> {
    let mut lines = vec![];
    dialect.render(&decision, |field, value| lines.push(format!("{}: {value}", field.name())));
    lines
}

#[test]
fn each_dialect_reports_an_admission() {
    let expected: [&[&str]; 5] = [
        &["x-ratelimit-limit: 60", "x-ratelimit-remaining: 57", "x-ratelimit-reset: 1750000080"],
        &["ratelimit-limit: 60", "ratelimit-remaining: 57", "ratelimit-reset: 1750000080"],
        &[
            "ratelimit-limit: 60",
            "ratelimit-remaining: 57",
            "ratelimit-reset: 12",
            "ratelimit-policy: 60;w=60",
        ],
        &[r#"ratelimit: "default";r=57;t=12"#, r#"ratelimit-policy: "default";q=60;w=60"#],
        &[r#"ratelimit: "default";a=57;w=12"#, r#"ratelimit-policy: "default";q=60;w=60"#],
    ];
    for (dialect, expected) in ALL.into_iter().zip(expected) {
        assert_eq!(lines(dialect, decision(2, 12_000)), expected);
    }
    assert_eq!(Dialect::default(), Dialect::XRateLimitUnixTime);
}

#[test]
fn a_refusal_adds_retry_after_rounded_up() {
    for dialect in ALL {
        for (millis_left, secs) in [(0, 1), (200, 1), (12_000, 12), (12_001, 13)] {
            let lines = lines(dialect, decision(60, millis_left));
            assert_eq!(lines.last(), Some(&format!("retry-after: {secs}")));
        }
    }
}

#[test]
fn a_refused_cost_reports_nothing_remaining() {
    let refused = Tally::new(58, 0, END).check(Quota::per_minute(60), Terms::new().with_cost(5));
    assert_eq!(lines(Dialect::default(), refused)[1], "x-ratelimit-remaining: 0");
}

#[test]
fn delays_and_windows_round_up_to_at_least_one_second() {
    for (millis, secs) in [(100, 1), (1_000, 1), (1_001, 2)] {
        let quota = Quota::new(5, Duration::from_millis(millis)).unwrap();
        let decision = Tally::new(0, END - millis, END).check(quota, Terms::new());
        assert_eq!(
            lines(Dialect::Draft6Delay, decision)[2..],
            [format!("ratelimit-reset: {secs}"), format!("ratelimit-policy: 5;w={secs}")]
        );
    }
}

#[test]
fn fields_lists_what_a_refusal_sends() {
    for dialect in ALL {
        let mut sent = vec![];
        dialect.render(&decision(60, 1), |field, _| sent.push(field));
        assert_eq!(sent, dialect.fields());
    }
}

#[test]
fn only_bare_numbers_are_integers() {
    let mut integers = vec![];
    Dialect::Draft6Delay.render(&decision(2, 12_000), |_, value| integers.push(value.as_integer()));
    assert_eq!(integers, [Some(60), Some(57), Some(12), None]);
}

#[test]
fn the_longest_name_and_numbers_fit() {
    let name = "n".repeat(64).leak();
    let quota = Quota::new(u32::MAX, Duration::from_secs(366 * 86_400)).unwrap();
    let decision = Tally::new(0, 0, 9_999_999_999_999_999_000).check(quota, Terms::new());
    assert_eq!(
        lines(Dialect::Draft8Delay(PolicyName::new(name).unwrap()), decision),
        [
            format!(r#"ratelimit: "{name}";r=4294967294;t=9999999999999999"#),
            format!(r#"ratelimit-policy: "{name}";q=4294967295;w=31622400"#),
        ]
    );
}

#[test]
fn a_name_that_could_leave_its_quotes_is_refused() {
    let too_long = "n".repeat(65).leak();
    for name in ["", "a\"b", "a\\", "a\r\nb: c", "a\tb", "\x1f", "\x7f", "café", too_long] {
        let message = PolicyName::new(name).unwrap_err().to_string();
        assert!(message.contains("1 to 64 printable ASCII") && !message.contains('\n'));
    }
    assert!(PolicyName::new("per user; ~burst, 1").is_ok());
}

#[test]
fn only_small_numbers_have_static_text() {
    let text = |number| super::Value::integer(number).as_static();
    assert_eq!([0, 60, 9_999, 10_000].map(text), [Some("0"), Some("60"), Some("9999"), None]);
}
