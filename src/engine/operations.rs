//! The operations other than a charge, each written once for all kinds of quota.

use super::charge::Spent;
use super::kind::{Kind, Refund};
use super::table::{Cell, State};
use super::time::{Moment, Period};
use super::{Engine, Retry, with_kind};
use crate::{Stats, Tally};

impl Engine {
    /// What stands against the key. This spends nothing.
    #[inline(always)]
    pub(crate) fn peek(&self, hash: u64, cost: u32, limit: u32) -> Tally {
        with_kind!(self, |kind| self.peek_as(kind, hash, cost, limit))
    }

    #[inline(never)]
    pub(super) fn peek_as<K: Kind>(&self, kind: &K, hash: u64, cost: u32, limit: u32) -> Tally {
        self.attempt(
            K::SPAN,
            #[inline(always)]
            |moment| {
                let found = self.table.find(hash, moment.period)?;
                let state = found.state.unwrap_or(State::empty(moment.epoch()));
                Ok(kind.peek(state, moment, self.demand(cost, limit))?.overflowed(found.shared))
            },
        )
    }

    /// Gives back `units` of what was spent, and says whether it did.
    pub(crate) fn refund(&self, spent: Spent, units: u32) -> bool {
        with_kind!(self, |kind| self.refund_to(kind, spent, units))
    }

    fn refund_to<K: Kind>(&self, kind: &K, spent: Spent, units: u32) -> bool {
        let Spent { hash, limit, place: Some(place), laps, credited, .. } = spent else {
            return false;
        };
        let mut refund = Refund {
            units,
            limit,
            hash,
            cost: spent.cost(),
            mark: place.mark.position,
            spent_at: place.mark.millis,
            credited,
            age: 0,
            progress: None,
        };
        self.attempt(K::SPAN, |moment| {
            let age =
                moment.windows_since(place.epoch, place.window_end).filter(|&age| age <= K::SPAN);
            let Some(age) = age else { return Ok(false) };
            let Some(cell) = self.cell_in_use(hash, moment.period)? else { return Ok(false) };
            if cell.state.resets() != place.resets || self.resets.may_have_wrapped(hash, laps) {
                return Ok(false);
            }
            refund.age = age;
            kind.refund(cell, moment, &mut refund)
        })
    }

    /// Empties the key's count. Returns `false` for a key that shares its counter.
    pub(crate) fn reset(&self, hash: u64) -> bool {
        self.attempt(self.timeline.span(), |moment| {
            // The coarse clock may not show yet that a new window has begun.
            let period = moment.sure_of_end()?.period;
            let found = self.table.find(hash, period)?;
            if found.shared || found.state.is_none() {
                return Ok(!found.shared);
            }
            let cell = self.table.claim(hash, period)?;
            if cell.shared {
                return Ok(false);
            }
            let next = cell.state.or_empty(period.epoch()).after_reset();
            self.resets.announce(hash, next);
            cell.write(next).map(|()| true)
        })
    }

    /// The key's cell, unless nothing is counted there. Then it takes no slot.
    fn cell_in_use(&self, hash: u64, period: Period<'_>) -> Result<Option<Cell<'_>>, Retry> {
        let cell = match self.table.home(hash, period).cell(hash, period) {
            Some(cell) if cell.state.lasts_through(period.epoch()) => cell,
            _ if self.table.find(hash, period)?.state.is_none() => return Ok(None),
            _ => self.table.claim(hash, period)?,
        };
        Ok(cell.state.lasts_through(period.epoch()).then_some(cell))
    }

    /// Scans the table. A rollover during the scan makes the figures low, and does not restart it.
    pub(super) fn stats(&self, capacity: usize) -> Stats {
        let moment = self.attempt(self.timeline.span(), |moment| moment.precise());
        with_kind!(self, |kind| {
            let is_in_use = |state: &State| state.payload() != 0 && kind.is_in_use(*state, moment);
            Stats {
                keys_in_use: self.table.own_states(moment.period).filter(is_in_use).count(),
                capacity,
                overflowed: self.table.shared_states(moment.period).any(|state| is_in_use(&state)),
            }
        })
    }

    /// Runs `operation` until nothing changes under it. A thread starts again only because another
    /// has made a swap, so the engine is lock-free.
    #[inline(always)]
    pub(super) fn attempt<'a, T>(
        &'a self,
        span: u64,
        mut operation: impl FnMut(Moment<'a>) -> Result<T, Retry>,
    ) -> T {
        let mut moment = self.timeline.moment_for(span, self.timeline.period());
        loop {
            if let Ok(done) = moment.and_then(&mut operation) {
                return done;
            }
            moment = self.catch_up();
        }
    }

    #[inline(never)]
    pub(super) fn catch_up(&self) -> Result<Moment<'_>, Retry> {
        self.timeline.catch_up(|epoch, period| {
            let others = || {
                self.timeline
                    .scrub(period)
                    .and_then(|()| with_kind!(self, |kind| kind.scrub(period)))
            };
            self.table.scrub(epoch, period, others)
        })
    }
}
