//! The fixed window. The payload is the count, and it expires with the window.

use super::Retry;
use super::kind::{Charge, Demand, Kind, Mark, Refund};
use super::table::{Cell, State};
use super::time::Moment;
use crate::Tally;

pub(super) struct Fixed;

impl Fixed {
    /// What stands against a key, unless that takes the precise clock.
    #[inline(always)]
    pub(super) fn read(cell: Cell<'_>, moment: Moment<'_>) -> Result<(Tally, State), Retry> {
        let state = cell.state.or_empty(moment.epoch());
        if moment.is_sure_of(moment.end) { Ok((tally(state, moment), state)) } else { Err(Retry) }
    }
}

impl Kind for Fixed {
    const SPAN: u64 = 0;

    #[inline(always)]
    fn charge(&self, cell: Cell<'_>, moment: Moment<'_>, demand: Demand) -> Result<Charge, Retry> {
        self.charge_usual(cell, moment.sure_of_end()?, demand)
    }

    #[inline(always)]
    fn charge_usual(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        demand: Demand,
    ) -> Result<Charge, Retry> {
        let (tally, state) = Self::read(cell, moment)?;
        if !demand.admits(tally.counted) {
            return Ok(Charge { tally, mark: None });
        }
        cell.write(state.plus(demand.units_above(tally.counted as u32)))?;
        Ok(Charge { tally, mark: Some(Mark::at(0)) })
    }

    #[inline(always)]
    fn peek(&self, state: State, moment: Moment<'_>, _: Demand) -> Result<Tally, Retry> {
        Ok(tally(state, moment.sure_of_end()?))
    }

    fn refund(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        refund: &mut Refund,
    ) -> Result<bool, Retry> {
        let state = cell.state.or_empty(moment.epoch());
        moment.sure_of_end()?;
        let Some(count) = state.payload().checked_sub(refund.units.into()) else {
            return Ok(false);
        };
        cell.write(state.holding(count, moment.epoch())).map(|()| true)
    }
}

#[inline(always)]
fn tally(state: State, moment: Moment<'_>) -> Tally {
    Tally::new((state.payload() as u32).into(), moment.now, moment.end)
}
