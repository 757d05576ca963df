//! The memory for segments. Its two halves take turns, one window each, so nothing is ever freed.
//!
//! A half is handed out in order, so resident memory follows the admissions. Threads draw on it
//! through cursors, each with a chunk of its own, and so share no cache line.
//!
//! A thread holds a cursor while it fills in a segment with plain stores. Nobody waits for it:
//! others use the next cursor, and a later window skips the chunks that it has.

use alloc::boxed::Box;
use core::ops::Range;

use crossbeam_utils::CachePadded;

use super::link;
use crate::engine::Retry;
use crate::engine::memory::{Lines, WORDS_PER_LINE, Word, prefetch_for_write};
use crate::engine::time::{Epoch, Period};

/// In a cursor, `| stamp: 14 | held: 1 | whole chunks after this one: 10 | index of its next word: 39 |`.
const HELD: u64 = 1 << 49;
const INDEX_BITS: u32 = 39;
const INDEX: u64 = (1 << INDEX_BITS) - 1;

/// The sizes of an arena.
#[derive(Clone)]
pub(crate) struct Room {
    /// The chunks in each half.
    pub(crate) chunks: usize,
    /// A power of two.
    pub(crate) chunk_words: usize,
    pub(crate) cursors: usize,
}

pub(super) struct Arena {
    lines: Lines,
    half_words: usize,
    chunk_words: usize,
    cursors: Box<[CachePadded<Word>]>,
    /// Stamped: the words of this window's half that have been handed to cursors.
    taken: CachePadded<Word>,
}

/// Room for one segment. It goes back to its cursor unless it is kept.
pub(super) struct Reservation<'a> {
    cursor: &'a Word,
    /// What the cursor is left with.
    next: u64,
    if_kept: u64,
    pub(super) index: usize,
}

impl Reservation<'_> {
    #[inline(always)]
    pub(super) fn keep(mut self) {
        self.next = self.if_kept;
    }
}

impl Drop for Reservation<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.cursor.store(self.next);
    }
}

impl Arena {
    pub(super) fn new(room: &Room) -> Option<Self> {
        let half_words = room
            .chunks
            .checked_mul(room.chunk_words)
            .filter(|&words| words as u64 <= link::MAX_WORDS / 2)?;
        Some(Self {
            lines: Lines::zeroed(half_words.div_ceil(WORDS_PER_LINE / 2))?,
            half_words,
            chunk_words: room.chunk_words,
            cursors: (0..room.cursors).map(|_| CachePadded::default()).collect(),
            taken: CachePadded::default(),
        })
    }

    #[inline(always)]
    pub(super) fn words(&self) -> &[Word] {
        self.lines.as_flattened()
    }

    /// Room for an even number of `words`. `None` if this window's half is used up.
    #[inline(always)]
    pub(super) fn reserve(
        &self,
        words: usize,
        period: Period<'_>,
    ) -> Result<Option<Reservation<'_>>, Retry> {
        let Some((cursor, seen)) = self.idle_cursor() else { return Ok(None) };
        let mut free = if Epoch::of(seen) == period.epoch() { self.free_words(seen) } else { 0..0 };
        if free.len() < words {
            let Some(chunks) = self.take_chunks(words, period)? else { return Ok(None) };
            free = chunks;
        }
        let index = free.start;
        let cursor_at = |start: usize| {
            let whole_chunks = ((free.end - start) >> self.chunk_words.trailing_zeros()) as u64;
            period.epoch().stamp(whole_chunks << INDEX_BITS | start as u64)
        };
        let (next, if_kept) = (cursor_at(index), cursor_at(index + words));
        if let Some(ahead) = self.words().get(index + words + 2 * WORDS_PER_LINE) {
            // A swap waits for the stores before it, so the next segment's memory is fetched now.
            prefetch_for_write(ahead);
        }
        cursor.compare_and_swap(seen, next | HELD)?;
        let reservation = Reservation { cursor, next, if_kept, index };
        // A later window either sees that the cursor is held, or fails us here.
        period.confirm().map(|()| Some(reservation))
    }

    /// Each thread starts at a cursor that the address of its stack picks.
    #[inline(always)]
    fn idle_cursor(&self) -> Option<(&Word, u64)> {
        let on_stack = 0u8;
        let thread =
            ((&raw const on_stack).addr() as u64 >> 18).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let own = ((thread * (self.cursors.len() as u64 / 2)) >> 32) as usize;
        for index in own..own + self.cursors.len() {
            let cursor = self
                .cursors
                .get(index)
                .unwrap_or_else(|| &self.cursors[index - self.cursors.len()]);
            let seen = cursor.load();
            if seen & HELD == 0 {
                return Some((cursor, seen));
            }
        }
        None
    }

    #[inline(always)]
    fn free_words(&self, cursor: u64) -> Range<usize> {
        let (start, whole_chunks) =
            ((cursor & INDEX) as usize, ((cursor & (HELD - 1)) >> INDEX_BITS) as usize);
        start
            ..start
                + (start.wrapping_neg() & (self.chunk_words - 1))
                + whole_chunks * self.chunk_words
    }

    #[inline(never)]
    fn take_chunks(&self, words: usize, period: Period<'_>) -> Result<Option<Range<usize>>, Retry> {
        let words = words.next_multiple_of(self.chunk_words);
        loop {
            let (seen, taken) = period.read(&self.taken)?;
            if taken as usize + words > self.half_words {
                return Ok(None);
            }
            let start = period.epoch().number() as usize % 2 * self.half_words + taken as usize;
            let is_held_within = |cursor: u64| {
                let held = self.free_words(cursor);
                cursor & HELD != 0 && held.start < start + words && start < held.end
            };
            if self.taken.compare_and_swap(seen, period.epoch().stamp(taken + words as u64)).is_ok()
                && !self.cursors.iter().any(|cursor| is_held_within(cursor.load()))
            {
                return Ok(Some(start..start + words));
            }
        }
    }

    pub(super) fn scrub(&self, period: Period<'_>) -> Result<(), Retry> {
        self.cursors.iter().chain([&self.taken]).try_for_each(|word| period.scrub(word))
    }
}
