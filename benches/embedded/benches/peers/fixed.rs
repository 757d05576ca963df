//! The fixed window against governor, rate-net and pingora-limits.

use std::cell::LazyCell;
use std::net::IpAddr;
use std::time::Duration;

use criterion::Criterion;
use ratewindow::{Quota, Terms};
use ratewindow_bench_embedded::contenders::{self, Contender, consume};
use ratewindow_bench_embedded::traffic::{Key, Order, requests, until_boundary};

use crate::timing::{Group, Laps, admitted, pass, row};

const STEP: usize = 1 << 14;
const GENEROUS: Quota = Quota::per_hour(u32::MAX);
const ONE: Quota = Quota::per_hour(1);

/// Runs `$bench` once for each limiter, with `$make` as its constructor.
macro_rules! for_each_contender {
    ($quota:expr, $keys:expr, |$name:ident, $make:ident| $bench:expr) => {
        for_each_contender!(@ $name, $make, $bench;
            "ratewindow" => contenders::ratewindow($quota, $keys),
            "governor-tuned" => contenders::governor_tuned::<K>($quota),
            "floor" => contenders::floor($quota, $keys),
            "governor" => contenders::governor::<K>($quota),
            "rate-net" => contenders::rate_net($quota),
            "pingora" => contenders::pingora($quota))
    };
    (@ $name:ident, $make:ident, $bench:expr; $($title:literal => $limiter:expr),*) => {{$(
        let ($name, $make) = ($title, || $limiter);
        $bench;
    )*}};
}

pub fn benches(criterion: &mut Criterion) {
    of_key_type::<u64>(criterion);
    of_key_type::<IpAddr>(criterion);
    of_key_type::<String>(criterion);
    for keys in [1_000_000, 10_000_000] {
        batches(criterion, keys);
    }
}

fn of_key_type<K: Key>(criterion: &mut Criterion) {
    steady::<K>(criterion, "admitted", GENEROUS, 1, &[Order::Cyclic]);
    steady::<K>(criterion, "refused", ONE, 1, &[Order::Cyclic]);
    for keys in [10_000, 1_000_000, 10_000_000] {
        let orders = [Order::Cyclic, Order::Random, Order::Zipf];
        steady::<K>(criterion, "admitted", GENEROUS, keys, &orders);
    }
    first_inserts::<K>(criterion, 1_000_000);
    rollover::<K>(criterion, 1_000_000);
}

fn filled<K: Key, C: Contender<K>>(limiter: C, keys: usize) -> C {
    (0..keys as u32).for_each(|id| _ = limiter.decide(&K::numbered(id)));
    limiter
}

fn title<K: Key>(work: &str, keys: usize, order: Order, threads: usize) -> String {
    format!("{work} {keys} {} {order:?} t{threads}", K::NAME).to_lowercase()
}

fn laps<K: Key>(
    group: &mut Group<'_>,
    name: &str,
    (requests, threads): (&LazyCell<Vec<K>, impl FnOnce() -> Vec<K>>, usize),
    expected_share: f64,
    mut run: impl FnMut(&mut Laps<'_, K>, usize) -> (Duration, f64),
) {
    let mut done = 0;
    group.bench_function(name, |bencher| {
        let mut laps = Laps { requests, threads, done };
        // The first call fills the limiter, which is not to be timed.
        run(&mut laps, 0);
        bencher.iter_custom(|steps| {
            let (time, share) = run(&mut laps, steps as usize * STEP);
            assert!((share - expected_share).abs() < 0.001, "{name} admitted {share}");
            time
        });
        done = laps.done;
    });
}

/// Keys that the limiter knows already.
fn steady<K: Key>(
    criterion: &mut Criterion,
    work: &str,
    quota: Quota,
    keys: usize,
    orders: &[Order],
) {
    let expected = if quota == ONE { 0.0 } else { 1.0 };
    let traffic: Vec<_> =
        orders.iter().map(|&order| LazyCell::new(move || requests::<K>(keys, order))).collect();
    for_each_contender!(quota, keys, |name, make| {
        let limiter = LazyCell::new(|| filled::<K, _>(make(), keys));
        for (&order, requests) in orders.iter().zip(&traffic) {
            for threads in [1, 2] {
                let mut group = row(criterion, &title::<K>(work, keys, order, threads), STEP);
                laps(&mut group, name, (requests, threads), expected, |laps, decisions| {
                    let limiter = &*limiter;
                    laps.run(decisions, |requests| admitted(limiter, requests))
                });
            }
        }
    });
}

/// Each key for the first time, in a new limiter.
fn first_inserts<K: Key>(criterion: &mut Criterion, keys: usize) {
    let requests = LazyCell::new(|| requests::<K>(keys, Order::Cyclic));
    for threads in [1, 2] {
        let mut group = row(criterion, &title::<K>("insert", keys, Order::Cyclic, threads), keys);
        for_each_contender!(GENEROUS, keys, |name, make| group.bench_function(name, |bencher| {
            let requests = &*requests;
            bencher.iter_custom(|passes| {
                (0..passes).map(|_| pass(&make(), requests, threads).0).sum()
            });
        }));
    }
}

/// Each key's first request in a new window.
fn rollover<K: Key>(criterion: &mut Criterion, keys: usize) {
    let quota = Quota::new(1_000, Duration::from_millis(150)).unwrap();
    let requests = LazyCell::new(|| requests::<K>(keys, Order::Shuffled));
    for_each_contender!(quota, keys, |name, make| {
        let limiter = LazyCell::new(|| filled::<K, _>(make(), keys));
        for threads in [1, 2] {
            let title = title::<K>("rollover", keys, Order::Shuffled, threads);
            row(criterion, &title, keys).bench_function(name, |bencher| {
                let (limiter, requests) = (&*limiter, &*requests);
                let after_boundary = |_| {
                    std::thread::sleep(until_boundary(quota.window()));
                    pass(limiter, requests, threads).0
                };
                bencher.iter_custom(|passes| (0..passes).map(after_boundary).sum());
            });
        }
    });
}

/// Batches of 32, against governor's single calls: it has no batch.
fn batches(criterion: &mut Criterion, keys: usize) {
    let requests = LazyCell::new(|| requests::<u64>(keys, Order::Random));
    let mut group = row(criterion, &title::<u64>("batch", keys, Order::Random, 1), STEP);

    let ours = LazyCell::new(|| filled::<u64, _>(contenders::ratewindow(GENEROUS, keys), keys));
    laps(&mut group, "ratewindow", (&requests, 1), 1.0, |laps, decisions| {
        let ours = &*ours;
        laps.run(decisions, |requests| {
            let (mut admitted, mut decisions) = (0, Vec::with_capacity(32));
            for batch in requests.chunks(32) {
                let batch = batch.iter().map(|key| (key, Terms::new()));
                ours.check_batch(batch, &mut decisions);
                admitted += decisions.drain(..).filter(|&decision| consume(decision)).count();
            }
            admitted
        })
    });

    let peer = LazyCell::new(|| filled::<u64, _>(contenders::governor_tuned(GENEROUS), keys));
    laps(&mut group, "governor-tuned", (&requests, 1), 1.0, |laps, decisions| {
        let peer = &*peer;
        laps.run(decisions, |requests| admitted(peer, requests))
    });
}
