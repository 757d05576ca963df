//! The fixed window: one counter for each key, in the table's word.

use crate::decision::Verdict;
use crate::epoch::Stamped;
use crate::table::Table;
use crate::timeline::{Moment, Stale};
use crate::{Stats, Tally};

const PART_GROWTH: usize = 12;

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

    const fn after_reset(self) -> Self {
        Self((self.resets() + 1) << u32::BITS)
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
        Some(Self { table: Table::new(max_keys, PART_GROWTH)? })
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
        let cell = self.table.claim(hash, moment)?;
        loop {
            let (seen, payload) = moment.read(cell.word)?;
            let counter = Counter(payload);
            let tally = tally(moment, counter).overflowed(cell.shared);
            if Verdict::of(counter.count().into(), cost, limit) != Verdict::Fits {
                return Ok((tally, None));
            }
            if moment.write(cell.word, seen, payload + u64::from(cost)) {
                let spent = Spent { hash, cost, period: moment.period(), resets: counter.resets() };
                return Ok((tally, Some(spent)));
            }
        }
    }

    #[inline]
    pub(crate) fn peek(&self, moment: Moment<'_>, hash: u64) -> Result<Tally, Stale> {
        let cell = self.table.find(hash, moment.epoch());
        let payload = cell.map_or(0, |cell| Stamped(cell.word.load()).payload_in(moment.epoch()));
        moment.confirm()?;
        Ok(tally(moment, Counter(payload)).overflowed(cell.is_some_and(|cell| cell.shared)))
    }

    pub(crate) fn refund(&self, moment: Moment<'_>, spent: Spent) -> Result<bool, Stale> {
        if moment.period() != spent.period {
            return Ok(false);
        }
        let cell = self.table.claim(spent.hash, moment)?;
        loop {
            let (seen, payload) = moment.read(cell.word)?;
            let counter = Counter(payload);
            if counter.resets() != spent.resets || counter.count() < spent.cost {
                return Ok(false);
            }
            if moment.write(cell.word, seen, payload - u64::from(spent.cost)) {
                return Ok(true);
            }
        }
    }

    pub(crate) fn reset(&self, moment: Moment<'_>, hash: u64) -> Result<bool, Stale> {
        let cell = self.table.find(hash, moment.epoch());
        moment.confirm()?;
        let Some(cell) = cell else { return Ok(true) };
        if cell.shared {
            return Ok(false);
        }
        loop {
            let (seen, payload) = moment.read(cell.word)?;
            let counter = Counter(payload);
            if counter.count() == 0 || moment.write(cell.word, seen, counter.after_reset().0) {
                return Ok(true);
            }
        }
    }

    pub(crate) fn stats(&self, moment: Moment<'_>, capacity: usize) -> Stats {
        let epoch = moment.epoch();
        let mut shared = self.table.shared_words().map(|word| Stamped(word.load()));
        Stats {
            keys_in_use: self.table.own_words(epoch).count(),
            capacity,
            overflowed: shared.any(|word| word.payload_in(epoch) != 0),
        }
    }
}

#[inline(always)]
fn tally(moment: Moment<'_>, counter: Counter) -> Tally {
    Tally::new(counter.count().into(), moment.now(), moment.end())
}
