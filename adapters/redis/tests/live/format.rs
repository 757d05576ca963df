//! What is stored. Running fleets depend on it: a change here needs a new prefix in place of `rw1`.

use std::time::Duration;

use ratewindow::{Clock, Quota, SystemClock};
use ratewindow_redis::RedisLimiter;
use ratewindow_test_redis::Server;

use crate::support::{MINUTE, ONE, T0, builder, clock, connect, cost};

/// The first half of what `printf 's\004acme' | sha256sum` prints is this name's digest.
const FIXED: &str = "rw1:test:f60000:4a87ea3041970eba7e6d199a8bd6bd31:60:0";
const ROLLING: &str = "rw1:test:r60000:4a87ea3041970eba7e6d199a8bd6bd31:120:7";
const BUCKET: &str = "rw1:test:s60000:4a87ea3041970eba7e6d199a8bd6bd31:120:7:20";
const MONTH: &str = "rw1:test:fmonth:4a87ea3041970eba7e6d199a8bd6bd31";
const BUCKET_PROBE: &str = "rw1:test:s60000:00000000000000000000000000000000:1:0:1";
const FIXED_PROBE: &str = "rw1:test:f60000:00000000000000000000000000000000:1:0";
const ROLLING_PROBE: &str = "rw1:test:r60000:00000000000000000000000000000000:1:0";

fn hex_value(server: &Server, name: &str) -> String {
    let bytes: Vec<u8> = server.ask(&format!("GET {name}"));
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[tokio::test]
async fn a_fixed_window_is_stored_as_its_end_its_count_and_its_life() {
    let server = Server::start();
    let (limiter, _) = connect(builder(&server.url(), MINUTE).clock(clock())).await;
    let _ = limiter.check_with("acme", cost(5)).await;
    assert_eq!(server.keys(), [FIXED_PROBE, FIXED]);
    assert_eq!(hex_value(&server, FIXED), concat!("019774221480", "00000005", "74212a20"));
    limiter.reset("acme", ONE).await;
    assert_eq!(hex_value(&server, FIXED), concat!("019774221480", "00000000", "74212a21"));
}

#[tokio::test]
async fn a_rolling_window_is_stored_as_its_count_and_its_log() {
    let (server, clock) = (Server::start(), clock());
    let (limiter, _) = connect(builder(&server.url(), MINUTE.rolling()).clock(clock.clone())).await;
    for (units, wait) in [(2, 0), (3, 1), (1, 0)] {
        let _ = limiter.check_with("acme", cost(units).with_limit(120, 7)).await;
        clock.advance(Duration::from_millis(wait));
    }
    assert_eq!(server.keys(), [ROLLING_PROBE, ROLLING]);
    let value = concat!("00000006", "019774212a20", "00000005", "019774212a21", "00000001");
    assert_eq!(hex_value(&server, ROLLING), value);
    limiter.reset("acme", ONE.with_limit(120, 7)).await;
    assert_eq!(server.keys(), [ROLLING_PROBE]);
}

#[tokio::test]
async fn a_rolling_log_with_a_receipt_begins_with_its_life() {
    let server = Server::start();
    let (limiter, _) = connect(builder(&server.url(), MINUTE.rolling()).clock(clock())).await;
    let (_, receipt) = limiter.check_refundable("acme", cost(5).with_limit(120, 7)).await;
    let life = hex_value(&server, ROLLING)[12..20].to_owned();
    assert_ne!(life, "00000000");
    assert!(limiter.settle(receipt, 3).await);
    let value = ["00000003", "0000", &life, "00000000", "019774212a20", "00000003"].concat();
    assert_eq!(hex_value(&server, ROLLING), value);
}

#[tokio::test]
async fn a_bucket_is_stored_as_a_time_what_it_lacked_then_and_its_life() {
    let (server, clock) = (Server::start(), clock());
    let quota = MINUTE.smooth().with_burst(10).unwrap();
    let (limiter, _) = connect(builder(&server.url(), quota).clock(clock.clone())).await;
    for _ in 0..2 {
        let _ = limiter.check_with("acme", cost(5).with_limit(120, 7)).await;
        clock.advance(Duration::from_millis(600));
    }
    // 600 ms refill one unit, and 12,000 of the next one's 60,000 parts.
    let doubles =
        [1_750_000_020_600.0, 9.0, 12_000.0f64].map(|it| format!("{:016x}", it.to_bits()));
    assert_eq!(hex_value(&server, BUCKET), doubles.concat() + "74212a20");
}

#[tokio::test]
async fn a_bucket_keeps_what_overlapping_refunds_gave_until_it_is_full() {
    let (server, clock) = (Server::start(), clock());
    let quota = MINUTE.smooth().with_burst(10).unwrap();
    let (limiter, _) = connect(builder(&server.url(), quota).clock(clock.clone())).await;
    let (half, bytes) = (cost(10).with_limit(120, 7), || hex_value(&server, BUCKET).len() / 2);
    let (_, first) = limiter.check_refundable("acme", half).await;
    let (_, last) = limiter.check_refundable("acme", half).await;
    assert!(limiter.refund(last).await);
    assert_eq!(bytes(), 28);

    let (_, second) = limiter.check_refundable("acme", half).await;
    assert!(limiter.refund(first).await);
    assert_eq!(bytes(), 28 + 14 * 16);

    clock.advance(Duration::from_secs(5));
    assert!(limiter.check_with("acme", half.with_cost(20)).await.is_allowed());
    assert_eq!(bytes(), 28);
    assert!(!limiter.refund(second).await);
}

#[tokio::test]
async fn a_month_is_stored_as_a_fixed_window_and_expires_31_days_after_its_end() {
    let server = Server::start();
    let (limiter, _) = connect(builder(&server.url(), Quota::per_month(60)).clock(clock())).await;
    let _ = limiter.check_with("acme", cost(5).with_limit(120, 7)).await;
    let end = 1_751_328_000_000;
    assert_eq!(hex_value(&server, MONTH), format!("{end:012x}0000000574212a20"));
    let lifetime = (end - T0) / 1_000 + 31 * 86_400 + 3_600;
    assert!((lifetime - 100..=lifetime).contains(&server.ask(&format!("TTL {MONTH}"))));
}

#[tokio::test]
async fn only_a_kept_count_has_no_limit_and_revision_in_its_name() {
    let server = Server::start();
    let month = Quota::per_month(60).keep_count(false);
    for quota in [MINUTE.keep_count(true), MINUTE.rolling().keep_count(true), month] {
        let (limiter, _) = connect(builder(&server.url(), quota)).await;
        let _ = limiter.check_with("acme", ONE.with_limit(120, 7)).await;
    }
    let mut names = server.keys();
    names.retain(|name| !name.ends_with("0000:1:0"));
    let expected = [
        "rw1:test:f60000:4a87ea3041970eba7e6d199a8bd6bd31",
        "rw1:test:fmonth:4a87ea3041970eba7e6d199a8bd6bd31:120:7",
        "rw1:test:r60000:4a87ea3041970eba7e6d199a8bd6bd31",
    ];
    assert_eq!(names, expected);
}

#[tokio::test]
async fn every_key_expires_one_to_about_two_windows_after_a_write() {
    let server = Server::start();
    for quota in [Quota::per_hour(60), Quota::per_hour(60).rolling(), Quota::per_hour(60).smooth()]
    {
        let (limiter, _) = connect(builder(&server.url(), quota)).await;
        let (_, receipt) = limiter.check_refundable("refunded", ONE).await;
        limiter.refund(receipt).await;
        limiter.reset("reset", ONE).await;
        for _ in 0..2 {
            let _ = limiter.check("checked").await;
        }
    }
    assert_eq!(server.keys().len(), 10);
    for key in server.keys() {
        let secs: i64 = server.ask(&format!("TTL {key}"));
        let range = if key.contains(":s3600000:") { 7_100..=7_650 } else { 3_500..=7_200 };
        assert!(range.contains(&secs), "{key}: {secs}");
    }
}

#[tokio::test]
async fn what_spends_nothing_stores_nothing() {
    let server = Server::start();
    for quota in [MINUTE, MINUTE.rolling(), MINUTE.smooth()] {
        let (limiter, _) = connect(builder(&server.url(), quota)).await;
        let _ = limiter.peek("acme", ONE).await;
        for units in [0, 61] {
            let _ = limiter.check_with("acme", cost(units)).await;
        }
    }
    assert_eq!(server.keys(), [FIXED_PROBE, ROLLING_PROBE, BUCKET_PROBE]);
}

#[tokio::test]
async fn namespaces_and_windows_keep_counts_apart() {
    let server = Server::start();
    let hour = Quota::per_hour(60);
    for (namespace, quota, remaining) in [
        ("a", MINUTE, 59),
        ("b", MINUTE, 59),
        ("a", hour, 59),
        ("a", hour.rolling(), 59),
        ("a", MINUTE, 58),
    ] {
        let builder = RedisLimiter::builder(&server.url(), namespace, quota).clock(clock());
        let (limiter, heard) = connect(builder.timeout(ratewindow_test_redis::PATIENCE)).await;
        assert_eq!(limiter.check("acme").await.remaining(), remaining);
        heard.assert_nothing();
    }
}

#[tokio::test]
async fn without_a_clock_the_time_is_the_servers() {
    let server = Server::start();
    let (limiter, _) = connect(builder(&server.url(), MINUTE.rolling())).await;
    let (before, time_calls) = (SystemClock.unix_millis(), server.info("cmdstat_time:calls="));
    let reset = limiter.check("acme").await.reset_unix_secs();
    assert!((before / 1_000 + 60..=SystemClock.unix_millis() / 1_000 + 61).contains(&reset));
    assert_eq!(server.info("cmdstat_time:calls="), time_calls + 1);
}
