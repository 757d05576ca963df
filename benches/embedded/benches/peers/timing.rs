//! Runs requests on one or more threads, and times them on the wall.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use ratewindow_bench_embedded::contenders::Contender;

pub type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// A row of the results, where one iteration is `decisions` decisions.
pub fn row<'a>(criterion: &'a mut Criterion, title: &str, decisions: usize) -> Group<'a> {
    let mut group = criterion.benchmark_group(title);
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(decisions as u64));
    group
}

/// Starts `work` on each thread at once. Returns the wall time, and the sum of the results.
pub fn together(threads: usize, work: impl Fn(usize) -> usize + Sync) -> (Duration, usize) {
    let ready = AtomicUsize::new(0);
    let run = |thread| {
        ready.fetch_add(1, SeqCst);
        while ready.load(SeqCst) < threads {
            std::hint::spin_loop();
        }
        (Instant::now(), work(thread), Instant::now())
    };
    let runs = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|thread| scope.spawn(move || run(thread))).collect();
        let mut runs = vec![run(0)];
        runs.extend(others.into_iter().map(|other| other.join().unwrap()));
        runs
    });
    let start = runs.iter().map(|run| run.0).min().unwrap();
    let end = runs.iter().map(|run| run.2).max().unwrap();
    (end - start, runs.iter().map(|run| run.1).sum())
}

#[inline(never)]
pub fn admitted<K>(limiter: &impl Contender<K>, requests: &[K]) -> usize {
    requests.iter().filter(|key| limiter.decide(key)).count()
}

/// Each request once, split between the threads.
pub fn pass<K: Sync>(
    limiter: &impl Contender<K>,
    requests: &[K],
    threads: usize,
) -> (Duration, usize) {
    let share = requests.len() / threads;
    together(threads, |thread| admitted(limiter, &requests[thread * share..][..share]))
}

/// Goes round and round the requests, each thread from its own place.
pub struct Laps<'a, K> {
    pub requests: &'a [K],
    pub threads: usize,
    pub done: usize,
}

impl<K: Sync> Laps<'_, K> {
    /// Makes `decisions` more, in all. Returns the wall time and the share that was admitted.
    pub fn run(
        &mut self,
        decisions: usize,
        decide: impl Fn(&[K]) -> usize + Sync,
    ) -> (Duration, f64) {
        let (len, share) = (self.requests.len(), decisions / self.threads);
        let (time, admitted) = together(self.threads, |thread| {
            let mut at = (self.done + thread * len / self.threads) % len;
            let (mut left, mut admitted) = (share, 0);
            while left > 0 {
                let stretch = left.min(len - at);
                admitted += decide(&self.requests[at..][..stretch]);
                (at, left) = (0, left - stretch);
            }
            admitted
        });
        self.done += share;
        (time, admitted as f64 / decisions as f64)
    }
}
