//! A charge to a fixed window in two steps, so that a plan can judge all of its limits first.
//!
//! Their cache misses then overlap, and a refusal has nothing to give back.

use super::charge::{Place, Spent};
use super::fixed::Fixed;
use super::kind::{Demand, Mark};
use super::table::Swap;
use super::{AnyKind, Engine, Retry};
use crate::{Decision, Tally, Terms};

/// A charge that fits, and that one swap makes.
#[derive(Clone, Copy)]
pub(crate) struct Prepared<'a> {
    swap: Swap<'a>,
    window_end: u64,
    laps: u64,
}

impl Prepared<'_> {
    /// Fails if the key's count has changed since.
    #[inline(always)]
    pub(crate) fn commit(self) -> Result<(), Retry> {
        self.swap.make()
    }

    /// What stood against the key before its `cost` was added, at the clock's `reading`.
    #[inline(always)]
    pub(crate) fn tally(self, cost: u32, reading: u64) -> Tally {
        Tally::new(
            (self.swap.state.payload() as u32).wrapping_sub(cost).into(),
            reading,
            self.window_end,
        )
    }
}

/// Why no charge was prepared.
pub(crate) enum Unprepared {
    Refused(Tally),
    /// It is another kind of quota, a new key, or any unusual call.
    Unusual,
}

impl Engine {
    /// Works out a charge at the clock's `reading`, and changes nothing.
    #[inline(always)]
    pub(crate) fn prepare(
        &self,
        hash: u64,
        terms: Terms,
        reading: u64,
    ) -> Result<Prepared<'_>, Unprepared> {
        let AnyKind::Fixed(_) = self.kind else { return Err(Unprepared::Unusual) };
        let (cost, limit) = (terms.cost(), terms.limit_under(self.quota));
        let moment = self.timeline.resume(reading).or(Err(Unprepared::Unusual))?;
        let laps = self.resets.laps(hash);
        let cell = self
            .table
            .nearby(hash, moment.period)
            .filter(|_| cost > 0)
            .ok_or(Unprepared::Unusual)?;
        let (tally, state) = Fixed::read(cell, moment).or(Err(Unprepared::Unusual))?;
        if !Demand::on_window(cost, limit).admits(tally.counted) {
            return Err(Unprepared::Refused(tally));
        }
        Ok(Prepared { swap: cell.swap_for(state.plus(cost)), window_end: moment.end, laps })
    }

    /// What [`charge_refundable`](Self::charge_refundable) would have given for a charge that was
    /// prepared with these arguments, and has been made.
    pub(crate) fn committed(
        &self,
        prepared: Prepared<'_>,
        hash: u64,
        terms: Terms,
        reading: u64,
    ) -> (Decision, Spent) {
        let Prepared { swap: Swap { state, .. }, window_end, laps } = prepared;
        let (cost, limit) = (terms.cost(), terms.limit_under(self.quota));
        let place =
            Place { epoch: state.stamp(), window_end, resets: state.resets(), mark: Mark::at(0) };
        let tally = prepared.tally(cost, reading);
        (
            tally.charged(cost, limit, self.quota),
            Spent { hash, cost, limit, place: Some(place), laps, credited: 0 },
        )
    }
}
