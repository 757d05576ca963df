//! The fixed window: one counter for each key, in the table's word.

use crate::decision::Verdict;
use crate::epoch::Stamped;
use crate::period::Stale;
use crate::table::{Cell, Growth, Home, Table};
use crate::timeline::Moment;
use crate::{Stats, Tally};

/// Few levels, left early: nearly every key is then in its first shard.
const GROWTH: Growth = Growth { factor: 12, probes: 4 };

/// The payload `| resets: 4 | count: 32 |`. The resets let a refund see one.
#[derive(Clone, Copy)]
struct Counter(u64);

impl Counter {
    /// The resets stop here, and from then on no refund can be told from a stale one.
    const MANY_RESETS: u64 = 15;

    #[inline(always)]
    const fn count(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    const fn resets(self) -> u64 {
        self.0 >> u32::BITS
    }

    fn after_reset(self) -> Self {
        Self((self.resets() + 1).min(Self::MANY_RESETS) << u32::BITS)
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

    /// Spends `cost`, from 1 to `limit`, if it fits. Stale if another thread changed the counter.
    #[inline(always)]
    pub(crate) fn charge(
        &self,
        home: Home<'_>,
        moment: Moment<'_>,
        cost: u32,
        limit: u32,
    ) -> Result<(Tally, Option<Spent>), Stale> {
        let cell = self.table.claim(home, moment.period)?;
        let counter = Counter(cell.value.payload());
        let tally = counter.tally(cell.shared, moment);
        if Verdict::of(counter.count().into(), cost, limit) != Verdict::Fits {
            return Ok((tally, None));
        }
        let spent =
            Spent { hash: home.hash, cost, period: moment.period.id, resets: counter.resets() };
        if cell.write(cell.value.plus(cost)) { Ok((tally, Some(spent))) } else { Err(Stale) }
    }

    #[inline(always)]
    pub(crate) fn peek(&self, moment: Moment<'_>, hash: u64) -> Result<Tally, Stale> {
        let found = self.table.find(hash, moment.epoch());
        moment.period.confirm()?;
        Ok(Counter(found.payload).tally(found.shared, moment))
    }

    pub(crate) fn refund(&self, moment: Moment<'_>, spent: Spent) -> Result<bool, Stale> {
        if moment.period.id != spent.period {
            return Ok(false);
        }
        loop {
            let cell = self.claim(spent.hash, moment)?;
            let counter = Counter(cell.value.payload());
            if counter.resets() != spent.resets || spent.resets == Counter::MANY_RESETS {
                return Ok(false);
            }
            if cell.write(Stamped::new(moment.epoch(), counter.0 - u64::from(spent.cost))) {
                return Ok(true);
            }
        }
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
