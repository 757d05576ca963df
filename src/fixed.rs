//! The fixed window: one counter for each key, in the table's word.

use crate::decision::Verdict;
use crate::epoch::Stamped;
use crate::period::Stale;
use crate::table::{Cell, Growth, Home, Table};
use crate::timeline::Moment;
use crate::{Stats, Tally};

/// Few levels, left early: nearly every key is then in its first shard.
const GROWTH: Growth = Growth { factor: 12, probes: 4 };

/// The payload `| resets: 4 | count: 32 |`. The resets wrap, and let a refund see one.
#[derive(Clone, Copy)]
struct Counter(u64);

impl Counter {
    #[inline(always)]
    const fn count(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    const fn resets(self) -> u64 {
        self.0 >> u32::BITS
    }

    #[inline(always)]
    fn has_room(self, cost: u32, limit: u32) -> bool {
        Verdict::of(self.count().into(), cost, limit) == Verdict::Fits
    }

    const fn after_reset(self) -> Self {
        Self((self.resets() + 1) << u32::BITS)
    }

    #[inline(always)]
    fn tally(self, shared: bool, moment: Moment<'_>) -> Tally {
        Tally::new(self.count().into(), moment.now, moment.end).overflowed(shared)
    }
}

/// Where a cost was spent.
#[derive(Clone, Copy)]
pub(crate) struct Spent {
    hash: u64,
    cost: u32,
    period: Stamped,
    resets: u64,
}

pub(crate) struct Fixed {
    pub(crate) table: Table,
}

impl Fixed {
    pub(crate) fn new(max_keys: usize) -> Option<Self> {
        Some(Self { table: Table::new(max_keys, GROWTH)? })
    }

    #[inline(always)]
    fn claim(&self, hash: u64, moment: Moment<'_>) -> Result<Cell<'_>, Stale> {
        self.table.claim(self.table.home(hash), moment.period)
    }

    /// As [`charge`](Self::charge), but gives up unless it is done at the first try.
    #[inline(always)]
    pub(crate) fn charge_once(
        &self,
        home: Home<'_>,
        moment: Moment<'_>,
        cost: u32,
        limit: u32,
    ) -> Option<Tally> {
        spend(self.table.claim(home, moment.period).ok()?, moment, cost, limit)
    }

    /// Spends `cost`, from 1 to `limit`, if it fits.
    #[inline(always)]
    pub(crate) fn charge(
        &self,
        moment: Moment<'_>,
        hash: u64,
        cost: u32,
        limit: u32,
    ) -> Result<(Tally, Option<Spent>), Stale> {
        loop {
            let cell = self.claim(hash, moment)?;
            if let Some(tally) = spend(cell, moment, cost, limit) {
                let counter = Counter(cell.value.payload());
                let spent =
                    Spent { hash, cost, period: moment.period.id, resets: counter.resets() };
                return Ok((tally, counter.has_room(cost, limit).then_some(spent)));
            }
        }
    }

    #[inline]
    pub(crate) fn peek(&self, moment: Moment<'_>, hash: u64) -> Result<Tally, Stale> {
        let found = self.table.find(hash, moment.epoch());
        moment.period.confirm()?;
        Ok(Counter(found.payload).tally(found.shared, moment))
    }

    pub(crate) fn refund(&self, moment: Moment<'_>, spent: Spent) -> Result<bool, Stale> {
        while moment.period.id == spent.period {
            let cell = self.claim(spent.hash, moment)?;
            let counter = Counter(cell.value.payload());
            if counter.resets() != spent.resets || counter.count() < spent.cost {
                break;
            }
            if cell.write(Stamped::new(moment.epoch(), counter.0 - u64::from(spent.cost))) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn reset(&self, moment: Moment<'_>, hash: u64) -> Result<bool, Stale> {
        loop {
            let found = self.table.find(hash, moment.epoch());
            moment.period.confirm()?;
            if found.shared || Counter(found.payload).count() == 0 {
                return Ok(!found.shared);
            }
            let cell = self.claim(hash, moment)?;
            let fresh = Counter(cell.value.payload()).after_reset();
            if !cell.shared && cell.write(Stamped::new(moment.epoch(), fresh.0)) {
                return Ok(true);
            }
        }
    }

    pub(crate) fn stats(&self, moment: Moment<'_>, capacity: usize) -> Stats {
        Stats {
            keys_in_use: self.table.own_payloads(moment.epoch()).count(),
            capacity,
            overflowed: self.table.shared_payloads(moment.epoch()).any(|count| count != 0),
        }
    }
}

/// `None` if another thread changed the counter first.
#[inline(always)]
fn spend(cell: Cell<'_>, moment: Moment<'_>, cost: u32, limit: u32) -> Option<Tally> {
    let counter = Counter(cell.value.payload());
    let done = !counter.has_room(cost, limit) || cell.write(cell.value.plus(cost));
    done.then_some(counter.tally(cell.shared, moment))
}
