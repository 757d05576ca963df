//! A log in the arena. One swap of its newest segment's head commits an admission.

use super::chain::{Chain, noted_oldest};
use super::frame::{Now, Time};
use super::history::{Admission, Count, History, Reader};
use super::link::Link;
use super::segment::{Entry, Head, Segment, partition};
use super::short::Short;
use super::{growth, refund};
use crate::engine::Retry;
use crate::engine::kind::Refund;
use crate::engine::table::Cell;

/// A key's log, as of one load of its word and then of its newest head.
#[derive(Clone, Copy)]
pub(super) struct Log<'a> {
    pub(super) link: Link,
    pub(super) tip: Segment<'a>,
    /// Whether that segment is of the current window. If not, its memory is about to be reused.
    pub(super) is_current: bool,
}

impl<'a> Log<'a> {
    #[inline(always)]
    pub(super) fn load(reader: Reader<'a>, link: Link, is_current: bool) -> Result<Self, Retry> {
        let tip = reader.segment(link).ok_or(Retry)?;
        tip.prefetch();
        Ok(Self { link, tip, is_current })
    }

    #[inline(always)]
    pub(super) fn chain(self, reader: Reader<'a>) -> Chain<'a> {
        Chain::new(reader, self.link, self.tip)
    }

    /// Logs the units in the newest segment and returns their time, unless it can take no more.
    #[inline(always)]
    pub(super) fn append(
        self,
        reader: Reader<'_>,
        count: Count,
        units: u32,
    ) -> Result<Option<Time>, Retry> {
        let Reader { frame, window, .. } = reader;
        if !self.is_current || self.tip.head.is(Head::SEALED) {
            return Ok(None);
        }
        let tip = self.tip;
        let (len, total) = (tip.head.len(), tip.head.total());
        let last = tip.entry(len.wrapping_sub(1), frame);
        let time =
            if tip.head.is(Head::ROUNDS) { frame.rounded(count.now.time) } else { count.now.time };
        // The last entry stays even if it has expired, so that no segment is ever empty.
        let kept =
            count.expired.map_or(tip.head, |expired| tip.without(expired.min(len.wrapping_sub(1))));
        let commit = |seen: Head, kept: Head, added| {
            tip.head_word.compare_and_swap(seen.0, kept.plus(added, total.wrapping_add(units)).0)
        };
        if time <= last.time {
            window.period().confirm()?;
            return commit(tip.head, kept, 0).map(|()| Some(last.time));
        }
        // An entry that a refund has emptied is used again.
        let added = usize::from(last.before != total);
        let is_full = len + added > tip.capacity();
        if is_full && kept.len() == len {
            return Ok(None);
        }
        // Threads that saw this head in one millisecond write the same entry, so any of them may
        // commit it. A thread writes only if its time is still the latest, so the time never falls.
        let word = tip.entry_word(len.wrapping_sub(1).wrapping_add(added));
        let seen = word.load();
        let found = Entry::from_word(seen, frame);
        // A refund may have lowered the empty entry since, and reusing it would undo that.
        let was_lowered = added == 0 && found.before != total;
        if was_lowered || window.latest()? != count.now.millis {
            return Err(Retry);
        }
        reader.confirm(tip)?;
        // The head changes first if this word is an expired entry's, or if another thread could yet
        // commit units to it at an earlier time. A committed unit must never be dated anew.
        let (mut head, mut kept) = (tip.head, kept);
        if is_full || found.before == total && found.time != time {
            kept = kept.revised();
            tip.head_word.compare_and_swap(head.0, kept.0)?;
            head = kept;
        }
        word.compare_and_swap(seen, Entry { time, before: total }.replacing(seen, frame))?;
        commit(head, kept, added).map(|()| Some(time))
    }
}

impl History for Log<'_> {
    #[inline(always)]
    fn count_quickly(self, reader: Reader<'_>, now: Now) -> Option<Count> {
        let (tip, frame, cutoff) = (self.tip, reader.frame, now.cutoff);
        let from = |oldest: Entry, expired| Count {
            now,
            units: tip.head.total().wrapping_sub(oldest.before),
            oldest: oldest.time,
            expired,
        };
        if tip.head.is(Head::CHAINED | Head::LOWERED) {
            let noted = noted_oldest(reader, self.link).filter(|oldest| oldest.time > cutoff)?;
            return (!tip.head.is(Head::LOWERED)).then(|| from(noted, None));
        }
        let first = tip.entry(0, frame);
        if first.time > cutoff {
            return Some(from(first, Some(0)));
        }
        let expired = 1 + partition(tip.head.len().saturating_sub(1), |index| {
            tip.entry(index + 1, frame).time <= cutoff
        });
        let count = from(tip.entry(expired, frame), Some(expired));
        Some(if expired < tip.head.len() { count } else { Count { units: 0, ..count } })
    }

    #[inline(always)]
    fn count(self, reader: Reader<'_>, now: Now) -> Result<Count, Retry> {
        match self.count_quickly(reader, now) {
            Some(count) => Ok(count),
            None => self.chain(reader).count(now),
        }
    }

    #[inline(always)]
    fn time_of(self, reader: Reader<'_>, count: Count, older: u32) -> Time {
        self.chain(reader).time_of(count, older)
    }

    #[inline(always)]
    fn confirm(self, reader: Reader<'_>) -> Result<(), Retry> {
        reader.confirm(self.tip)
    }

    #[inline(always)]
    fn add(self, admission: Admission<'_>) -> Result<Option<Time>, Retry> {
        self.append(admission.reader, admission.count, admission.units)
    }

    #[inline(always)]
    fn grow(self, admission: Admission<'_>) -> Result<Option<Time>, Retry> {
        let Count { now, units, oldest, expired } = admission.count;
        // A racing refund can make an earlier, empty entry look like the one with the unit.
        let is_in_last_entry = expired == Some(self.tip.head.len().wrapping_sub(1));
        let is_short = units == 0 || units == 1 && is_in_last_entry;
        let short = Short { earlier: None, time: oldest, units };
        match is_short.then(|| short.plus(now.time, admission)).flatten() {
            Some(link) => self.replace(admission, link, false).map(|()| Some(now.time)),
            None => growth::extend(self, admission),
        }
    }

    #[inline(always)]
    fn replace(self, admission: Admission<'_>, link: Link, is_lump: bool) -> Result<(), Retry> {
        let Segment { head_word, head, .. } = self.tip;
        admission.reader.window.period().confirm()?;
        // This fails if the log has changed, and fails any admission that is still on its way to it.
        if !head.is(Head::SEALED) {
            head_word.compare_and_swap(head.0, head.marked(Head::SEALED).0)?;
        }
        admission.publish(link, is_lump)
    }

    fn take_back(
        self,
        reader: Reader<'_>,
        cell: Cell<'_>,
        time: Time,
        refund: &mut Refund,
    ) -> Result<bool, Retry> {
        refund::take_back(self, reader, cell, time, refund)
    }
}
