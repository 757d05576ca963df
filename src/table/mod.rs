//! Finds each key one stamped word of its own for the current epoch.
//!
//! Within an epoch a level is insert-only. A key visits its shards in a fixed order and claims the
//! first free slot, so racing threads agree on that slot. At a rollover every slot becomes free.

mod claim;
mod extent;
mod scrub;
mod shape;
mod shard;
mod tag;

use self::extent::Extent;
pub(crate) use self::shape::Growth;
use self::shape::{Level, MAX_LEVELS};
use self::shard::{Shard, Sight};
use self::tag::Tag;
use crate::atomic::Word;
use crate::epoch::{Epoch, Stamped};
use crate::lines::{Line, Lines, WORDS_PER_LINE, prefetch};
use crate::period::{Period, Stale};

/// A key's word, as of one load.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    word: &'a Word,
    seen: u64,
    /// What `seen` means in this epoch.
    pub(crate) value: Stamped,
    /// The table is full, and other keys use this word too.
    pub(crate) shared: bool,
}

impl Cell<'_> {
    /// Fails if the word has changed. Claim it again then, as it may have moved.
    #[inline(always)]
    #[must_use]
    pub(crate) fn write(self, value: Stamped) -> bool {
        self.word.swap_from(self.seen, value.0)
    }
}

/// A key's first two shards, which hold all but a few keys.
#[derive(Clone, Copy)]
pub(crate) struct Home<'a> {
    lines: &'a [Line; 2],
    pub(crate) hash: u64,
}

impl<'a> Home<'a> {
    /// Starts loading the second shard too, which pays only if there is time to spare.
    #[inline(always)]
    pub(crate) fn prefetch_neighbour(self) {
        prefetch(&self.lines[1][0]);
    }

    /// The key's cell, if it is here and in use.
    #[inline(always)]
    pub(crate) fn cell(self, epoch: Epoch) -> Option<Cell<'a>> {
        let [first, second] = self.lines.each_ref().map(Shard);
        let word = match first.word_of(self.hash, epoch) {
            Some(word) => word,
            None if first.is_full(epoch) => second.word_of(self.hash, epoch)?,
            None => return None,
        };
        let value = Stamped(word.load());
        value.is_live_in(epoch).then_some(Cell { word, seen: value.0, value, shared: false })
    }
}

/// A key's payload, for a caller that will not write.
#[derive(Clone, Copy, Default)]
pub(crate) struct Found {
    pub(crate) payload: u64,
    pub(crate) shared: bool,
}

pub(crate) struct Table {
    lines: Lines,
    extent: Word,
    levels: [Level; MAX_LEVELS],
    last_level: usize,
    overflow: Level,
}

impl Table {
    pub(crate) fn new(max_keys: usize, growth: Growth) -> Option<Self> {
        let (levels, overflow) = shape::lay_out(max_keys, growth);
        Some(Self {
            lines: Lines::zeroed(overflow.lines().end)?,
            extent: Word::default(),
            levels: core::array::from_fn(|level| levels.get(level).copied().unwrap_or_default()),
            last_level: levels.len() - 1,
            overflow,
        })
    }

    /// No two tables that are alive have the same address.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.lines.as_ptr().addr()
    }

    /// The most cells that one epoch can use, shared ones included.
    pub(crate) fn cells(&self) -> usize {
        let overflow = self.overflow.lines();
        overflow.start * shard::SLOTS + overflow.len() * WORDS_PER_LINE
    }

    #[inline(always)]
    fn extent(&self) -> Extent {
        Extent(Stamped(self.extent.load()))
    }

    /// Where to look for a key first. Starts loading that, so call it before reading the clock.
    #[inline(always)]
    pub(crate) fn home(&self, hash: u64) -> Home<'_> {
        let line = self.levels[self.extent().top()].pick(hash);
        let lines = &self.lines[line..line + 2];
        prefetch(&lines[0][0]);
        Home { lines: lines.try_into().expect("two lines"), hash }
    }

    /// The key's cell, taking a slot for it if it has none.
    #[inline(always)]
    pub(crate) fn claim<'a>(
        &'a self,
        home: Home<'a>,
        period: Period<'_>,
    ) -> Result<Cell<'a>, Stale> {
        match home.cell(period.epoch()) {
            Some(cell) => Ok(cell),
            None => self.claim_anywhere(home.hash, period),
        }
    }

    /// The key's payload in `epoch`. The caller has to confirm its period afterwards.
    #[inline(always)]
    pub(crate) fn find(&self, hash: u64, epoch: Epoch) -> Found {
        match self.home(hash).cell(epoch) {
            Some(cell) => Found { payload: cell.value.payload(), shared: false },
            None => self.find_anywhere(hash, epoch),
        }
    }

    fn find_anywhere(&self, hash: u64, epoch: Epoch) -> Found {
        let mut shared = false;
        for level in self.extent().levels_in(epoch).rev() {
            match self.search(level, hash, epoch) {
                Sight::Found(word) => {
                    let value = Stamped(word.load());
                    match value.payload_in(epoch) {
                        // A slot frozen while empty stays unused: its key shares a counter.
                        Some(0) if shared && !value.is_live_in(epoch) => break,
                        Some(payload) => return Found { payload, shared: false },
                        None => {}
                    }
                }
                Sight::Full => shared |= level == self.last_level,
                Sight::Room => {}
            }
        }
        if !shared {
            return Found::default();
        }
        let payload = Stamped(self.shared_word(hash).load()).payload_in(epoch);
        Found { payload: payload.unwrap_or(0), shared }
    }

    #[inline(always)]
    fn search(&self, level: usize, hash: u64, epoch: Epoch) -> Sight<'_> {
        for line in self.levels[level].probes(hash) {
            match Shard(&self.lines[line]).look(hash, epoch) {
                Sight::Full => {}
                sight => return sight,
            }
        }
        Sight::Full
    }

    fn shared_word(&self, hash: u64) -> &Word {
        let counter = if cfg!(ratewindow_loom) { 0 } else { hash as usize % WORDS_PER_LINE };
        &self.lines[self.overflow.pick(hash)][counter]
    }

    /// The payloads of the keys that have a slot in `epoch`.
    pub(crate) fn own_payloads(&self, epoch: Epoch) -> impl Iterator<Item = u64> {
        let levels = self.extent().levels_in(epoch);
        let lines = levels.flat_map(|level| &self.lines[self.levels[level].lines()]);
        let slots = lines.flat_map(|line| Shard(line).slots());
        let held = slots.filter(move |(tag, _)| Tag(tag.load()).is_held_in(epoch));
        live_payloads(held.map(|(_, word)| word), epoch)
    }

    /// The payloads of the overflow counters in use in `epoch`.
    pub(crate) fn shared_payloads(&self, epoch: Epoch) -> impl Iterator<Item = u64> {
        live_payloads(self.overflow_lines().iter().flatten(), epoch)
    }

    /// Empty until the table has its full size, so that a scan leaves those pages alone.
    fn overflow_lines(&self) -> &[Line] {
        let reachable = self.extent().top() == self.last_level;
        if reachable { &self.lines[self.overflow.lines()] } else { &[] }
    }
}

fn live_payloads<'a>(
    words: impl Iterator<Item = &'a Word>,
    epoch: Epoch,
) -> impl Iterator<Item = u64> {
    let words = words.map(|word| Stamped(word.load()));
    words.filter(move |word| word.is_live_in(epoch)).map(Stamped::payload)
}
