//! A piece of a log: a head, and then a ring of entries.
//!
//! | Word | Layout |
//! |---|---|
//! | Head | version 12, marks 4, first entry 8, length 8, total 32 |
//! | Entry | version 3, pinned 1, time 28, units before it 32 |
//!
//! Units are running totals, which wrap. So the units in any span are one subtraction, and entries
//! are sorted by both of their fields. Every change of them raises an entry's version. A head's
//! rises only for a new time, so that it takes seconds to wrap however busy its key is.

use super::frame::{Frame, TIME_BITS, Time};
use crate::engine::memory::{WORDS_PER_LINE, Word, prefetch};

pub(super) const MAX_CAPACITY: usize = 255;

const VERSION_SHIFT: u32 = Entry::PINNED.ilog2() + 1;

/// The word that commits an admission.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Head(pub(super) u64);

impl Head {
    const LEN_SHIFT: u32 = 32;
    const FIRST_SHIFT: u32 = 40;
    /// The log goes on elsewhere, so that this segment's head never changes again.
    pub(super) const SEALED: u64 = 1 << 48;
    /// Older segments may still count. The words before the head list them.
    pub(super) const CHAINED: u64 = 1 << 49;
    /// A refund has begun to lower entries, so that any of them may be empty or about to change.
    pub(super) const LOWERED: u64 = 1 << 50;
    /// The log is so long that times are rounded up, to make them merge.
    pub(super) const ROUNDS: u64 = 1 << 51;
    const VERSION_ONE: u64 = 1 << 52;

    #[inline(always)]
    pub(super) const fn new(len: usize, total: u32, marks: u64) -> Self {
        Self(marks | (len as u64) << Self::LEN_SHIFT | total as u64)
    }

    #[inline(always)]
    pub(super) const fn total(self) -> u32 {
        self.0 as u32
    }

    /// At least one.
    #[inline(always)]
    pub(super) const fn len(self) -> usize {
        (self.0 >> Self::LEN_SHIFT) as u8 as usize
    }

    #[inline(always)]
    const fn first(self) -> usize {
        (self.0 >> Self::FIRST_SHIFT) as u8 as usize
    }

    /// Whether it has any of these marks.
    #[inline(always)]
    pub(super) const fn is(self, marks: u64) -> bool {
        self.0 & marks != 0
    }

    #[inline(always)]
    pub(super) const fn marked(self, mark: u64) -> Self {
        Self(self.0 | mark)
    }

    /// With more entries and another total.
    #[inline(always)]
    pub(super) const fn plus(self, entries: usize, total: u32) -> Self {
        let rest = self.0.wrapping_add(entries as u64 * (Self::VERSION_ONE | 1 << Self::LEN_SHIFT));
        Self(rest >> u32::BITS << u32::BITS | total as u64)
    }

    /// The next version, before an entry is given a new time.
    #[inline(always)]
    pub(super) const fn revised(self) -> Self {
        Self(self.0.wrapping_add(Self::VERSION_ONE))
    }
}

/// When some units were admitted, and the running total before them.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) time: Time,
    pub(super) before: u32,
}

impl Entry {
    /// In an entry's word: all earlier entries have expired. Setting this fails the swap of a refund
    /// that stalled before they did.
    pub(super) const PINNED: u64 = 1 << (32 + TIME_BITS);

    #[inline(always)]
    pub(super) fn from_word(word: u64, frame: Frame) -> Self {
        Self { time: frame.load(word >> 32), before: word as u32 }
    }

    /// The word to swap in for `seen`.
    #[inline(always)]
    pub(super) fn replacing(self, seen: u64, frame: Frame) -> u64 {
        ((seen >> VERSION_SHIFT) + 1) << VERSION_SHIFT
            | frame.store(self.time) << 32
            | u64::from(self.before)
    }
}

/// A segment, as of one load of its head.
///
/// A thread that stalls can find the words reused. It then reads noise, which must neither panic
/// nor be acted on before the head and the period are confirmed.
#[derive(Clone, Copy)]
pub(super) struct Segment<'a> {
    pub(super) head_word: &'a Word,
    pub(super) head: Head,
    ring: &'a [Word],
}

impl<'a> Segment<'a> {
    #[inline(always)]
    pub(super) fn load(words: &'a [Word]) -> Option<Self> {
        let (head_word, ring) = words.split_first()?;
        Some(Self { head_word, head: Head(head_word.load()), ring })
    }

    #[inline(always)]
    pub(super) fn capacity(self) -> usize {
        self.ring.len()
    }

    #[inline(always)]
    pub(super) fn is_unchanged(self) -> bool {
        self.head_word.load() == self.head.0
    }

    #[inline(always)]
    fn position(self, index: usize) -> usize {
        let unwrapped = self.head.first().wrapping_add(index);
        unwrapped.min(unwrapped.wrapping_sub(self.capacity()))
    }

    /// `index` counts from the oldest entry.
    #[inline(always)]
    pub(super) fn entry_word(self, index: usize) -> &'a Word {
        self.ring.get(self.position(index)).unwrap_or(self.head_word)
    }

    #[inline(always)]
    pub(super) fn entry(self, index: usize, frame: Frame) -> Entry {
        Entry::from_word(self.entry_word(index).load(), frame)
    }

    /// The head without its oldest `entries` entries, and so without any older segment.
    #[inline(always)]
    pub(super) fn without(self, entries: usize) -> Head {
        let kept = self.head.0 & !(Head::CHAINED | 0xff << Head::FIRST_SHIFT);
        let first = (self.position(entries) as u64) << Head::FIRST_SHIFT;
        Head(kept.wrapping_sub((entries as u64) << Head::LEN_SHIFT) | first)
    }

    /// Starts fetching the lines after the head's, so that their misses overlap its own.
    #[inline(always)]
    pub(super) fn prefetch(self) {
        // Of a longer ring, most lines would not be needed.
        if self.capacity() < 8 * WORDS_PER_LINE {
            let mut end = self.capacity();
            while let Some(word) = self.ring.get(end.wrapping_sub(1)) {
                prefetch(word);
                end = end.saturating_sub(WORDS_PER_LINE);
            }
        }
    }
}

/// How many of the indexes below `len` pass a test that holds for the lowest ones. It is quickest
/// if few do.
#[inline(always)]
pub(super) fn partition(len: usize, test: impl Fn(usize) -> bool) -> usize {
    const FEW: usize = 4;
    let mut passed = 0;
    while passed < len && test(passed) {
        passed += 1;
        if passed == FEW {
            let (mut last, mut unknown) = (FEW - 1, len - (FEW - 1));
            while unknown > 1 {
                let half = unknown / 2;
                last += half * usize::from(test(last + half));
                unknown -= half;
            }
            return last + 1;
        }
    }
    passed
}
