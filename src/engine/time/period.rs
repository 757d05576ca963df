//! The one word that says which window is current and which levels of the table are in use.
//!
//! A rollover and a growth step are each one swap of it. So a thread that finds it unchanged knows
//! that neither has happened since it began.

use core::ops::Range;

use super::Epoch;
use crate::engine::Retry;
use crate::engine::memory::Word;

pub(crate) const MAX_LEVELS: usize = 16;

const TOP_SHIFT: u32 = 4;
const END_SHIFT: u32 = 8;
const LINGER_SHIFT: u32 = 48;

/// That word as one thread saw it: `| epoch: 14 | linger: 2 | end: 40 | top: 4 | base: 4 |`.
///
/// New slots are taken in level `top`. The levels from `base` up to it have been outgrown, and
/// still hold counts in this epoch and for `linger` more.
#[derive(Clone, Copy)]
pub(crate) struct Period<'a> {
    word: &'a Word,
    seen: u64,
}

impl<'a> Period<'a> {
    #[inline(always)]
    pub(crate) fn load(word: &'a Word) -> Self {
        Self { word, seen: word.load() }
    }

    #[inline(always)]
    pub(super) fn from_bits(word: &'a Word, seen: u64) -> Self {
        Self { word, seen }
    }

    #[inline(always)]
    pub(super) fn bits(self) -> u64 {
        self.seen
    }

    #[inline(always)]
    pub(crate) fn epoch(self) -> Epoch {
        Epoch::of(self.seen)
    }

    /// The window's end, in the timeline's steps since 1970.
    #[inline(always)]
    pub(super) fn end(self) -> u64 {
        self.seen << (u64::BITS - LINGER_SHIFT) >> (u64::BITS - LINGER_SHIFT + END_SHIFT)
    }

    #[inline(always)]
    pub(crate) fn top(self) -> usize {
        (self.seen >> TOP_SHIFT) as usize % MAX_LEVELS
    }

    #[inline(always)]
    pub(crate) fn outgrown(self) -> Range<usize> {
        self.seen as usize % MAX_LEVELS..self.top()
    }

    fn linger(self) -> u64 {
        self.seen >> LINGER_SHIFT & 3
    }

    fn replace(
        self,
        epoch: Epoch,
        end: u64,
        levels: Range<usize>,
        linger: u64,
    ) -> Result<Self, Retry> {
        let levels = (levels.end as u64) << TOP_SHIFT | levels.start as u64;
        let seen = epoch.stamp(linger << LINGER_SHIFT | end << END_SHIFT | levels);
        self.word.compare_and_swap(self.seen, seen).map(|()| Self { seen, ..self })
    }

    /// Starts the window that ends at `end`, so many `epochs` on.
    pub(super) fn roll_over(self, end: u64, epochs: u64) -> Result<Self, Retry> {
        match self.linger().checked_sub(epochs) {
            Some(linger) => self.replace(self.epoch().plus(epochs), end, self.outgrown(), linger),
            None => self.replace(self.epoch().plus(epochs), end, self.top()..self.top(), 0),
        }
    }

    /// Moves up a level, keeping the present one for `span` more epochs. The period is then stale.
    pub(crate) fn grow(self, span: u64) -> Retry {
        let levels = self.outgrown().start..self.top() + 1;
        let _else_another_thread_changed_it = self.replace(self.epoch(), self.end(), levels, span);
        Retry
    }

    /// Succeeds if the outgrown levels will be kept for `span` more epochs, and else sees to it.
    pub(crate) fn keep_outgrown(self, span: u64) -> Result<(), Retry> {
        if self.linger() >= span {
            return Ok(());
        }
        self.replace(self.epoch(), self.end(), self.outgrown(), span).and(Err(Retry))
    }

    /// Succeeds only if no later period wrote anything that was loaded before this call.
    #[inline(always)]
    pub(crate) fn confirm(self) -> Result<(), Retry> {
        if self.word.load() == self.seen { Ok(()) } else { Err(Retry) }
    }

    /// Loads a stamped word, and gives the rest of it too, or zero if it is from another epoch.
    #[inline(always)]
    pub(crate) fn read(self, word: &Word) -> Result<(u64, u64), Retry> {
        let seen = word.load();
        if Epoch::of(seen) == self.epoch() {
            return Ok((seen, seen & Epoch::REST));
        }
        // Epochs wrap, so only the period can tell an older one from a newer one.
        self.confirm().map(|()| (seen, 0))
    }

    /// Applies `change` to a word that a later period may reuse, and returns what it held.
    #[inline(always)]
    pub(crate) fn update(self, word: &Word, change: impl Fn(u64) -> u64) -> Result<u64, Retry> {
        loop {
            let seen = word.load();
            let new = change(seen);
            self.confirm()?;
            if new == seen || word.compare_and_swap(seen, new).is_ok() {
                return Ok(seen);
            }
        }
    }

    /// Keeps a stamped word from looking current when the epochs wrap.
    pub(crate) fn scrub(self, word: &Word) -> Result<(), Retry> {
        self.update(word, |seen| self.epoch().scrubbed(seen)).map(drop)
    }
}
