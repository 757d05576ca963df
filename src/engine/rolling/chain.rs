//! Searching a log of any length: its newest segment, and the older ones that still count.
//!
//! These words come before the head of a chained segment, and never change:
//!
//! | Word | Holds |
//! |---|---|
//! | One for each older segment, from the oldest | Its link, stamped as a slot would be |
//! | Last but one | The number of those, stamped |
//! | Last | The oldest entry that counted then, which saves the search until it expires |

use super::frame::{Frame, Now, Time};
use super::history::{Count, Reader};
use super::link::Link;
use super::segment::{Entry, Head, Segment, partition};
use crate::engine::Retry;
use crate::engine::memory::Word;

/// The words before a chained segment's head, other than links.
pub(super) const TRAILER_WORDS: usize = 2;

/// A log never has this many segments, as its times are rounded long before.
const MAX_OLDER: u64 = 1 << 10;

#[derive(Clone, Copy)]
pub(super) struct Chain<'a> {
    reader: Reader<'a>,
    /// Links to the segments before the newest, other than those whose memory has been given up.
    pub(super) older: &'a [Word],
    tip: Segment<'a>,
}

/// Before the entry `index` of segment `number`, or at that segment's end.
#[derive(Clone, Copy)]
pub(super) struct Position<'a> {
    pub(super) number: usize,
    pub(super) segment: Segment<'a>,
    pub(super) index: usize,
}

/// The entry that was the oldest when the chained segment at `link` was opened.
#[inline(always)]
pub(super) fn noted_oldest(reader: Reader<'_>, link: Link) -> Option<Entry> {
    let word = reader.arena.words().get(link.extent().0.wrapping_sub(1))?;
    Some(Entry::from_word(word.load(), reader.frame))
}

impl<'a> Chain<'a> {
    /// `tip` is the segment at `link`.
    #[inline(always)]
    pub(super) fn new(reader: Reader<'a>, link: Link, tip: Segment<'a>) -> Self {
        let listed = || {
            let before = reader.arena.words().get(..link.extent().0)?;
            let (links, [len, _]) = before.split_last_chunk::<TRAILER_WORDS>()?;
            let links = links.get(links.len().checked_sub((len.load() % MAX_OLDER) as usize)?..)?;
            let is_given_up = |at: usize| !reader.window.epoch().is_covered_by(links[at].load());
            links.get(partition(links.len(), is_given_up)..)
        };
        let older = tip.head.is(Head::CHAINED).then(listed).flatten().unwrap_or_default();
        Self { reader, older, tip }
    }

    /// `number` counts from the oldest, and the newest is `older.len()`.
    #[inline(always)]
    pub(super) fn segment(self, number: usize) -> Segment<'a> {
        let link = self.older.get(number).map(|word| Link::from_low_bits(word.load()));
        link.and_then(|link| self.reader.segment(link)).unwrap_or(self.tip)
    }

    /// Where a test that holds for the oldest entries stops holding.
    #[inline(always)]
    pub(super) fn search(self, test: impl Fn(Entry) -> bool) -> Position<'a> {
        let frame = self.reader.frame;
        let number = partition(self.older.len(), |at| test(self.segment(at + 1).entry(0, frame)));
        let segment = self.segment(number);
        let index = partition(segment.head.len(), |index| test(segment.entry(index, frame)));
        Position { number, segment, index }
    }

    /// The same position in the segment that has its entry. `None` at the end of the log.
    #[inline(always)]
    pub(super) fn settled(self, at: Position<'a>) -> Option<Position<'a>> {
        if at.index < at.segment.head.len() {
            return Some(at);
        }
        let number = at.number + 1;
        (number <= self.older.len()).then(|| Position {
            number,
            segment: self.segment(number),
            index: 0,
        })
    }

    #[inline(always)]
    pub(super) fn next(self, at: Position<'a>) -> Option<Position<'a>> {
        self.settled(Position { index: at.index + 1, ..at })
    }

    /// The first entry that is later than `time`.
    #[inline(always)]
    pub(super) fn after(self, time: Time) -> Option<Position<'a>> {
        self.settled(self.search(|entry| entry.time <= time))
    }

    /// The units of an entry and of all that follow it.
    #[inline(always)]
    pub(super) fn units_from(self, entry: Entry) -> u32 {
        self.tip.head.total().wrapping_sub(entry.before)
    }

    #[inline(always)]
    pub(super) fn count(self, now: Now) -> Result<Count, Retry> {
        let (frame, len) = (self.reader.frame, self.tip.head.len());
        let Some(first) = self.after(now.cutoff) else {
            return Ok(Count { now, units: 0, oldest: 0, expired: Some(len) });
        };
        let entry = self.pin(first)?;
        let expired = (first.number == self.older.len()).then_some(first.index);
        let count = Count { now, units: self.units_from(entry), oldest: entry.time, expired };
        // Refunds may have left the oldest entry empty, or in a race with less than nothing.
        let is_empty =
            |next: Position<'_>| next.entry(frame).before.wrapping_sub(entry.before) as i32 <= 0;
        let is_empty = self.next(first).is_some_and(is_empty);
        Ok(if is_empty { Count { oldest: self.time_of(count, 0), ..count } } else { count })
    }

    /// Reads the oldest entry that counts, so that no refund can move expired units into it later.
    /// They would come on top of what is admitted in their place, and could make the count wrap.
    #[inline(always)]
    fn pin(self, oldest: Position<'a>) -> Result<Entry, Retry> {
        let seen = oldest.word().load();
        if seen & Entry::PINNED == 0 {
            self.reader.confirm(self.tip)?;
            oldest.word().compare_and_swap(seen, seen | Entry::PINNED)?;
        }
        Ok(Entry::from_word(seen, self.reader.frame))
    }

    /// The time of the unit that has `older` units before it, among those that count.
    #[inline(always)]
    pub(super) fn time_of(self, count: Count, older: u32) -> Time {
        let newer = count.units.saturating_sub(older);
        let at = self.search(|entry| entry.time < count.oldest || self.units_from(entry) >= newer);
        at.segment.entry(at.index.saturating_sub(1), self.reader.frame).time.max(count.oldest)
    }
}

impl<'a> Position<'a> {
    pub(super) fn word(self) -> &'a Word {
        self.segment.entry_word(self.index)
    }

    #[inline(always)]
    pub(super) fn entry(self, frame: Frame) -> Entry {
        self.segment.entry(self.index, frame)
    }
}
