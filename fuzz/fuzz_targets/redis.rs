//! The sequences of `operations` on a Redis server of its own, against the model.

#![no_main]

use std::sync::LazyLock;

use ratewindow::ManualClock;
use ratewindow_fuzz::{Bounds, scenario};
use ratewindow_redis::RedisLimiter;
use ratewindow_test_redis::{PATIENCE, RedisSubject, Server, load};
use tokio::runtime::Runtime;

const BOUNDS: Bounds = Bounds {
    // With more admissions in one window, a rolling key may round their times.
    steps: 1_000,
    // Keys share nothing on a server, so a large crowd would only cost time.
    crowd: 4,
};

static SERVER: LazyLock<&Server> = LazyLock::new(|| Server::start().until_exit());
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| load::runtime(1));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(scenario) = scenario(bytes, BOUNDS) else { return };
    SERVER.run("FLUSHALL");
    let clock = ManualClock::at_unix_millis(scenario.start);
    let builder = RedisLimiter::builder(&SERVER.url(), "fuzz", scenario.quota)
        .clock(clock.clone())
        .timeout(PATIENCE)
        .fallback_max_keys(64)
        .observer(|event| panic!("the server did not decide: {event}"));
    let limiter = RUNTIME.block_on(builder.connect()).unwrap();
    scenario.run(RedisSubject { runtime: &RUNTIME, limiter, clock });
});
