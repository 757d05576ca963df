//! Looking through all the places where a key's count can be, from the newest to the oldest.
//!
//! That is the order of its probes in the top level, then in each outgrown level from the largest
//! down, and last its overflow counter. A count only ever moves towards the front of this order.

use core::ops::ControlFlow;

use super::slot::Slot;
use super::{Cell, State, Table, shape};
use crate::engine::Retry;
use crate::engine::time::Period;

/// Leaves the whole top level out of a search.
pub(super) const ALL: usize = usize::MAX;

/// How a search ended that found nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Miss {
    /// All of the key's buckets in the last level are full.
    pub(super) is_crowded_out: bool,
    /// They may all have been full in an epoch whose counts still matter.
    pub(super) was_crowded_out: bool,
}

/// A key's state, for a caller that will not write.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    /// `None` if nothing is counted.
    pub(crate) state: Option<State>,
    /// The table is full, and the key has no slot.
    pub(crate) shared: bool,
}

impl Table {
    /// The key's state. This takes no slot.
    #[inline(always)]
    pub(crate) fn find(&self, hash: u64, period: Period<'_>) -> Result<Found, Retry> {
        let home = self.home(hash, period);
        // A policy's guard asks about an absent key on every request.
        if period.outgrown().is_empty() && home.never_had(hash) {
            return period.confirm().map(|()| Found { state: None, shared: false });
        }
        match home.cell(hash, period) {
            Some(cell) if cell.state.lasts_through(period.epoch()) => {
                Ok(Found { state: Some(cell.state), shared: false })
            }
            _ => self.find_anywhere(hash, period),
        }
    }

    fn find_anywhere(&self, hash: u64, period: Period<'_>) -> Result<Found, Retry> {
        let visit = |slot: Slot<'_>| Ok(slot.count(period.epoch()));
        let found = match self.search(hash, period, 0, visit)? {
            ControlFlow::Break(state) => Found { state: Some(state), shared: false },
            ControlFlow::Continue(miss) => {
                Found { state: self.inheritance(hash, period, miss), shared: miss.is_crowded_out }
            }
        };
        period.confirm().map(|()| found)
    }

    /// Shows `visit` each slot that has the key's tag, until it returns something. The first
    /// `skipped` buckets of the top level are left out.
    #[inline(always)]
    pub(super) fn search<'a, T>(
        &'a self,
        hash: u64,
        period: Period<'_>,
        skipped: usize,
        mut visit: impl FnMut(Slot<'a>) -> Result<Option<T>, Retry>,
    ) -> Result<ControlFlow<T, Miss>, Retry> {
        let mut miss = Miss::default();
        for index in (period.outgrown().start..=period.top()).rev() {
            let is_top = index == period.top();
            let is_left_out = if is_top { skipped == ALL } else { !self.may_hold(index, hash) };
            if is_left_out {
                continue;
            }
            let is_last = index == self.last_level;
            let mut crowded = Miss { is_crowded_out: is_last, was_crowded_out: is_last };
            for line in self.levels[index].probes(hash).skip(if is_top { skipped } else { 0 }) {
                let bucket = self.bucket(line);
                // A key that stays in an outgrown level does not keep the buckets before it full.
                let may_be_passed = if is_top {
                    bucket.was_full(period.epoch(), self.span)
                } else {
                    bucket.was_ever_full()
                };
                crowded.is_crowded_out =
                    crowded.is_crowded_out && may_be_passed && bucket.is_full(period.epoch());
                for slot in bucket.tagged(hash) {
                    crowded.is_crowded_out = false;
                    if let Some(found) = visit(slot)? {
                        return Ok(ControlFlow::Break(found));
                    }
                }
                if !may_be_passed {
                    crowded = Miss::default();
                    break;
                }
            }
            if is_top {
                miss = crowded;
            }
        }
        Ok(ControlFlow::Continue(miss))
    }

    /// Whether the key may ever have had a slot in an outgrown level. This spares a new key the
    /// search of each such level, which would make filling the table several times slower.
    #[inline(always)]
    pub(super) fn may_hold(&self, level: usize, hash: u64) -> bool {
        let (word, bits) = self.levels[level].filter(hash);
        self.word(word).load() & bits == bits
    }

    /// The overflow counter's state, if a key without a count of its own may have spent from it.
    pub(super) fn inheritance(&self, hash: u64, period: Period<'_>, miss: Miss) -> Option<State> {
        if !(miss.is_crowded_out || miss.was_crowded_out && self.span > 0) {
            return None;
        }
        let seen = self.shared_cell(hash, period).seen;
        (seen.is_live() && seen.lasts_through(period.epoch())).then_some(seen)
    }

    pub(super) fn shared_cell(&self, hash: u64, period: Period<'_>) -> Cell<'_> {
        let word =
            self.word(self.overflow.start + shape::overflow_counter(hash, self.overflow.len()));
        let seen = State(word.load());
        let state = if seen.is_live() { seen } else { State::empty(period.epoch()) };
        Cell { word, seen, state, shared: true }
    }
}
