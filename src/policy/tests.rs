//! The policies with no framework. Their rules are also run over sockets, with each adapter.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::any::Any;
use core::future::ready;
use core::net::IpAddr;
use core::ops::ControlFlow;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;
use std::sync::mpsc;

use super::adapter::{Report, ResponseHeaders};
use super::{
    AccountPolicy, AddressPolicy, Attempt, ClientAddress, Denial, Head, KeyPolicy, Permit, Reply,
};
use crate::headers::{Dialect, Field, PolicyName, Value};
use crate::store::Answer;
use crate::{Builder, Limiter, ManualClock, Quota, Terms, Usage};

const PEER: [u8; 4] = [192, 0, 2, 1];

#[derive(Clone)]
struct Lines(Vec<(&'static str, Vec<u8>)>);

fn bearer(key: impl AsRef<[u8]>) -> Lines {
    Lines(vec![("authorization", [b"Bearer ", key.as_ref()].concat())])
}

impl Head for Lines {
    fn method(&self) -> &str {
        "POST"
    }
    fn path(&self) -> &str {
        "/things"
    }
    fn route(&self) -> Option<&str> {
        Some("/things")
    }
    fn query(&self) -> Option<&str> {
        None
    }
    fn header(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|line| line.0 == name).map(|line| &*line.1)
    }
    fn header_from_last(&self, name: &str, index: usize) -> Option<&[u8]> {
        self.0.iter().filter(|line| line.0 == name).nth_back(index).map(|line| &*line.1)
    }
    fn peer(&self) -> Option<IpAddr> {
        Some(PEER.into())
    }
    fn peer_setup(&self) -> &'static str {
        "call `with_peer`"
    }
    fn as_any(&self) -> &dyn Any {
        &()
    }
}

fn builder(quota: Quota) -> Builder {
    Limiter::builder(quota).max_keys(1_000).clock(ManualClock::at_unix_millis(0)).seed([7; 32])
}

fn limiter(limit: u32) -> Limiter {
    builder(Quota::per_minute(limit)).build().unwrap()
}

type Outcome = Result<Permit<&'static str, ()>, Denial<u16>>;

fn admit(
    policy: &AccountPolicy,
    head: &Lines,
    authenticate: impl FnOnce(Attempt<Lines>) -> Outcome,
) -> u16 {
    let admission = pin!(policy.admit(head, |attempt| ready(authenticate(attempt))));
    match admission.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(Ok(Ok(_))) => 200,
        Poll::Ready(Err(status)) => status,
        Poll::Ready(Ok(Err(reply))) => reply.status(),
        Poll::Pending => unreachable!("nothing here waits"),
    }
}

fn status(policy: &AccountPolicy, key: &str) -> u16 {
    admit(policy, &bearer(key), |attempt| match attempt.credential() {
        Some(key) if key.starts_with("good") => Ok(Permit::new("acme", ())),
        Some("narrow") => Err(Denial::InsufficientScope(403)),
        _ => Err(Denial::BadCredential(401)),
    })
}

fn refusal(ruled: ControlFlow<Result<Option<Report>, Reply>, Answer<Usage>>) -> Option<Reply> {
    ruled.break_value().expect("the embedded limiter answers at once").err()
}

fn report(policy: &AddressPolicy) -> Report {
    policy.rule(&Lines(vec![])).break_value().unwrap().unwrap().unwrap()
}

/// A response's headers, in the order in which they were written.
#[derive(Default)]
struct Written(Vec<(String, String)>);

impl Written {
    fn values(&self) -> Vec<&str> {
        self.0.iter().map(|(_, value)| &**value).collect()
    }
}

impl ResponseHeaders for Written {
    fn insert_new(&mut self, field: Field, value: Value) -> bool {
        let is_new = self.lines(field).next().is_none();
        if is_new {
            self.append(field, format!("{value}").as_bytes());
        }
        is_new
    }
    fn lines(&self, field: Field) -> impl Iterator<Item = &[u8]> {
        let lines = self.0.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(field.name()));
        lines.map(|(_, value)| value.as_bytes())
    }
    fn remove(&mut self, field: Field) {
        self.0.retain(|(name, _)| !name.eq_ignore_ascii_case(field.name()));
    }
    fn append(&mut self, field: Field, line: &[u8]) {
        self.insert(field.name(), line);
    }
    fn insert(&mut self, name: &str, line: &[u8]) {
        self.0.push((name.into(), String::from_utf8_lossy(line).into()));
    }
}

#[test]
fn ten_thousand_invented_keys_free_no_account_and_stop_costing_look_ups() {
    let policy = AccountPolicy::with_guard(limiter(1), limiter(30));
    let policy = policy.address_guard(builder(Quota::per_minute(100))).unwrap();
    assert_eq!(status(&policy, "good"), 200);
    let look_ups = (0..10_000).filter(|key| status(&policy, &format!("bad-{key}")) == 401).count();
    assert_eq!(look_ups, 100);

    let mut was_looked_up = false;
    let exhausted = admit(&policy, &bearer("good"), |_| {
        was_looked_up = true;
        Ok(Permit::new("acme", ()))
    });
    assert_eq!((exhausted, was_looked_up), (429, true));
}

#[test]
fn a_key_refused_for_its_scope_has_authenticated_and_a_bad_one_has_not() {
    let policy = AccountPolicy::with_guard(limiter(9), limiter(3));
    let policy = policy.address_guard(builder(Quota::per_minute(2))).unwrap();
    let got =
        ["narrow", "bad", "bad", "narrow", "narrow", "narrow"].map(|key| status(&policy, key));
    assert_eq!(got, [403, 401, 429, 403, 403, 429]);
}

#[test]
fn a_full_table_of_good_keys_lets_no_invented_key_past_the_address_guard() {
    let policy = AccountPolicy::with_guard(limiter(u32::MAX), limiter(30));
    let policy = policy.address_guard(builder(Quota::per_minute(1)).max_keys(1)).unwrap();
    assert!((0..50_000).all(|key| status(&policy, &format!("good-{key}")) == 200));
    assert_eq!(["a", "b", "c"].map(|key| status(&policy, key)), [401, 429, 429]);
}

#[test]
fn the_address_guard_remembers_a_key_for_15_minutes_from_its_last_use() {
    let clock = ManualClock::at_unix_millis(0);
    let policy = AccountPolicy::with_guard(limiter(9), limiter(9));
    let policy = policy.address_guard(builder(Quota::per_day(1)).clock(clock.clone())).unwrap();
    assert_eq!(["good", "bad", "bad"].map(|key| status(&policy, key)), [200, 401, 429]);
    for (minutes, expected) in [(14, 200), (15, 200), (31, 429)] {
        clock.advance(Duration::from_secs(minutes * 60));
        assert_eq!(status(&policy, "good"), expected, "after {minutes} minutes");
    }
}

#[test]
fn authentication_and_the_observer_see_what_is_not_secret_in_a_request() {
    fn describe(head: &dyn Head) -> String {
        let lines = [head.header("via"), head.header_from_last("via", 0)];
        let lines = lines.map(|line| line.map(String::from_utf8_lossy));
        let (route, peer, setup) = (head.route(), head.peer(), head.peer_setup());
        format!("{route:?} {} {lines:?} {peer:?} {setup}", head.is_path_ambiguous())
    }
    let (seen, heard) = mpsc::channel();
    let observed = seen.clone();
    let policy = AccountPolicy::with_guard(limiter(9), limiter(1))
        .observer(move |_, request| observed.send(describe(&**request)).unwrap());
    let deny = |attempt: Attempt<_>| {
        seen.send(describe(&*attempt)).unwrap();
        Err(Denial::BadCredential(401))
    };
    let head = Lines(vec![("via", "a".into()), ("via", "b".into())]);
    assert_eq!([(); 2].map(|()| admit(&policy, &head, deny)), [401, 429]);
    let all = r#"Some("/things") false [Some("a"), Some("b")] Some(192.0.2.1) call `with_peer`"#;
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [all; 2]);
}

#[test]
fn a_credential_that_is_not_text_is_still_one_credential() {
    let policy = AccountPolicy::with_guard(limiter(9), limiter(1));
    let deny = |attempt: Attempt<_>| {
        assert_eq!(attempt.credential(), Some("k\u{fffd}"));
        Err(Denial::BadCredential(401))
    };
    assert_eq!([b"k\xff", b"k\xfe"].map(|key| admit(&policy, &bearer(key), deny)), [401, 429]);
}

#[test]
fn a_scheme_that_only_begins_with_bearer_holds_no_credential() {
    let policy = AccountPolicy::with_guard(limiter(9), limiter(9));
    let head = Lines(vec![("authorization", "Bearers good".into())]);
    let status = admit(&policy, &head, |attempt| {
        Err(Denial::Internal(attempt.credential().map_or(0, |_| 1)))
    });
    assert_eq!(status, 0);
}

#[test]
fn debug_hides_the_credential_and_the_identity() {
    let policy = AccountPolicy::with_guard(limiter(9), limiter(9));
    let mut shown = String::new();
    admit(&policy, &bearer("s3cret"), |attempt| {
        shown = format!("{attempt:?} {:?} {policy:?}", Permit::new("acme", "s3cret"));
        Err(Denial::Internal(500))
    });
    assert!(shown.contains("/things") && shown.contains("acme") && !shown.contains("s3cret"));
}

#[test]
fn a_kept_handle_can_reset_an_account_or_a_client() {
    let budget = Arc::new(limiter(1));
    let accounts = AccountPolicy::with_guard(budget.clone(), limiter(9));
    assert_eq!([(); 2].map(|()| status(&accounts, "good")), [200, 429]);
    assert!(budget.reset("acme", Terms::new()));
    assert_eq!(status(&accounts, "good"), 200);

    let addresses = AddressPolicy::new(budget.clone());
    let passes = || refusal(addresses.rule(&Lines(vec![]))).is_none();
    assert_eq!([passes(), passes()], [true, false]);
    assert!(budget.reset(&ClientAddress::peer().client(PEER.into()), Terms::new()));
    assert!(passes());
}

#[test]
fn a_key_that_spells_an_address_is_not_that_client() {
    let mapped = core::net::Ipv4Addr::from(PEER).to_ipv6_mapped().to_bits();
    let policy =
        KeyPolicy::keyed_by(limiter(1), |request| request.header("authorization").map(|_| mapped));
    assert!(refusal(policy.rule(&bearer("a"))).is_none());
    assert!(refusal(policy.rule(&Lines(vec![]))).is_none());
}

#[test]
fn only_a_refusing_decision_makes_a_reply() {
    let limiter = limiter(1);
    let reply = || Reply::for_decision(limiter.check("ada"), Default::default());
    assert_eq!([reply(), reply()].map(|reply| Some(reply?.status())), [None, Some(429)]);
}

#[test]
fn the_observer_hears_a_bare_quota_by_the_dialects_name() {
    let (seen, heard) = mpsc::channel();
    let policy = AddressPolicy::new(limiter(0))
        .dialect(Dialect::Draft8Delay(PolicyName::new("logins").unwrap()))
        .observer(move |_, request| seen.send(request.limit_name().map(String::from)).unwrap());
    assert!(refusal(policy.rule(&Lines(vec![]))).is_some());
    assert_eq!(heard.try_recv(), Ok(Some("logins".into())));
}

#[test]
fn a_handler_gets_the_usage_only_if_the_policy_shares_it() {
    let settling = || AddressPolicy::new(limiter(9)).settle(|_| None);
    assert!(report(&settling()).usage().is_none());
    assert_eq!(report(&settling().share_usage()).usage().unwrap().decision().remaining(), 8);
}

#[test]
fn a_stray_remaining_and_reset_are_not_completed_with_the_policys_limit() {
    let mut written = Written::default();
    written.append(Field::RateLimitRemaining, b"0");
    written.append(Field::RateLimitReset, b"5");
    report(&AddressPolicy::new(limiter(9))).finish(200, &mut written);
    assert_eq!(written.values(), ["9", "8", "60"]);
}

#[test]
fn a_long_grpc_pushback_fits_32_bits() {
    let year = Quota::new(1, Duration::from_secs(365 * 86_400)).unwrap();
    let policy = AddressPolicy::new(builder(year).build().unwrap());
    let head = Lines(vec![("content-type", "application/grpc".into())]);
    let [_, reply] = [(); 2].map(|()| refusal(policy.rule(&head)));
    let mut written = Written::default();
    reply.unwrap().without_limit_headers().write(&mut written);
    assert_eq!(written.values(), ["8", "Rate limit exceeded.", "2147483647"]);
}

#[test]
#[should_panic = "the content type must be a media type"]
fn a_content_type_that_is_no_header_value_is_refused_at_set_up() {
    let _ = AddressPolicy::new(limiter(1)).refusal_body("text/html\r\nx: y", |_, _| String::new());
}
