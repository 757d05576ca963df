//! Giving a log a new segment, when its newest is full or is of the previous window.
//!
//! A log that fits in one segment is copied once in a window, so that a check reads nothing else.
//! A longer one stays where it is and is chained to the new segment, so that no call takes long.

use super::chain::{Position, TRAILER_WORDS};
use super::frame::{EXACT_ENTRIES, Frame, Time};
use super::history::{Admission, History, Reader};
use super::link::Link;
use super::log::Log;
use super::segment::{Entry, Head, MAX_CAPACITY};
use crate::engine::Retry;
use crate::engine::memory::Word;

/// Most keys send three requests in a window or fewer, and that is all that a first segment holds.
pub(super) const FIRST_CAPACITY: usize = 3;

/// Room for three requests in each of two windows, nearly however they fall.
pub(super) const SMALL_CAPACITY: usize = 5;

/// The most admissions for which the arena has room, for each key.
pub(super) const PROVIDED_ENTRIES: usize = 128;

/// So many segments hold more than [`EXACT_ENTRIES`], as at most 20 of a log's are not full-sized.
const EXACT_SEGMENTS: usize = EXACT_ENTRIES / MAX_CAPACITY + 24;

/// The most words that a key with so many admissions in a window can take for them.
pub(super) fn most_words(admissions: usize) -> usize {
    let segments = admissions.min(3 * EXACT_ENTRIES) / MAX_CAPACITY + 4;
    segments * (1 + MAX_CAPACITY + TRAILER_WORDS + segments)
}

/// What a new segment starts with, other than its entries.
pub(super) struct Opening<'a> {
    pub(super) capacity: usize,
    /// The running total before the admission.
    pub(super) total: u32,
    /// Links to the segments that it is chained to, other than the newest of them.
    pub(super) older: &'a [Word],
    /// The stamped link to that one, and the time of its last entry.
    pub(super) newest_older: Option<(u64, Time)>,
    pub(super) rounds: bool,
}

/// Logs the admission in a new segment and returns its time, unless the arena is used up.
#[inline(always)]
pub(super) fn extend(log: Log<'_>, admission: Admission<'_>) -> Result<Option<Time>, Retry> {
    let Admission { reader: reader @ Reader { frame, window, .. }, count, limit, .. } = admission;
    let (chain, total) = (log.chain(reader), log.tip.head.total());
    let newest = chain.older.len();
    let first = match count.expired {
        _ if count.units == 0 => None,
        Some(index) => Some(Position { number: newest, segment: log.tip, index }),
        None => chain.after(count.now.cutoff),
    };
    let (mut entries, mut is_lowered) = (0, false);
    if let Some(first) = first {
        // Any log of two full segments or more is treated alike, so counting stops there.
        for number in (first.number..newest + 1).rev() {
            let head = chain.segment(number).head;
            entries +=
                head.len().saturating_sub(if number == first.number { first.index } else { 0 });
            is_lowered |= head.is(Head::LOWERED);
            if entries >= 2 * MAX_CAPACITY {
                break;
            }
        }
    }
    let sized = |wanted: usize| wanted.clamp(SMALL_CAPACITY, MAX_CAPACITY) | 1;
    // A log that filled its ring gets three times the room, unless it is small and its oldest entry
    // is of the previous window, and so expires soon.
    let is_rising = log.is_current && (entries > SMALL_CAPACITY || frame.is_current(count.oldest));
    let wanted = if is_rising {
        3 * entries.max(SMALL_CAPACITY)
    } else {
        entries + entries / 2 + usize::from(!log.is_current)
    };
    let limit = limit as usize;
    // Copying at each step of growth would waste memory. Nor is a lowered log copied: a refund that
    // is under way would go on lowering the originals.
    let is_too_long = entries > if log.is_current { SMALL_CAPACITY } else { MAX_CAPACITY - 1 };
    let Some(first) = first.filter(|_| is_too_long || is_lowered) else {
        let capacity = sized(wanted.min(limit).max(entries + 1));
        let opening = Opening { capacity, total, older: &[], newest_older: None, rounds: false };
        return open(
            log,
            admission,
            opening,
            #[inline(always)]
            |ring| {
                let mut from = first;
                while let Some(at @ Position { segment, index, .. }) = from {
                    for index in index..segment.head.len() {
                        ring.push(segment.entry(index, frame));
                    }
                    from = chain.settled(Position { index: segment.head.len(), ..at });
                }
            },
        );
    };
    // A log stays within its share of the arena until it is longer than that provides for.
    let limit = if entries < PROVIDED_ENTRIES { limit.min(PROVIDED_ENTRIES) } else { limit };
    // A new window can bring a whole limit of entries. Within a window, it takes refunds or expiry to
    // bring more than what is left of the limit.
    let room = if log.is_current { limit.saturating_sub(entries).max(entries / 2) } else { limit };
    let stamp = window.epoch().plus(log.is_current.into());
    let last = log.tip.entry(log.tip.head.len().wrapping_sub(1), frame);
    let opening = Opening {
        capacity: sized(wanted.min(room)),
        total,
        older: &chain.older[first.number..],
        newest_older: Some((stamp.stamp(log.link.0), last.time)),
        rounds: newest - first.number >= EXACT_SEGMENTS,
    };
    open(log, admission, opening, |_| {})
}

/// Fills in a segment with what `copy` gives it and the admission, and puts it in place of `history`.
#[inline(always)]
pub(super) fn open(
    history: impl History,
    admission: Admission<'_>,
    opening: Opening<'_>,
    copy: impl FnOnce(&mut Filling<'_>),
) -> Result<Option<Time>, Retry> {
    let Admission { reader: Reader { arena, frame, window }, count, units, .. } = admission;
    let Opening { capacity, total, older, newest_older, rounds } = opening;
    let listed = if newest_older.is_some() { older.len() + 1 + TRAILER_WORDS } else { 0 };
    let before_head = listed.next_multiple_of(2);
    let Some(room) = arena.reserve(before_head + 1 + capacity, window.period())? else {
        return Ok(None);
    };
    let index = room.index + before_head;
    let (list, segment) = arena.words()[index - listed..][..listed + 1 + capacity].split_at(listed);

    let (mut marks, mut latest) = (if rounds { Head::ROUNDS } else { 0 }, 0);
    if let Some((link, time)) = newest_older {
        let oldest = Entry { time: count.oldest, before: total.wrapping_sub(count.units) };
        let trailer =
            [link, window.epoch().stamp(older.len() as u64 + 1), oldest.replacing(0, frame)];
        let values = older.iter().map(Word::load).chain(trailer);
        list.iter().zip(values).for_each(|(word, value)| word.store(value));
        (marks, latest) = (marks | Head::CHAINED, time);
    }

    let mut ring =
        Filling { words: &segment[1..], frame, len: 0, last: Entry { time: latest, before: 0 } };
    copy(&mut ring);
    let time =
        if rounds { frame.rounded(count.now.time) } else { count.now.time }.max(ring.last.time);
    ring.push(Entry { time, before: total });
    segment[0].store(Head::new(ring.len, total.wrapping_add(units), marks).0);

    history.replace(admission, Link::to_segment(index, 1 + capacity), false)?;
    room.keep();
    Ok(Some(time))
}

/// The ring of a segment that only this thread can reach.
pub(super) struct Filling<'a> {
    words: &'a [Word],
    frame: Frame,
    len: usize,
    last: Entry,
}

impl Filling<'_> {
    #[inline(always)]
    pub(super) fn push(&mut self, entry: Entry) {
        // An entry with the same total after it is empty, and is written over.
        let index = self.len.saturating_sub(usize::from(self.last.before == entry.before));
        // Only noise has more entries than there is room for.
        if let Some(word) = self.words.get(index) {
            word.store(entry.replacing(0, self.frame));
            (self.len, self.last) = (index + 1, entry);
        }
    }
}
