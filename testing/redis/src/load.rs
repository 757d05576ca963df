//! Callers that each make one call at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ratewindow::Quota;
use ratewindow_redis::RedisLimiter;
use tokio::runtime::{Builder, Runtime};

/// Nothing is refused, so no call is answered locally.
pub const AMPLE: Quota = Quota::per_minute(1_000_000_000);
/// How many callers make a busy process.
pub const CALLERS: usize = 64;

/// A runtime with so many threads.
pub fn runtime(threads: usize) -> Runtime {
    let mut builder =
        if threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.worker_threads(threads).enable_all().build().unwrap()
}

/// A limiter that ends the run if it ever decides without the server.
pub fn limiter(runtime: &Runtime, url: &str, quota: Quota) -> RedisLimiter {
    let builder = RedisLimiter::builder(url, "api", quota).timeout(Duration::from_secs(10));
    let builder = builder.observer(|event| {
        eprintln!("{event}");
        std::process::exit(2);
    });
    runtime.block_on(builder.connect()).unwrap()
}

/// `count` different keys, each `bytes` long.
pub fn account_keys(count: usize, bytes: usize) -> Arc<[String]> {
    (0..count).map(|number| format!("{number:a>bytes$}")).collect()
}

/// Calls a second. Each call is handed a number that no other in this span has.
pub fn rate<F>(
    runtime: &Runtime,
    callers: usize,
    span: Duration,
    call: impl Fn(usize) -> F + Clone + Send + 'static,
) -> f64
where
    F: Future<Output = ()> + Send,
{
    // Numbers go on from the last span, or short spans would only ever reach the first keys.
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let (first, started) = (MADE.load(Relaxed), Instant::now());
    let spawn = |caller| {
        let call = call.clone();
        runtime.spawn(async move {
            let mut made = 0;
            while started.elapsed() < span {
                call(first + made * callers + caller).await;
                made += 1;
            }
            made
        })
    };
    let tasks: Vec<_> = (0..callers).map(spawn).collect();
    let made: usize = tasks.into_iter().map(|task| runtime.block_on(task).unwrap()).sum();
    MADE.fetch_add(made, Relaxed);
    made as f64 / started.elapsed().as_secs_f64()
}

/// The middle sample.
pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The rate of admitted checks over `keys`.
pub fn checks(
    runtime: &Runtime,
    callers: usize,
    span: Duration,
    limiter: &RedisLimiter,
    keys: &Arc<[String]>,
) -> f64 {
    let (limiter, keys) = (limiter.clone(), keys.clone());
    rate(runtime, callers, span, move |number| {
        let (limiter, keys) = (limiter.clone(), keys.clone());
        async move { assert!(limiter.check(&keys[number % keys.len()]).await.is_allowed()) }
    })
}

/// What to print after a figure that has a target.
pub fn verdict(met: bool) -> &'static str {
    if met { "" } else { " MISSED" }
}
