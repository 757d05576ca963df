//! One key's admissions in one window: a head, a link to the window before, and a log of times.

use super::head::Head;
use crate::atomic::Word;
use crate::lines::{Line, Lines, WORDS_PER_LINE};

const HEAD: usize = 0;
const PREVIOUS: usize = 1;
const LOG: usize = 2;

/// A log word is `| version: 16 | stamp: 16 | stamp: 16 | stamp: 16 |`. Every write raises the
/// version, so a swap that was prepared before another write fails.
const STAMPS_PER_WORD: usize = 3;
const STAMP_BITS: usize = 16;
const VERSION_ONE: u64 = 1 << (STAMPS_PER_WORD * STAMP_BITS);
const EVERY_STAMP: u64 = 0x1_0001_0001;

/// The lines of a record with `entries` entries. The newest never leaves the head.
pub(super) const fn lines_for(entries: u32) -> usize {
    (LOG + (entries as usize - 1).div_ceil(STAMPS_PER_WORD)).div_ceil(WORDS_PER_LINE)
}

/// One line in each plane. The first lines lie together, so quiet keys touch only those pages.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    first: &'a Line,
    planes: &'a [Lines],
    index: usize,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(super) fn new(planes: &'a [Lines], index: usize) -> Self {
        Self { first: &planes[0][index], planes, index }
    }

    #[inline(always)]
    fn word(self, word: usize) -> &'a Word {
        let plane = word / WORDS_PER_LINE;
        &self.planes[plane][self.index].0[word % WORDS_PER_LINE]
    }

    #[inline(always)]
    pub(super) fn head_word(self) -> &'a Word {
        &self.first.0[HEAD]
    }

    /// Stamped: the link to the key's record in the window before.
    #[inline(always)]
    pub(super) fn previous_word(self) -> &'a Word {
        &self.first.0[PREVIOUS]
    }

    #[inline(always)]
    pub(super) fn head(self) -> Head {
        Head(self.head_word().load())
    }

    #[inline(always)]
    pub(super) fn logged_stamp(self, entry: usize) -> u16 {
        let word = self.word(LOG + entry / STAMPS_PER_WORD).load();
        (word >> (entry % STAMPS_PER_WORD * STAMP_BITS)) as u16
    }

    /// Adds `cost` units at `stamp`. Fails if the head is no longer `head`.
    #[inline(always)]
    #[must_use]
    pub(super) fn admit(self, head: Head, cost: u32, stamp: u16, units_per_entry: u32) -> bool {
        let mut logged = head.logged();
        if stamp != head.last() {
            // The head is about to forget its time, so the entries that it completed go to the log.
            logged = (head.count() / units_per_entry) as usize;
            if !self.log_up_to(head, logged) {
                return false;
            }
        }
        self.head_word().swap_from(head.0, head.admitting(cost, stamp, logged).0)
    }

    /// Any thread may do this for any other: all write the same stamps, where nobody reads yet.
    #[inline]
    fn log_up_to(self, head: Head, end: usize) -> bool {
        let mut entry = head.logged();
        while entry < end {
            let word = self.word(LOG + entry / STAMPS_PER_WORD);
            let seen = word.load();
            if self.head() != head {
                return false;
            }
            let place = entry % STAMPS_PER_WORD;
            let unwritten = VERSION_ONE - (1 << (place * STAMP_BITS));
            let filled = seen & !unwritten | (u64::from(head.last()) * EVERY_STAMP) & unwritten;
            if word.swap_from(seen, filled.wrapping_add(VERSION_ONE)) {
                entry += STAMPS_PER_WORD - place;
            }
        }
        true
    }
}
