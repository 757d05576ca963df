//! Spending a cost, written once for all kinds of quota.
//!
//! The usual check is short and inlined, so that the next call's cache miss can overlap it. What it
//! cannot do goes to functions that take only integers: a struct would have to be stored first.

use super::kind::{Charge, Demand, Kind, Mark};
use super::table::Cell;
use super::time::{Epoch, Moment};
use super::{AnyKind, Engine, Engines, Retry, with_kind};
use crate::{Decision, Tally, Terms};

/// A time that is in no window.
const NO_READING: u64 = 1 << 62;

/// With a reading: the key is in its first bucket.
const IS_AT_HOME: u64 = 1 << 63;

/// Where and when a cost was spent.
#[derive(Clone, Copy)]
pub(crate) struct Spent {
    pub(super) hash: u64,
    pub(super) cost: u32,
    pub(super) limit: u32,
    /// `None` if nothing was.
    pub(super) place: Option<Place>,
    pub(super) laps: u64,
    /// What a token bucket's refunds had given back before.
    pub(super) credited: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) epoch: Epoch,
    pub(super) window_end: u64,
    pub(super) resets: u8,
    pub(super) mark: Mark,
}

impl Spent {
    pub(crate) const NOTHING: Self =
        Self { hash: 0, cost: 0, limit: 0, place: None, laps: 0, credited: 0 };

    pub(crate) fn cost(&self) -> u32 {
        self.cost
    }

    pub(crate) fn limit(&self) -> u32 {
        self.limit
    }
}

/// Is told where a cost was spent. A plain check passes `()`, and pays nothing for that.
trait Recorder: Copy {
    fn record(self, place: Place);
}

impl Recorder for () {
    #[inline(always)]
    fn record(self, _: Place) {}
}

impl Recorder for &core::cell::Cell<Option<Place>> {
    #[inline(always)]
    fn record(self, place: Place) {
        self.set(Some(place));
    }
}

impl Engines {
    /// Returns a function that charges as [`Engine::charge`] does. For a fixed window, all of its
    /// calls share one reading of the clock.
    #[inline(always)]
    pub(crate) fn batch(&self) -> impl Fn(u64, Terms) -> Decision {
        let timeline = &self.usual.timeline;
        let moment = timeline.glance(timeline.period()).ok();
        #[inline(always)]
        move |hash, terms| self.under(terms).decide(hash, terms, moment, ())
    }
}

impl Engine {
    /// Spends the cost if it fits.
    #[inline(always)]
    pub(crate) fn charge(&self, hash: u64, terms: Terms) -> Decision {
        self.decide(hash, terms, None, ())
    }

    /// The same, with what a refund needs.
    #[inline(always)]
    pub(crate) fn charge_refundable(&self, hash: u64, terms: Terms) -> (Decision, Spent) {
        let mut spent = Spent::NOTHING;
        (self.charge_into(&mut spent, hash, terms, None), spent)
    }

    /// A cheap reading of the clock, which engines on the same clock can share within one call.
    #[inline(always)]
    pub(crate) fn reading(&self) -> u64 {
        self.timeline.glance(self.timeline.period()).map_or(NO_READING, |moment| moment.now)
    }

    /// Fills in `spent`, which holds nothing yet, where it lies: copying it would stall the next
    /// check. A `reading` spares a fixed window the clock.
    #[inline(always)]
    pub(crate) fn charge_into(
        &self,
        spent: &mut Spent,
        hash: u64,
        terms: Terms,
        reading: Option<u64>,
    ) -> Decision {
        (spent.hash, spent.laps) = (hash, self.resets.laps(hash));
        (spent.cost, spent.limit) = (terms.cost(), terms.limit_under(self.quota));
        if let AnyKind::Smooth(smooth) = &self.kind {
            return smooth.noting_credit(spent, |spent| {
                self.decide(hash, terms, None, core::cell::Cell::from_mut(&mut spent.place))
            });
        }
        let moment = reading.and_then(|reading| self.timeline.resume(reading).ok());
        self.decide(hash, terms, moment, core::cell::Cell::from_mut(&mut spent.place))
    }

    /// Charges `units` more to the key of an earlier decision, even past its limit.
    pub(crate) fn overdraw(&self, spent: Spent, units: u32) {
        with_kind!(self, |kind| {
            let demand = Demand { forced: true, ..self.demand(units, spent.limit) };
            self.charge_until_done(kind, spent.hash, demand, ())
        });
    }

    /// Starts loading the buckets of a key that is about to be charged.
    #[inline(always)]
    pub(crate) fn prefetch(&self, hash: u64) {
        self.table.prefetch(hash, self.timeline.period());
    }

    #[inline(always)]
    fn decide(
        &self,
        hash: u64,
        terms: Terms,
        moment: Option<Moment<'_>>,
        recorder: impl Recorder,
    ) -> Decision {
        let (cost, limit) = (terms.cost(), terms.limit_under(self.quota));
        // For a window, the compiler can then see that the burst is the limit.
        let demand = Demand::on_window(cost, limit);
        match &self.kind {
            AnyKind::Fixed(fixed) => self.decide_as(fixed, hash, demand, moment, recorder),
            AnyKind::Rolling(rolling) => self.decide_as(&**rolling, hash, demand, None, recorder),
            AnyKind::Smooth(smooth) => {
                let demand = Demand { burst: terms.burst_under(self.quota), ..demand };
                self.decide_as(smooth, hash, demand, None, recorder)
            }
        }
    }

    #[inline(always)]
    pub(super) fn demand(&self, cost: u32, limit: u32) -> Demand {
        Demand { burst: self.quota.burst_at(limit), ..Demand::on_window(cost, limit) }
    }

    /// Makes one try for a key in its first bucket. It reads the clock unless it is given a `moment`.
    #[inline(always)]
    fn decide_as<K: Kind>(
        &self,
        kind: &K,
        hash: u64,
        demand: Demand,
        moment: Option<Moment<'_>>,
        recorder: impl Recorder,
    ) -> Decision {
        let Demand { cost, limit, burst, .. } = demand;
        let period = moment.map_or_else(|| self.timeline.period(), |moment| moment.period);
        let home = self.table.home(hash, period);
        let mut hint = NO_READING;
        if let Ok(moment) = moment.map_or_else(|| self.timeline.moment_for(K::SPAN, period), Ok) {
            hint = moment.now;
            if let Some(cell) = home.cell(hash, period).filter(|_| demand.can_spend()) {
                if let Ok(charge) = kind.charge_usual(cell, moment, demand) {
                    return recorded(charge, cell, moment, recorder)
                        .charged(cost, burst, self.quota);
                }
                hint |= IS_AT_HOME;
            }
        }
        self.decide_anywhere(kind, hash, cost, limit, hint, recorder)
            .charged(cost, burst, self.quota)
    }

    /// For a key that is new or not in its first bucket, and for any unusual call. The `hint` is
    /// the clock reading that the first try took.
    #[inline(never)]
    fn decide_anywhere(
        &self,
        kind: &impl Kind,
        hash: u64,
        cost: u32,
        limit: u32,
        hint: u64,
        recorder: impl Recorder,
    ) -> Tally {
        let demand = self.demand(cost, limit);
        if !demand.can_spend() {
            // There is nothing to spend, so the key needs no slot.
            return self.peek_as(kind, hash, cost, limit);
        }
        if let Ok(moment) = self.timeline.resume(hint & !IS_AT_HOME).or_else(|_| self.catch_up()) {
            let period = moment.period;
            let at_home =
                (hint & IS_AT_HOME != 0).then(|| self.table.home(hash, period).cell(hash, period));
            let cell = at_home.flatten().map_or_else(|| self.table.claim(hash, period), Ok);
            if let Ok(tally) = cell.and_then(
                #[inline(always)]
                |cell| charge_to(kind, cell, moment, demand, recorder),
            ) {
                return tally;
            }
        }
        self.charge_until_done(kind, hash, demand, recorder)
    }

    #[inline(never)]
    fn charge_until_done<K: Kind>(
        &self,
        kind: &K,
        hash: u64,
        demand: Demand,
        recorder: impl Recorder,
    ) -> Tally {
        self.attempt(K::SPAN, |moment| {
            charge_to(kind, self.table.claim(hash, moment.period)?, moment, demand, recorder)
        })
    }
}

#[inline(always)]
fn charge_to<K: Kind>(
    kind: &K,
    cell: Cell<'_>,
    moment: Moment<'_>,
    demand: Demand,
    recorder: impl Recorder,
) -> Result<Tally, Retry> {
    let charge = kind.charge(cell, moment, demand)?;
    if cell.shared && K::SPAN > 0 {
        // In a later epoch the key may have taken a slot, and a copy of the counter without
        // this charge. Charging again counts it twice at worst.
        moment.period.confirm()?;
    }
    Ok(recorded(charge, cell, moment, recorder).overflowed(cell.shared))
}

#[inline(always)]
fn recorded(charge: Charge, cell: Cell<'_>, moment: Moment<'_>, recorder: impl Recorder) -> Tally {
    if let Some(mark) = charge.mark {
        let resets = cell.state.or_empty(moment.epoch()).resets();
        recorder.record(Place { epoch: moment.epoch(), window_end: moment.end, resets, mark });
    }
    charge.tally
}
