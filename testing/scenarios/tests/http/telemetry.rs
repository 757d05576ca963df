//! The `tracing` and `metrics` features.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Once};

use axum::body::Body;
use axum::http::{Request, Response};
use axum::{Extension, Router};
use metrics::{Counter, CounterFn, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};
use ratewindow::Quota;
use ratewindow::policy::{AccountPolicy, AddressPolicy, Denial, Permit};
use ratewindow_tower::{AccountLayer, Attempt, LimitLayer};
use tower::ServiceExt;

use crate::fixtures::{Log, Time, flood};

/// One refusal by the guard, then one by the budget, on this thread.
fn refuse_twice() {
    let authenticate = async |attempt: Attempt| match attempt.credential() {
        Some("good-s3cret") => Ok(Permit::new("acme\nforged", ())),
        _ => Err(Denial::BadCredential(Response::new(Body::empty()))),
    };
    let policy = AccountPolicy::with_guard(Time::start().fixed(1), Time::start().fixed(1));
    let app = Router::new()
        .layer(AccountLayer::new(policy, authenticate))
        .layer(Extension(SocketAddr::from(([192, 0, 2, 1], 1))));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for key in ["bad-s3cret", "bad-s3cret", "good-s3cret", "good-s3cret"] {
        let request =
            Request::get("/things?s3cret").header("authorization", format!("Bearer {key}"));
        runtime.block_on(app.clone().oneshot(request.body(Body::empty()).unwrap())).unwrap();
    }
}

/// Ten requests in each minute, through both policies with every table full, on this thread.
fn overflow_for_two_minutes() {
    let time = Time::start();
    let [addresses, budget] = [(); 2].map(|()| Arc::new(time.full(u32::MAX)));
    let guard = time.builder(Quota::per_hour(30)).max_keys(1).build().unwrap();
    flood(&guard);
    let accounts = AccountPolicy::with_guard(budget.clone(), guard);
    let app = Router::new()
        .layer(AccountLayer::new(accounts, async |_| Ok(Permit::new("acme", ()))))
        .layer(LimitLayer::new(AddressPolicy::new(addresses.clone())))
        .layer(Extension(SocketAddr::from(([192, 0, 2, 1], 1))));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for secs in [0, 60] {
        time.set_secs(secs);
        flood(&addresses);
        flood(&budget);
        for later in 0..10 {
            time.set_secs(secs + later);
            runtime.block_on(app.clone().oneshot(Request::new(Body::empty()))).unwrap();
        }
    }
}

impl io::Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.push(String::from_utf8_lossy(line).trim().to_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What `run` sends to `tracing` on this thread, at the info level and above.
fn traced(run: impl FnOnce()) -> Vec<String> {
    thread_local!(static LINES: Log = Log::default());
    // A subscriber for this thread alone would race with other tests to set each call site's interest.
    static SUBSCRIBE: Once = Once::new();
    SUBSCRIBE.call_once(|| {
        let format = tracing_subscriber::fmt().without_time().with_ansi(false);
        let subscriber = format.with_writer(|| LINES.with(Log::clone)).finish();
        tracing::subscriber::set_global_default(subscriber).unwrap();
    });
    LINES.with(Log::take);
    run();
    LINES.with(Log::take)
}

#[test]
fn tracing_warns_of_each_full_table_once_a_minute() {
    let warnings = [
        r#"WARN ratewindow: event="overflowed" method="GET" path="/" limit_name="default""#,
        r#"WARN ratewindow: event="guard_full" method="GET" path="/""#,
    ];
    let warnings = [0, 1, 0].map(|at| warnings[at]);
    assert_eq!(traced(overflow_for_two_minutes), [warnings, warnings].concat());
}

#[test]
fn tracing_gets_each_refusal_without_the_credential() {
    assert_eq!(
        traced(refuse_twice),
        [
            r#"INFO ratewindow: event="guard_refused" method="GET" path="/things" limit=1 retry_after=60"#,
            r#"INFO ratewindow: event="budget_refused" method="GET" path="/things" limit_name="default" account="acme\nforged" limit=1 retry_after=60"#,
        ]
    );
}

#[test]
fn tracing_gets_a_missing_address_as_an_error_with_its_remedy() {
    let app = Router::new().layer(LimitLayer::new(AddressPolicy::new(Time::start().fixed(9))));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let lines = traced(|| drop(runtime.block_on(app.oneshot(Request::new(Body::empty())))));
    let is_it = |line: &String| {
        line.starts_with(r#"ERROR ratewindow: event="no_client_address""#)
            && line.contains("into_make_service_with_connect_info")
    };
    assert!(lines.iter().any(is_it), "{lines:?}");
}

struct Counting(Log, Key);

impl CounterFn for Counting {
    fn increment(&self, by: u64) {
        let labels: Vec<_> = self.1.labels().map(|label| (label.key(), label.value())).collect();
        self.0.push(format!("{} {labels:?} +{by}", self.1.name()));
    }

    fn absolute(&self, _: u64) {
        unreachable!("only increments are expected");
    }
}

impl metrics::Recorder for Log {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(Arc::new(Counting(self.clone(), key.clone())))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn metrics_counts_admissions_and_events_with_no_label_from_the_request() {
    let log = Log::default();
    metrics::with_local_recorder(&log, refuse_twice);
    assert_eq!(
        log.take(),
        [
            r#"ratewindow_events_total [("event", "guard_refused")] +1"#,
            r#"ratewindow_events_total [("event", "admitted"), ("limit", "default")] +1"#,
            r#"ratewindow_events_total [("event", "budget_refused"), ("limit", "default")] +1"#,
        ]
    );
}

#[test]
fn metrics_names_the_limit_of_a_plan_that_decided() {
    let app = Router::new()
        .layer(LimitLayer::new(AddressPolicy::new(Time::start().budget("9/s, 1/h"))))
        .layer(Extension(SocketAddr::from(([192, 0, 2, 1], 1))));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let call = |()| runtime.block_on(app.clone().oneshot(Request::new(Body::empty()))).unwrap();
    let log = Log::default();
    metrics::with_local_recorder(&log, || [(); 2].map(call));
    let line =
        |event| format!(r#"ratewindow_events_total [("event", "{event}"), ("limit", "hour")] +1"#);
    assert_eq!(log.take(), ["admitted", "refused"].map(line));
}

#[test]
fn metrics_counts_every_overflowed_request() {
    let log = Log::default();
    metrics::with_local_recorder(&log, overflow_for_two_minutes);
    let lines = log.take();
    let count = |event| lines.iter().filter(|line| line.contains(event)).count();
    assert_eq!([count("overflowed"), count("guard_full")], [40, 20]);
}
