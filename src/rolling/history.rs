//! Reading one window's admissions: how many have expired, and when one was admitted.

use super::head::Head;
use super::record::{LogWord, Record};
use super::scale::Grain;

/// A head as of one load, and where its log lies.
#[derive(Clone, Copy)]
pub(super) struct History<'a> {
    pub(super) record: Record<'a>,
    pub(super) head: Head,
    pub(super) first_word: usize,
}

impl History<'_> {
    #[inline(always)]
    fn entry(self, entry: usize) -> u16 {
        let word = self.record.log_word(self.first_word + entry / LogWord::STAMPS);
        word.stamp(entry % LogWord::STAMPS)
    }

    /// The first entry with a stamp above `expired`, which that of entry `known` is not.
    #[inline(always)]
    fn first_above(self, expired: u16, known: usize) -> usize {
        let logged = self.head.logged();
        let mut entry = known / LogWord::STAMPS * LogWord::STAMPS;
        let mut index = self.first_word + known / LogWord::STAMPS;
        loop {
            let word = self.record.log_word(index);
            if entry + LogWord::STAMPS >= logged || word.stamp(LogWord::STAMPS - 1) > expired {
                let is_expired = |place| {
                    let at = entry + place;
                    usize::from((at <= known) | (at < logged) & (word.stamp(place) <= expired))
                };
                return entry + (0..LogWord::STAMPS).map(is_expired).sum::<usize>();
            }
            (entry, index) = (entry + LogWord::STAMPS, index + 1);
        }
    }

    /// The stamp of the unit that has `older` units before it.
    #[inline(always)]
    pub(super) fn stamp_after(self, older: u32, grain: Grain) -> u16 {
        let entry = grain.entries_in(older);
        if entry < self.head.logged() { self.entry(entry) } else { self.head.last() }
    }

    /// The units whose stamps are not above `expired`, given that at most `room` units are above it.
    #[inline(always)]
    pub(super) fn units_up_to(self, expired: u16, room: u32, grain: Grain) -> u32 {
        let (count, logged) = (self.head.count(), self.head.logged());
        if self.head.last() <= expired {
            return count;
        }
        // Entries before this one may have been overwritten.
        let mut entry = grain.entries_in(count.saturating_sub(room)).min(logged);
        if entry < logged && self.entry(entry) <= expired {
            entry = self.first_above(expired, entry);
        }
        // A record that is being reused reads as noise, which must not overflow on its way out.
        grain.units_in(entry).min(count)
    }
}
