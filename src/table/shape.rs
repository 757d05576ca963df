//! How a table is cut into levels, and the order in which a key visits a level's shards.

use alloc::vec::Vec;
use core::ops::Range;

use crate::lines::WORDS_PER_LINE;

/// The last level has fewer than half of its shards full at `max_keys`, so that a key misses all of
/// these less than once in 10^14.
const LAST_LEVEL_PROBES: usize = 44;

const MIN_LEVEL_SHARDS: usize = 256;
pub(super) const MAX_LEVELS: usize = 16;

/// How a table grows.
#[derive(Clone, Copy)]
pub(crate) struct Growth {
    /// How many times larger each level is than the one before.
    pub(crate) factor: usize,
    /// How many full shards a key has to meet for the table to move up a level.
    pub(crate) probes: usize,
}

/// A run of lines that is a hash table of its own.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub(super) struct Level {
    // 32 bits, so that the compiler can see that no index overflows.
    start: u32,
    /// The lines that a hash can pick. One more follows, as the last one's neighbour.
    picks: u32,
    probes: u32,
}

impl Level {
    pub(super) const fn lines(&self) -> Range<usize> {
        self.start as usize..(self.start + self.picks + 1) as usize
    }

    /// The line that the high bits of `hash` pick.
    #[inline(always)]
    pub(super) const fn pick(&self, hash: u64) -> usize {
        self.start as usize + ((hash as u128 * self.picks as u128) >> u64::BITS) as usize
    }

    /// The key's own line, then its neighbour, which is cheap to reach, then lines all over the
    /// level, so that full ones do not run together.
    #[inline(always)]
    pub(super) fn probes(&self, mut hash: u64) -> impl Iterator<Item = usize> {
        let home = self.pick(hash);
        (0..self.probes as usize).map(move |probe| {
            if probe < 2 {
                return home + probe;
            }
            hash = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            self.pick(hash)
        })
    }
}

/// The levels from the smallest up, and the overflow counters after them.
pub(super) fn lay_out(max_keys: usize, growth: Growth) -> (Vec<Level>, Level) {
    // Under loom the digits of `max_keys` are the shards of a level, then the levels, so that a
    // few keys race, move and overflow.
    let (mut picks, last_probes, probes) = match cfg!(ratewindow_loom) {
        true => (alloc::vec![max_keys / 10; max_keys % 10], 1, 1),
        false => (alloc::vec![max_keys / 3 + 16], LAST_LEVEL_PROBES, growth.probes),
    };
    while picks[0] / growth.factor >= MIN_LEVEL_SHARDS {
        picks.insert(0, picks[0] / growth.factor);
    }
    let mut start = 0;
    let mut next = |picks: usize, probes: usize| {
        let level = Level { start: start as u32, picks: picks as u32, probes: probes as u32 };
        start = level.lines().end;
        level
    };
    let mut levels: Vec<_> = picks.iter().map(|&picks| next(picks, probes)).collect();
    levels[picks.len() - 1].probes = last_probes as u32;
    // One counter for every 16 keys.
    (levels, next(max_keys / 16 / WORDS_PER_LINE, 1))
}
