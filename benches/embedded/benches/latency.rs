//! The time of single calls while 1M keys arrive, and then across a rollover.
//!
//! A noisy machine adds stalls of its own, so each figure is the median of several rounds.

use std::time::{Duration, Instant};

use ratewindow::Quota;
use ratewindow_bench_embedded::contenders::{self, Contender};
use ratewindow_bench_embedded::traffic::{Key, Order, requests, until_boundary};

const KEYS: usize = 1_000_000;
const ROUNDS: usize = 7;

/// Does nothing, to show what the timer and the machine add.
struct Idle;

impl<K> Contender<K> for Idle {
    fn decide(&self, _: &K) -> bool {
        true
    }
}

/// The p50, p99.9 and worst time in nanoseconds.
fn percentiles<K>(limiter: &impl Contender<K>, requests: &[K], times: &mut [u128]) -> [u128; 3] {
    for (key, time) in requests.iter().zip(&mut *times) {
        let start = Instant::now();
        assert!(limiter.decide(key));
        *time = start.elapsed().as_nanos();
    }
    times.sort_unstable();
    [times[KEYS / 2], times[KEYS - KEYS / 1_000], times[KEYS - 1]]
}

fn report<K: Key, C: Contender<K>>(name: &str, make: impl Fn(Quota) -> C) {
    let quota = Quota::new(1_000, Duration::from_millis(500)).unwrap();
    let requests = requests::<K>(KEYS, Order::Shuffled);
    let mut times = vec![1; KEYS];
    let mut round = || {
        let limiter = make(quota);
        std::thread::sleep(until_boundary(quota.window()));
        let filling = percentiles(&limiter, &requests, &mut times);
        let lead = Duration::from_millis(10);
        std::thread::sleep(until_boundary(quota.window()).saturating_sub(lead));
        [filling, percentiles(&limiter, &requests, &mut times)]
    };
    let mut rounds: [_; ROUNDS] = std::array::from_fn(|_| round());
    for (phase, title) in ["filling", "rollover"].into_iter().enumerate() {
        let [p50, p999, worst] = [0, 1, 2].map(|figure| {
            rounds.sort_unstable_by_key(|round| round[phase][figure]);
            rounds[ROUNDS / 2][phase][figure]
        });
        println!("| {title} | {} | {name} | {p50} | {p999} | {worst} |", K::NAME);
    }
}

fn main() {
    println!("| Phase | Key | Limiter | p50 ns | p99.9 ns | Worst ns |\n|---|---|---|--:|--:|--:|");
    report::<u64, _>("an empty call", |_| Idle);
    report::<u64, _>("ratewindow", |quota| contenders::ratewindow(quota, KEYS));
    report::<u64, _>("governor, tuned", contenders::governor_tuned);
    report::<String, _>("ratewindow", |quota| contenders::ratewindow(quota, KEYS));
    report::<String, _>("governor, tuned", contenders::governor_tuned);
}
