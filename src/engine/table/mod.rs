//! Finds each key one word of its own, for as long as that word matters.
//!
//! Within an epoch, slots are only taken and never given up. A key visits its buckets in a fixed
//! order and uses the first slot that is its own or free, so racing threads agree on that slot.

mod bucket;
mod claim;
mod growth;
mod scrub;
mod search;
mod shape;
mod slot;
#[cfg(all(test, ratewindow_loom))]
mod stall;
mod state;

use core::ops::Range;

use crossbeam_utils::CachePadded;

pub(super) use self::bucket::Bucket;
use self::bucket::SLOTS;
use self::shape::Level;
pub(crate) use self::shape::Shape;
use self::slot::Slot;
pub(super) use self::state::State;
use super::Retry;
use super::memory::{Lines, WORDS_PER_LINE, Word};
use super::time::{MAX_LEVELS, Period};

/// The word that holds a key's state, as of one load. The period was confirmed after that.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    word: &'a Word,
    seen: State,
    /// The key's state, which may have expired.
    pub(super) state: State,
    /// The table is full, and other keys use this word too.
    pub(super) shared: bool,
}

impl<'a> Cell<'a> {
    #[inline(always)]
    fn own(slot: Slot<'a>) -> Self {
        Self { word: slot.word, seen: slot.state, state: slot.state, shared: false }
    }

    /// Fails if the word has changed. Claim it again then, as it may have moved.
    #[inline(always)]
    pub(super) fn write(self, state: State) -> Result<(), Retry> {
        self.swap_for(state).make()
    }

    #[inline(always)]
    pub(super) fn swap_for(self, state: State) -> Swap<'a> {
        Swap { word: self.word, seen: self.seen, state }
    }
}

/// A write to a cell that is yet to be made.
#[derive(Clone, Copy)]
pub(super) struct Swap<'a> {
    word: &'a Word,
    seen: State,
    pub(super) state: State,
}

impl Swap<'_> {
    #[inline(always)]
    pub(super) fn make(self) -> Result<(), Retry> {
        self.word.compare_and_swap(self.seen.0, self.state.0)
    }
}

pub(super) struct Table {
    lines: Lines,
    levels: [Level; MAX_LEVELS],
    last_level: usize,
    /// The indexes of the words that keys share when the last level is full.
    overflow: Range<usize>,
    /// For how many epochs after the current one a word can last.
    span: u64,
    /// The lines before this one are resident. It is past the top level while the table grows.
    touched: CachePadded<Word>,
}

impl Table {
    pub(super) fn new(shape: &Shape, span: u64) -> Option<Self> {
        let levels = shape.lay_out();
        let first_counter = levels.last()?.lines().end.checked_mul(WORDS_PER_LINE)?;
        let overflow = first_counter..first_counter.checked_add(shape.overflow_counters)?;
        let lines = overflow.end.div_ceil(WORDS_PER_LINE);
        let table = Self {
            lines: Lines::could_be_filled(lines).then(|| Lines::zeroed(lines))??,
            levels: core::array::from_fn(|level| levels.get(level).copied().unwrap_or_default()),
            last_level: levels.len() - 1,
            overflow,
            span,
            touched: CachePadded::default(),
        };
        table.touch(table.levels[0].lines());
        Some(table)
    }

    /// No two tables that are alive have the same address.
    #[inline]
    pub(super) fn address(&self) -> usize {
        self.lines.as_ptr().addr()
    }

    /// Where to look for a key first. Starts loading that, so call it before reading the clock.
    #[inline(always)]
    pub(super) fn home(&self, hash: u64, period: Period<'_>) -> Bucket<'_> {
        let bucket = self.bucket(self.levels[period.top()].home(hash));
        bucket.prefetch();
        bucket
    }

    /// The key's cell, if it has a count in one of its first two buckets.
    #[inline(always)]
    pub(super) fn nearby(&self, hash: u64, period: Period<'_>) -> Option<Cell<'_>> {
        let home = self.levels[period.top()].home(hash);
        if let Some(cell) = self.bucket(home).cell(hash, period) {
            return Some(cell);
        }
        // An expired word there may not be where the key belongs now.
        self.bucket(home + 1)
            .cell(hash, period)
            .filter(|cell| cell.state.lasts_through(period.epoch()))
    }

    /// Starts loading the key's first two buckets. The second pays only if there is time to spare.
    #[inline(always)]
    pub(super) fn prefetch(&self, hash: u64, period: Period<'_>) {
        self.home(hash, period);
        self.bucket(self.levels[period.top()].home(hash) + 1).prefetch();
    }

    #[inline(always)]
    fn bucket(&self, line: usize) -> Bucket<'_> {
        Bucket(&self.lines[line])
    }

    #[inline(always)]
    fn word(&self, index: usize) -> &Word {
        &self.lines.as_flattened()[index]
    }

    fn slots(&self, lines: Range<usize>) -> impl Iterator<Item = Slot<'_>> {
        self.lines[lines].iter().flat_map(|line| (0..SLOTS).map(|index| Bucket(line).slot(index)))
    }

    /// The states of the keys that have a slot.
    pub(super) fn own_states(&self, period: Period<'_>) -> impl Iterator<Item = State> {
        let levels = &self.levels[period.outgrown().start..=period.top()];
        let states =
            levels.iter().flat_map(|level| self.slots(level.buckets())).map(|slot| slot.state);
        states.filter(move |state| state.is_live() && state.lasts_through(period.epoch()))
    }

    /// The states of the overflow counters that are in use.
    pub(super) fn shared_states(&self, period: Period<'_>) -> impl Iterator<Item = State> {
        let states = self.overflow_words(period).iter().map(|word| State(word.load()));
        states.filter(move |state| state.is_live() && state.lasts_through(period.epoch()))
    }

    /// None until the table has its full size, so that a scan leaves those pages alone.
    #[inline]
    fn overflow_words(&self, period: Period<'_>) -> &[Word] {
        let is_reachable = period.top() == self.last_level;
        if is_reachable { &self.lines.as_flattened()[self.overflow.clone()] } else { &[] }
    }
}
