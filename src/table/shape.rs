//! How a table is cut up, and the order in which a key visits its shards.

use alloc::vec::Vec;

use crate::lines::WORDS_PER_LINE;

/// A shard is one cache line: its slots' tags, then their values. Under loom every part is a single
/// slot, so that a few keys race, spill and overflow.
pub(super) const SLOTS_PER_SHARD: usize =
    if cfg!(ratewindow_loom) { 1 } else { WORDS_PER_LINE / 2 };

/// A third of the last part's shards are full at `max_keys`, so that a key misses all of these
/// about once in 10^15.
pub(super) const LAST_PART_PROBES: usize = if cfg!(ratewindow_loom) { 1 } else { 32 };

/// 192 KiB, which is all that a limiter with few keys touches.
const FIRST_PART_SHARDS: usize = 3_072;

/// A run of shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Part {
    pub(super) start: usize,
    pub(super) len: usize,
}

impl Part {
    #[inline(always)]
    pub(super) const fn end(self) -> usize {
        self.start + self.len
    }

    /// The place that the high bits of `hash` pick.
    #[inline(always)]
    pub(super) const fn pick(self, hash: u64) -> usize {
        self.start + ((hash as u128 * self.len as u128) >> u64::BITS) as usize
    }
}

/// The hash for a key's next probe. Keys that met in one shard part ways for the next.
#[inline(always)]
pub(super) const fn stir(hash: u64) -> u64 {
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Parts with 1.4 slots for each key in all, each about `growth` times the one before.
pub(super) fn parts(max_keys: usize, growth: usize) -> Vec<Part> {
    if cfg!(ratewindow_loom) {
        return (0..max_keys).map(|start| Part { start, len: 1 }).collect();
    }
    let shards = (max_keys + max_keys / 5 * 2) / SLOTS_PER_SHARD + 16;
    let mut parts = Vec::new();
    let mut next = Part { start: 0, len: FIRST_PART_SHARDS };
    // The last part takes all that spill, so it has to be the largest by a margin.
    while (shards - next.start) / 3 >= next.len {
        parts.push(next);
        next = Part { start: next.end(), len: next.len.saturating_mul(growth) };
    }
    parts.push(Part { start: next.start, len: shards - next.start });
    parts
}

/// Lines of overflow counters: one counter for every 16 keys.
pub(super) const fn overflow_lines(max_keys: usize) -> usize {
    max_keys.div_ceil(16 * WORDS_PER_LINE)
}
