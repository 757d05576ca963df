//! One key's admissions: this window's head, a copy of the last window's, and one log for both.
//!
//! This window's entries fill the log from the front. The last window's are copied to the back,
//! where the front reaches them only once they have expired, as the two together keep to the limit.

use super::head::Head;
use super::history::History;
use super::scale::MIN_ENTRIES;
use crate::atomic::Word;
use crate::lines::{WORDS_PER_LINE, prefetch_for_write};
use crate::period::{Period, Stale};

const HEAD: usize = 0;
/// The last window's head. It counts only in the life that it was copied for.
const PREVIOUS: usize = 1;
/// `| Unix milliseconds: 56 | life: 8 |`: in that life of the head, nothing is left until then.
const BARRIER: usize = 2;
const LOG: usize = 3;

/// `| version: 16 | stamp: 16 | stamp: 16 | stamp: 16 |`. Every write raises the version, so a swap
/// that was prepared before another write fails.
#[derive(Clone, Copy)]
pub(super) struct LogWord(u64);

impl LogWord {
    pub(super) const STAMPS: usize = 3;
    const VERSION_ONE: u64 = 1 << 48;

    /// The bits of the stamps from `place` on.
    #[inline(always)]
    const fn from_place(place: usize) -> u64 {
        Self::VERSION_ONE - (1 << (place * u16::BITS as usize))
    }

    #[inline(always)]
    pub(super) const fn stamp(self, place: usize) -> u16 {
        (self.0 >> (place * u16::BITS as usize)) as u16
    }

    #[inline(always)]
    const fn with(self, stamps: u64, bits: u64) -> Self {
        Self((self.0 & !bits | stamps & bits).wrapping_add(Self::VERSION_ONE))
    }
}

/// The lines of a record. Two stamps may go to waste, as a copy starts on a word.
pub(super) const fn lines_for(entries: u32) -> usize {
    (LOG + (entries as usize + 2).div_ceil(LogWord::STAMPS)).div_ceil(WORDS_PER_LINE)
}

#[derive(Clone, Copy)]
pub(super) struct Record<'a>(pub(super) &'a [Word]);

impl<'a> Record<'a> {
    /// Starts fetching the record for an admission, all at once.
    #[inline(always)]
    pub(super) fn prefetch(self) {
        let lines = self.0.iter().step_by(WORDS_PER_LINE);
        lines.take(lines_for(MIN_ENTRIES)).for_each(prefetch_for_write);
    }

    #[inline(always)]
    fn log(self, index: usize) -> &'a Word {
        &self.0[LOG + index]
    }

    #[inline(always)]
    pub(super) fn log_word(self, index: usize) -> LogWord {
        LogWord(self.log(index).load())
    }

    #[inline(always)]
    pub(super) fn head(self) -> Head {
        Head(self.0[HEAD].load())
    }

    /// The admissions of the record's own window.
    #[inline(always)]
    pub(super) fn history(self) -> History<'a> {
        History { record: self, head: self.head(), first_word: 0 }
    }

    /// The admissions of the window before, unless `current` comes from a reset since.
    #[inline(always)]
    pub(super) fn previous(self, current: Head) -> History<'a> {
        let copy = Head(self.0[PREVIOUS].load());
        let head = if copy.life() == current.life() { copy } else { Head::EMPTY };
        History { record: self, head, first_word: self.copy_starts(head) }
    }

    #[inline(always)]
    fn copy_starts(self, head: Head) -> usize {
        self.0.len() - LOG - head.logged().div_ceil(LogWord::STAMPS)
    }

    /// Empties a record that no key has yet, and copies in `previous`.
    pub(super) fn restart(
        self,
        previous: Option<History<'_>>,
        period: Period<'_>,
    ) -> Result<(), Stale> {
        let copied = previous.map_or(Head::EMPTY, |previous| previous.head);
        if let Some(previous) = previous {
            for word in 0..copied.logged().div_ceil(LogWord::STAMPS) {
                let stamps = previous.record.log_word(word).0;
                let copy = |seen| LogWord(seen).with(stamps, LogWord::from_place(0)).0;
                period.update(self.log(self.copy_starts(copied) + word), copy)?;
            }
        }
        let life = self.next_life(self.head());
        period.update(&self.0[BARRIER], |_| 0)?;
        period.update(&self.0[PREVIOUS], |_| copied.in_life(life).0)?;
        period.update(&self.0[HEAD], |seen| Head(seen).emptied(life).0).map(drop)
    }

    /// Forgets both windows, in one swap.
    pub(super) fn reset(self, period: Period<'_>) -> Result<(), Stale> {
        period.update(&self.0[BARRIER], |_| 0)?;
        period
            .update(&self.0[HEAD], |seen| Head(seen).emptied(self.next_life(Head(seen))).0)
            .map(drop)
    }

    /// A life that is neither the head's nor the copy's.
    fn next_life(self, head: Head) -> u8 {
        let next = head.life().wrapping_add(1);
        next.wrapping_add((next == Head(self.0[PREVIOUS].load()).life()).into())
    }

    /// Marks a record that no key has as free for the rest of the window.
    pub(super) fn abandon(self, period: Period<'_>) -> Result<(), Stale> {
        period.update(&self.0[BARRIER], |_| !period.id.0).map(drop)
    }

    /// Takes the record if it was abandoned.
    pub(super) fn adopt(self, period: Period<'_>) -> bool {
        self.0[BARRIER].swap_from(!period.id.0, 0)
    }

    /// The time until which the key is known to have nothing left.
    #[inline(always)]
    pub(super) fn barred_until(self) -> u64 {
        let barrier = self.0[BARRIER].load();
        if barrier as u8 == self.head().life() { barrier >> u8::BITS } else { 0 }
    }

    /// Notes that `head` leaves nothing until `time`, so that further refusals need not read the log.
    #[inline]
    pub(super) fn bar_until(self, head: Head, time: u64, period: Period<'_>) -> Result<(), Stale> {
        let barrier = time << u8::BITS | u64::from(head.life());
        period.update(&self.0[BARRIER], |_| barrier).map(drop)
    }

    /// Makes any admission that is still on its way fail. `period` is the next window.
    pub(super) fn seal(self, period: Period<'_>) -> Result<(), Stale> {
        period.update(&self.0[HEAD], |seen| Head(seen).sealed().0).map(drop)
    }

    /// Adds `cost` units at `stamp`. Fails if the head is no longer `head`.
    #[inline(always)]
    #[must_use]
    pub(super) fn admit(self, head: Head, cost: u32, stamp: u16, complete_entries: usize) -> bool {
        // When the head is about to forget its time, the entries that it completed go to the log.
        let logged = if stamp == head.last() { head.logged() } else { complete_entries };
        self.log_up_to(head, logged)
            && self.0[HEAD].swap_from(head.0, head.admitting(cost, stamp, logged).0)
    }

    /// Any thread may do this for any other: all write the same stamps, where nobody reads.
    #[inline(always)]
    fn log_up_to(self, head: Head, end: usize) -> bool {
        let stamps = u64::from(head.last()) * 0x1_0001_0001;
        let mut entry = head.logged();
        while entry < end {
            let (index, place) = (entry / LogWord::STAMPS, entry % LogWord::STAMPS);
            let len = (end - entry).min(LogWord::STAMPS - place);
            let (word, bits) =
                (self.log(index), LogWord::from_place(place) - LogWord::from_place(place + len));
            let seen = LogWord(word.load());
            if self.head() != head {
                return false;
            }
            if word.swap_from(seen.0, seen.with(stamps, bits).0) {
                entry += len;
            }
        }
        true
    }
}
