//! Not a limiter, but the least that any check in a table like ours has to do.
//!
//! That is a hash, our clock, a visit to the key's bucket, one swap and the header values. A token
//! bucket adds two divisions. A rolling window adds a visit to the key's record, and a second swap.
//! The table has the size that ours grows to, but nothing grows, expires, collides or races.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use ratewindow::{Quota, Tally, Terms};
use rustix::time::{ClockId, clock_gettime};

use crate::contenders::{Contender, Verdict, consume};
use crate::traffic::Key;

const WORDS_PER_LINE: usize = 8;

pub(crate) struct Floor {
    hasher: ahash::RandomState,
    quota: Quota,
    window_millis: u64,
    /// Whether it refuses every request, and so only reads.
    refuses: bool,
    buckets: Vec<AtomicU64>,
    /// A line for each key of a rolling window.
    records: Vec<AtomicU64>,
}

impl Floor {
    pub(crate) fn new(quota: Quota, keys: usize, refuses: bool) -> Self {
        let outlasts = quota.is_rolling() || quota.is_smooth();
        let largest = (keys.max(1 << 20) << u32::from(outlasts)) / 3;
        let levels = std::iter::successors(Some(largest), |buckets| Some(buckets / 3));
        let size = levels.take_while(|&buckets| buckets >= (keys / 3).max(256)).last().unwrap();
        let lines = |count: usize| bytemuck::zeroed_vec::<AtomicU64>(count * WORDS_PER_LINE);
        let (buckets, records) = (lines(size), lines(if quota.is_rolling() { keys } else { 0 }));
        // A new limiter's first level is resident from the start. Pages that were only read would all be one.
        let resident = if refuses { usize::MAX } else { 4_096 };
        buckets.iter().chain(&records).take(resident).for_each(|word| word.store(0, SeqCst));
        Self {
            hasher: ahash::RandomState::new(),
            quota,
            window_millis: quota.window().as_millis() as u64,
            refuses,
            buckets,
            records,
        }
    }
}

impl<K: Key> Contender<K> for Floor {
    #[inline(always)]
    fn decide(&self, key: &K) -> Verdict {
        let (hash, quota) = (self.hasher.hash_one(key), self.quota);
        let word = pick(&self.buckets, hash);
        let now =
            if quota.is_rolling() || quota.is_smooth() { precise_time() } else { coarse_time() };
        // Counts stay far below 2^63, but the processor has to wait for the load to know that.
        let record = quota
            .is_rolling()
            .then(|| pick(&self.records, hash.rotate_left(32) ^ word.load(SeqCst) >> 63));
        let head = record.unwrap_or(word);
        let counted = if self.refuses {
            head.load(SeqCst) + u64::from(quota.limit())
        } else {
            record.inspect(|entry| _ = entry.fetch_add(1, SeqCst));
            head.fetch_add(1, SeqCst) % 2
        };
        let (window, limit) = (self.window_millis, u64::from(quota.limit()));
        let wait = if quota.is_smooth() {
            black_box((counted + window) / window) * window / limit
        } else {
            window
        };
        consume(Tally::new(counted, now, now + wait).check(quota, Terms::new()))
    }
}

#[inline(always)]
fn pick(words: &[AtomicU64], hash: u64) -> &AtomicU64 {
    &words[((u128::from(hash) * words.len() as u128) >> u64::BITS) as usize]
}

#[inline(always)]
fn coarse_time() -> u64 {
    let time = clock_gettime(ClockId::RealtimeCoarse);
    time.tv_sec as u64 * 1_000 + u64::from(time.tv_nsec as u32 / 1_000_000)
}

#[allow(unsafe_code)]
#[inline(always)]
fn precise_time() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it has no side effect.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    return clock_gettime(ClockId::Realtime).tv_nsec as u64;
}
