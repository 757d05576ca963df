//! The token bucket. A key's word holds the time at which its bucket is full again.
//!
//! The payload is `| inexact: 1 | that time, in ticks: 43 |`. It counts from the start of the window
//! two before the word's stamp, and the stamp is the window in which the bucket fills. So a key's
//! slot is free as soon as it can no longer matter, and nothing has to be done at a rollover.

mod credits;
mod rate;
mod refund;
mod timescale;

use self::credits::Credits;
use self::rate::Rate;
pub(super) use self::timescale::Timescale;
use super::Retry;
use super::kind::{Charge, Demand, Kind, Mark, Refund};
use super::table::{Cell, State};
use super::time::Moment;
use crate::{Quota, Tally};

/// In a payload or a mark: the bucket is shared, or has not been full since it started from a
/// shared one. It then counts in the ticks of [`Rate::common`].
const INEXACT: u64 = 1 << 43;

pub(super) struct Smooth {
    quota: Quota,
    /// The timeline's window, which is long enough for a burst to refill.
    length: u64,
    rate: Rate,
    credits: Credits,
}

/// A key's bucket. Its ticks count from the start of the current window.
#[derive(Clone, Copy)]
struct Debt {
    state: State,
    inexact: u64,
    rate: Rate,
    full_at: u64,
}

/// One reading of the clock.
#[derive(Clone, Copy)]
struct Now {
    reading: u64,
    /// The time by which units are counted, in Unix milliseconds and as the last tick that it has reached.
    millis: u64,
    tick: u64,
}

impl Smooth {
    pub(super) fn new(quota: Quota, length: u64, credit_ledgers: usize) -> Option<Self> {
        let (limit, window) = (quota.limit(), quota.window_millis());
        let credits = Credits::new(credit_ledgers)?;
        Some(Self { quota, length, rate: Rate::new(limit, window, length), credits })
    }

    #[inline(always)]
    fn own_rate(&self, limit: u32) -> Rate {
        if limit == self.quota.limit() {
            self.rate
        } else {
            Rate::new(limit, self.quota.window_millis(), self.length)
        }
    }

    /// The key's bucket by the precise clock, in whichever ticks it counts.
    #[inline(always)]
    fn debt(
        &self,
        state: State,
        shared: bool,
        limit: u32,
        moment: Moment<'_>,
    ) -> Result<(Debt, Now), Retry> {
        let state = state.or_empty(moment.epoch());
        let mut own = Debt::read(state, 0, self.own_rate(limit), moment);
        if shared || state.payload() & INEXACT != 0 {
            let common = Rate::common(limit, self.quota.window_millis(), self.length);
            let (debt, now) =
                (Debt::read(state, INEXACT, common, moment), Now::read(moment, common)?);
            if shared || debt.lacking(now) > 0 {
                return Ok((debt, now));
            }
            own.full_at = 0;
        }
        Ok((own, Now::read(moment, own.rate)?))
    }

    #[inline(always)]
    fn spend(
        &self,
        cell: Cell<'_>,
        debt: Debt,
        now: Now,
        moment: Moment<'_>,
        demand: Demand,
    ) -> Result<Charge, Retry> {
        let (unit, counted) = (debt.rate.unit, debt.counted(now));
        if !demand.admits(counted) {
            return Ok(Charge { tally: debt.refusal(counted, now, demand), mark: None });
        }
        let start = debt.full_at.max(now.tick + debt.rate.slack);
        let full_at = start + u64::from(demand.cost) * unit;
        debt.write(cell, full_at, moment)?;
        let tally = debt.tally(counted, now, start + unit - counted * unit);
        Ok(Charge {
            tally,
            mark: Some(Mark { position: debt.inexact | full_at, millis: now.millis }),
        })
    }

    /// The tally of a call that spends nothing.
    #[inline(always)]
    fn tally(&self, debt: Debt, now: Now, demand: Demand) -> Tally {
        let counted = debt.counted(now);
        if counted == 0 || demand.can_never_fit() {
            return Tally::new(counted, now.reading, now.millis + self.quota.window_millis())
                .overflowed(debt.inexact != 0);
        }
        debt.refusal(counted, now, demand)
    }
}

impl Now {
    #[inline(always)]
    fn read(moment: Moment<'_>, rate: Rate) -> Result<Self, Retry> {
        let millis = moment.window().latest()?;
        Ok(Self { reading: moment.now, millis, tick: rate.ticks(millis - moment.start()) })
    }
}

impl Debt {
    /// `state` has not expired.
    #[inline(always)]
    fn read(state: State, inexact: u64, rate: Rate, moment: Moment<'_>) -> Self {
        let behind = Smooth::SPAN - state.epochs_after(moment.epoch());
        Self {
            state,
            inexact,
            rate,
            full_at: (state.payload() & !INEXACT).saturating_sub(behind * rate.per_window),
        }
    }

    /// The new word lasts until the bucket is full, and no shorter than the old one.
    #[inline(always)]
    fn write(self, cell: Cell<'_>, full_at: u64, moment: Moment<'_>) -> Result<(), Retry> {
        let (window, epoch) = (self.rate.per_window, moment.epoch());
        let ahead = (u64::from(full_at > window) + u64::from(full_at > 2 * window))
            .max(self.state.epochs_after(epoch));
        cell.write(
            self.state.holding(
                self.inexact | (full_at + (Smooth::SPAN - ahead) * window),
                epoch.plus(ahead),
            ),
        )
    }

    /// In ticks.
    #[inline(always)]
    fn lacking(self, now: Now) -> u64 {
        self.full_at.saturating_sub(now.tick)
    }

    #[inline(always)]
    fn counted(self, now: Now) -> u64 {
        self.lacking(now).div_ceil(self.rate.unit)
    }

    /// The tally of a call that spends nothing, where some units are counted and the cost can fit.
    #[inline(always)]
    fn refusal(self, counted: u64, now: Now, demand: Demand) -> Tally {
        let later_units = counted - 1 - demand.units_before_reset(counted);
        self.tally(counted, now, self.full_at - later_units * self.rate.unit)
    }

    #[inline(always)]
    fn tally(self, counted: u64, now: Now, reset_tick: u64) -> Tally {
        Tally::new(counted, now.reading, now.millis + self.rate.millis(reset_tick - now.tick))
            .overflowed(self.inexact != 0)
    }
}

impl Kind for Smooth {
    const SPAN: u64 = 2;

    #[inline(always)]
    fn charge(&self, cell: Cell<'_>, moment: Moment<'_>, demand: Demand) -> Result<Charge, Retry> {
        let (debt, now) = self.debt(cell.state, cell.shared, demand.limit, moment)?;
        if !demand.forced {
            return self.spend(cell, debt, now, moment, demand);
        }
        let (start, unit) = (now.tick + debt.rate.slack, debt.rate.unit);
        let two_bursts = 2 * u64::from(demand.burst);
        let owed = debt.full_at.max(start) + u64::from(demand.cost).min(two_bursts) * unit;
        // In a shared bucket, other keys may owe more than this one can.
        debt.write(cell, owed.min(start + two_bursts * unit).max(debt.full_at), moment)?;
        Ok(Charge { tally: self.tally(debt, now, demand), mark: None })
    }

    #[inline(always)]
    fn charge_usual(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        demand: Demand,
    ) -> Result<Charge, Retry> {
        let state = cell.state.or_empty(moment.epoch());
        if state.payload() & INEXACT != 0 {
            return Err(Retry);
        }
        let rate = if demand.limit == self.quota.limit() {
            self.rate
        } else {
            Rate::undivided(demand.limit, self.quota.window_millis(), self.length).ok_or(Retry)?
        };
        let debt = Debt::read(state, 0, rate, moment);
        self.spend(cell, debt, Now::read(moment, debt.rate)?, moment, demand)
    }

    fn peek(&self, state: State, moment: Moment<'_>, demand: Demand) -> Result<Tally, Retry> {
        let (debt, now) = self.debt(state, false, demand.limit, moment)?;
        Ok(self.tally(debt, now, demand))
    }

    fn refund(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        refund: &mut Refund,
    ) -> Result<bool, Retry> {
        self.give_back(cell, moment, refund)
    }
}
