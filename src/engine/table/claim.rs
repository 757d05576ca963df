//! Giving a key a slot, and bringing its count there from wherever it was.
//!
//! The new slot is claimed first. Then the old word is frozen, and the new word starts from it. Any
//! thread with the same key can finish that, so a thread that stops half way holds up nobody.

use core::ops::ControlFlow;
use core::ptr;

use super::bucket::Place;
use super::search::{ALL, Miss};
use super::shape::Level;
use super::slot::Slot;
use super::{Cell, State, Table};
use crate::engine::Retry;
use crate::engine::time::{Epoch, Period};

/// A key that gets past so many full buckets is probably in a flood, and will visit all of them.
const LONG_SEARCH: usize = 6;

impl Table {
    /// The key's cell, taking a slot for it if it has none.
    #[inline(always)]
    pub(crate) fn claim(&self, hash: u64, period: Period<'_>) -> Result<Cell<'_>, Retry> {
        let level = &self.levels[period.top()];
        for (passed, line) in level.probes(hash).enumerate() {
            let bucket = self.bucket(line);
            // Most keys that are not in their first bucket are in the next.
            if let Some(cell) = (passed == 1).then(|| bucket.cell(hash, period)).flatten() {
                return Ok(cell);
            }
            let (slot, is_only) = match bucket.place(hash, period, self.span)? {
                Place::Own(slot) if slot.state.is_live() => {
                    return period.confirm().map(|()| Cell::own(slot));
                }
                Place::Own(slot) => (slot, false),
                Place::Free { slot, is_only } => (self.take(slot, hash, period, passed)?, is_only),
                Place::Full if passed == LONG_SEARCH => {
                    self.prefetch_rest(level, hash);
                    continue;
                }
                Place::Full => continue,
            };
            // A thread in a later period either finds our tag and retires the slot, or fails us here.
            period.confirm()?;
            if is_only && !period.outgrown().any(|level| self.may_hold(level, hash)) {
                return Ok(Cell { state: State::empty(period.epoch()), ..Cell::own(slot) });
            }
            return self.move_into(slot, hash, period, passed);
        }
        self.claim_without_room(hash, period)
    }

    #[cold]
    #[inline(never)]
    fn prefetch_rest(&self, level: &Level, hash: u64) {
        level.probes(hash).for_each(|line| self.bucket(line).prefetch());
    }

    /// Claims a slot that was free, after `passed` buckets that were full.
    #[inline(always)]
    fn take<'a>(
        &self,
        slot: Slot<'a>,
        hash: u64,
        period: Period<'_>,
        passed: usize,
    ) -> Result<Slot<'a>, Retry> {
        if period.top() != self.last_level {
            self.grow_if_crowded(period, passed)?;
            let (word, bits) = self.levels[period.top()].filter(hash);
            if self.word(word).load() & bits != bits {
                self.word(word).set_bits(bits);
            }
        }
        slot.claim(hash, period, self.horizon(period))
    }

    /// The last epoch in which anything that is written now can matter.
    #[inline(always)]
    fn horizon(&self, period: Period<'_>) -> Epoch {
        period.epoch().plus(self.span)
    }

    /// Retires the key's older slots, and starts `slot` from the count that they held.
    #[inline(never)]
    fn move_into<'a>(
        &'a self,
        slot: Slot<'a>,
        hash: u64,
        period: Period<'_>,
        passed: usize,
    ) -> Result<Cell<'a>, Retry> {
        let (slot, older) = self.retire_older(slot, hash, period, passed)?;
        let count = match older {
            ControlFlow::Break(count) => Some(count),
            ControlFlow::Continue(miss) => self.inheritance(hash, period, miss),
        };
        period.confirm()?;
        match count {
            // It is written at once, so that a key that is refused also stops paying for the move.
            Some(count) => slot.swapped(count).map(Cell::own),
            None => Ok(Cell { state: State::empty(period.epoch()), ..Cell::own(slot) }),
        }
    }

    #[inline(always)]
    fn retire_older<'a>(
        &'a self,
        mut slot: Slot<'a>,
        hash: u64,
        period: Period<'_>,
        passed: usize,
    ) -> Result<(Slot<'a>, ControlFlow<State, Miss>), Retry> {
        let (until, mut is_older) = (self.horizon(period), false);
        let older = self.search(hash, period, passed, |other| {
            if !is_older {
                is_older = ptr::eq(other.word, slot.word);
                return Ok(None);
            }
            // A frozen count must not outlast the slot that it is moving to.
            slot = slot.extended(until)?;
            other.retire(period, until)
        })?;
        Ok((slot, older))
    }

    /// Grows the table. At full size a key keeps the slot that it has in an outgrown level, so that
    /// a flood evicts nobody, and it shares an overflow counter only if it has none.
    #[cold]
    #[inline(never)]
    fn claim_without_room(&self, hash: u64, period: Period<'_>) -> Result<Cell<'_>, Retry> {
        if period.top() < self.last_level {
            return Err(period.grow(self.span));
        }
        let (epoch, until) = (period.epoch(), self.horizon(period));
        let newest_slot = || {
            let search = self.search(hash, period, ALL, |slot| {
                if slot.count(epoch).is_some() || slot.awaits_count(epoch) {
                    return Ok(Some(slot));
                }
                // A stalled thread could otherwise bring an expired word back to life.
                slot.retire(period, until).map(|_| None)
            });
            search.map(ControlFlow::break_value)
        };
        let Some(slot) = newest_slot()? else {
            let cell = self.shared_cell(hash, period);
            return period.confirm().map(|()| cell);
        };
        period.keep_outgrown(self.span)?;
        if slot.state.is_live() {
            return period.confirm().map(|()| Cell::own(slot));
        }
        // A stalled thread can claim a slot in a level after it was outgrown. A newer one may have
        // appeared behind the search, and only one of them may take the count.
        let is_newest = newest_slot()?.is_some_and(|again| ptr::eq(again.word, slot.word));
        if !is_newest || slot.state.has_count() {
            return Err(Retry);
        }
        period.confirm()?;
        let (slot, older) = self.retire_older(slot, hash, period, ALL)?;
        match older {
            ControlFlow::Break(count) => slot.swapped(count).map(Cell::own),
            // The key may have begun to share before this slot appeared, so the slot stays unused.
            ControlFlow::Continue(_) => slot.retire(period, until).and(Err(Retry)),
        }
    }
}
