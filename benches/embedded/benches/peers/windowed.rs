//! A few requests from each key in each window of the real clock.
//!
//! Each window holds our pass and then the peer's, so both see a key return after one window.

use std::time::{Duration, Instant};

use ratewindow_bench_embedded::contenders::Contender;
use ratewindow_bench_embedded::kinds::LOG_LIMIT;
use ratewindow_bench_embedded::traffic::{Key, shuffled};
use ratewindow_bench_embedded::windows::{self, LEAD_IN, spin_until};

use crate::rows::Row;
use crate::timing::{have_at_hand, medians, share, together};

const WARM_UP_WINDOWS: usize = 2;
/// With few keys, a pass goes through several limiters to have this many requests to time.
const ENOUGH_REQUESTS: usize = 2_048;
/// More would measure the misses of moving from one limiter to the next.
const MAX_LIMITERS: usize = 32;
/// An order this long is more than a branch predictor can learn, so it can be used again.
const UNLEARNABLE: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq)]
pub struct Traffic {
    /// Requests from each key in each window.
    pub each: usize,
    /// Whether half of a window's keys are new. If so, the peer evicts at the end of each pass.
    pub half_new: bool,
}

type Limiters<K> = Vec<Box<dyn Contender<K>>>;

struct Plan<'a, K> {
    row: &'a Row,
    traffic: Traffic,
    new_keys: usize,
    windows: usize,
    /// For each window in turn, each limiter's requests.
    requests: Vec<Vec<Vec<K>>>,
}

pub fn measure<K: Key>(row: &Row, traffic: Traffic) -> [f64; 2] {
    let plan = Plan::<K>::new(row, traffic);
    let trial = plan.build(Duration::from_secs(60)).map(|side| plan.pass(&side, 0).0);
    let mut window = windows::at_least(LEAD_IN + (trial[0] + trial[1]).mul_f64(1.3));
    loop {
        match plan.run(window) {
            Some(passes) => return medians(passes, plan.decisions()),
            None => window = windows::at_least(window.mul_f64(1.5)),
        }
    }
}

impl<'a, K: Key> Plan<'a, K> {
    fn new(row: &'a Row, traffic: Traffic) -> Self {
        let count = row.keys * traffic.each;
        let limiters = ENOUGH_REQUESTS.div_ceil(count).min(MAX_LIMITERS);
        let new_keys = if traffic.half_new { row.keys.div_ceil(2) } else { 0 };
        let windows = WARM_UP_WINDOWS + row.passes.unwrap_or(3);
        let orders = if new_keys == 0 && count >= UNLEARNABLE { 1 } else { windows };
        let of_window = |index| {
            let first = index * new_keys;
            (0..limiters).map(|_| shuffled(first..first + row.keys, traffic.each)).collect()
        };
        Self { row, traffic, new_keys, windows, requests: (0..orders).map(of_window).collect() }
    }

    fn decisions(&self) -> usize {
        self.requests[0].iter().map(Vec::len).sum()
    }

    fn build(&self, window: Duration) -> [Limiters<K>; 2] {
        let Row { kind, keys, .. } = *self.row;
        // Under a looser limit, governor would evict keys that are about to return.
        let limit = if kind.keeps_log() { LOG_LIMIT } else { 2 * self.traffic.each };
        let capacity = keys + if kind.outlives_window { self.new_keys } else { 0 };
        let quota = kind.quota(limit, window);
        let limiters = &self.requests[0];
        self.row.sides().map(|side| limiters.iter().map(|_| side.build(quota, capacity)).collect())
    }

    /// The times of the passes after the warm-up, or `None` if the window is too short for them.
    fn run(&self, window: Duration) -> Option<Vec<[Duration; 2]>> {
        let sides = self.build(window);
        let mut passes = Vec::with_capacity(self.windows);
        for (index, (start, end)) in windows::upcoming(window).take(self.windows).enumerate() {
            spin_until(start + LEAD_IN);
            let results = sides.each_ref().map(|side| self.pass(side, index));
            if Instant::now() > end {
                return None;
            }
            let admitted = results.map(|(_, admitted)| admitted);
            assert_eq!(admitted, [self.decisions(); 2], "admitted by us and by the peer");
            passes.push(results.map(|(time, _)| time));
        }
        Some(passes.split_off(WARM_UP_WINDOWS))
    }

    fn pass(&self, limiters: &Limiters<K>, window_index: usize) -> (Duration, usize) {
        let (requests, threads) =
            (&self.requests[window_index % self.requests.len()], self.row.threads);
        requests.iter().for_each(|requests| have_at_hand(requests));
        let (mut time, admitted) = together(threads, |thread| {
            let work = limiters.iter().zip(requests);
            work.map(|(limiter, requests)| limiter.admit_each(share(requests, thread, threads)))
                .sum()
        });
        if self.traffic.half_new {
            let start = Instant::now();
            limiters.iter().for_each(|limiter| limiter.evict());
            // A server's other threads would go on deciding meanwhile.
            time += start.elapsed() / threads as u32;
        }
        (time, admitted)
    }
}
