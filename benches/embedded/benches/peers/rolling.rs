//! The rolling window against rate-net's exact sliding log, at a limit of 60.
//!
//! Every key has history from both sides of a window boundary, as it does in service.

use std::cell::LazyCell;
use std::thread::sleep;
use std::time::{Duration, Instant};

use criterion::Criterion;
use ratewindow::Quota;
use ratewindow_bench_embedded::contenders::{self, Contender};
use ratewindow_bench_embedded::traffic::{Order, requests, until_boundary};

use crate::timing::{pass, row};

const LIMIT: u32 = 60;

pub fn benches(criterion: &mut Criterion) {
    for (keys, window_millis) in [(10_000, 200), (1_000_000, 4_000)] {
        let requests = requests::<u64>(keys, Order::Random);
        let window = Duration::from_millis(window_millis);
        let ours = |quota| contenders::ratewindow(quota, keys);
        admitted(criterion, "ratewindow", ours, keys, window);
        admitted(criterion, "rate-net", contenders::rate_net, keys, window);
        admitted(criterion, "floor", |quota| contenders::floor(quota, keys), keys, window);
        refused(criterion, "ratewindow", ours, keys, &requests);
        refused(criterion, "rate-net", contenders::rate_net, keys, &requests);
    }
}

fn quota(window: Duration) -> Quota {
    Quota::new(LIMIT, window).unwrap().rolling()
}

/// Passes over all keys, each in another order, and paced (untimed) to stay under the limit.
fn admitted<C: Contender<u64>>(
    criterion: &mut Criterion,
    name: &str,
    make: impl Fn(Quota) -> C,
    keys: usize,
    window: Duration,
) {
    let mut requests = requests::<u64>(keys, Order::Cyclic);
    let mut random = fastrand::Rng::with_seed(7);
    let mut paced_pass = |limiter: &C, threads| {
        let start = Instant::now();
        random.shuffle(&mut requests);
        let (time, admitted) = pass(limiter, &requests, threads);
        assert_eq!(admitted, keys, "{name} refused some");
        while start.elapsed() < window / (LIMIT - 10) {
            std::hint::spin_loop();
        }
        time
    };
    let mut limiter = None;
    for threads in [1, 2] {
        let mut group =
            row(criterion, &format!("rolling-admitted {keys} u64 shuffled t{threads}"), keys);
        // A whole window at least, so that the cost of a rollover is in the mean.
        group.measurement_time(window.max(Duration::from_secs(1)));
        group.bench_function(name, |bencher| {
            let limiter = limiter.get_or_insert_with(|| {
                let (limiter, start) = (make(quota(window)), Instant::now());
                while start.elapsed() < 2 * window {
                    paced_pass(&limiter, 1);
                }
                limiter
            });
            bencher.iter_custom(|passes| (0..passes).map(|_| paced_pass(limiter, threads)).sum());
        });
    }
}

/// Keys that have spent their budget, half before the last boundary and half after.
fn refused<C: Contender<u64>>(
    criterion: &mut Criterion,
    name: &str,
    make: impl Fn(Quota) -> C,
    keys: usize,
    random: &[u64],
) {
    let limiter = LazyCell::new(|| {
        let all = requests::<u64>(keys, Order::Cyclic);
        let lead = Duration::from_micros(keys as u64 * 4);
        let windows = (50_000..=60_000).rev().map(Duration::from_millis);
        let window = windows.min_by_key(|&window| until_boundary(window).abs_diff(lead)).unwrap();
        let (limiter, boundary) = (make(quota(window)), Instant::now() + until_boundary(window));
        for round in 0..LIMIT {
            if round == LIMIT / 2 {
                sleep(boundary.saturating_duration_since(Instant::now()));
            }
            pass(&limiter, &all, 1);
        }
        limiter
    });
    for threads in [1, 2] {
        let title = format!("rolling-refused {keys} u64 random t{threads}");
        row(criterion, &title, random.len()).bench_function(name, |bencher| {
            let limiter = &*limiter;
            let refused_pass = |_| {
                let (time, admitted) = pass(limiter, random, threads);
                assert_eq!(admitted, 0, "{name} admitted some");
                time
            };
            bencher.iter_custom(|passes| (0..passes).map(refused_pass).sum());
        });
    }
}
