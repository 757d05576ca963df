//! Runs requests on one or more threads, and times them on the wall.

use std::hash::Hash;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use ratewindow_bench_embedded::windows::spin_until;

/// Long enough for a new thread to get a core of its own, and to wake that core.
const SETTLING: Duration = Duration::from_micros(300);

/// Starts `work` on each thread at once. Returns the wall time, and the sum of the results.
pub fn together(threads: usize, work: impl Fn(usize) -> usize + Sync) -> (Duration, usize) {
    let ready = AtomicUsize::new(0);
    let meet = |arrivals| {
        ready.fetch_add(1, SeqCst);
        while ready.load(SeqCst) < arrivals {
            std::hint::spin_loop();
        }
    };
    let run = |thread| {
        meet(threads);
        spin_until(Instant::now() + SETTLING);
        meet(2 * threads);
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

/// One thread's part of `requests`.
pub fn share<K>(requests: &[K], thread: usize, threads: usize) -> &[K] {
    &requests[requests.len() * thread / threads..requests.len() * (thread + 1) / threads]
}

/// Each side's median time, in nanoseconds for each of the `decisions` in a pass.
pub fn medians(mut passes: Vec<[Duration; 2]>, decisions: usize) -> [f64; 2] {
    [0, 1].map(|side| {
        passes.sort_unstable_by_key(|pass| pass[side]);
        passes[passes.len() / 2][side].as_nanos() as f64 / decisions as f64
    })
}

/// Reads the requests, as a server would have just before. The side that goes first would
/// otherwise bring them into the cache for the other.
pub fn have_at_hand<K: Hash>(requests: &[K]) {
    // More than this do not stay in the cache for either side.
    let requests = if requests.len() <= 1 << 18 { requests } else { &[] };
    black_box(ahash::RandomState::with_seed(0).hash_one(requests));
}
