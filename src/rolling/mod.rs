//! The rolling window: what a key spent in this aligned window, and what has not yet expired of
//! the one before.

mod generation;
mod head;
mod history;
mod record;
mod scale;
mod view;

use self::generation::{Generation, Link};
use self::history::History;
use self::record::Record;
use self::scale::Scale;
use self::view::{Demand, View};
use crate::decision::Verdict;
use crate::epoch::Epoch;
use crate::period::{Period, Stale};
use crate::table::{Cell, Found, Table};
use crate::timeline::Moment;
use crate::{Quota, Stats, Tally};

pub(crate) struct Rolling {
    generations: [Generation; 2],
    scale: Scale,
}

impl Rolling {
    pub(crate) fn new(quota: Quota, max_keys: usize) -> Option<Self> {
        let scale = Scale::of(quota);
        let generation = || Generation::new(max_keys, scale.entries);
        Some(Self { generations: [generation()?, generation()?], scale })
    }

    #[inline(always)]
    fn generation(&self, epoch: Epoch) -> &Generation {
        &self.generations[epoch.number() as usize % 2]
    }

    #[inline(always)]
    pub(crate) fn table(&self, epoch: Epoch) -> &Table {
        &self.generation(epoch).table
    }

    /// Spends `cost`, from 1 to `limit`, if it fits.
    #[inline(always)]
    pub(crate) fn charge(
        &self,
        moment: Moment<'_>,
        hash: u64,
        cost: u32,
        limit: u32,
    ) -> Result<Tally, Stale> {
        let demand = Demand { cost, limit, grain: self.scale.grain(limit) };
        let link = self.open(moment.period, hash)?;
        match self.generation(moment.epoch()).record(link) {
            Some(record) if !link.is_shared() => {
                self.admit(record, link, demand, moment, || Some(record.previous()))
            }
            Some(record) => self.charge_shared(record, link, hash, demand, moment),
            None => Ok(Tally::new(limit.into(), moment.now, moment.end).overflowed(true)),
        }
    }

    /// Keys that share a record each have a past of their own, so it holds a copy of none.
    #[cold]
    #[inline(never)]
    fn charge_shared(
        &self,
        record: Record<'_>,
        link: Link,
        hash: u64,
        demand: Demand,
        moment: Moment<'_>,
    ) -> Result<Tally, Stale> {
        let (before, previous) = self.seal_previous(moment.period, hash)?;
        self.admit(record, link, demand, moment, || before.record(previous).map(Record::history))
    }

    #[inline(always)]
    fn admit<'a>(
        &self,
        record: Record<'a>,
        link: Link,
        demand: Demand,
        mut moment: Moment<'_>,
        previous: impl Fn() -> Option<History<'a>>,
    ) -> Result<Tally, Stale> {
        let Demand { cost, limit, grain } = demand;
        loop {
            let current = record.history();
            let view = View {
                current: Some(current),
                previous: previous(),
                within_limit: !link.is_shared(),
            };

            // Only a refusal of one unit can do with the coarse clock: it has no time to record,
            // and the first expiry that could change it is its own reset.
            if !moment.is_precise() {
                if cost == 1 && view.at_most() >= limit.into() {
                    let (counted, reset) =
                        view.assess(demand, self.scale, moment, moment.monotonic_offset()?);
                    moment.period.confirm()?;
                    if counted >= limit.into()
                        && moment.is_sure_of(reset)
                        && record.head() == current.head
                    {
                        return Ok(
                            Tally::new(counted, moment.now, reset).overflowed(link.is_inexact())
                        );
                    }
                }
                moment = moment.made_precise()?;
            }
            // Taken after the head was loaded, this is never behind the key's last admission.
            let offset = moment.monotonic_offset()?;
            let (counted, reset) = view.assess(demand, self.scale, moment, offset);
            moment.period.confirm()?;

            let settled = if Verdict::of(counted, cost, limit) == Verdict::Fits {
                // Keys with different limits cannot share a log, so their units stay in the head.
                let complete =
                    if link.is_shared() { 0 } else { grain.entries_in(current.head.count()) };
                record.admit(current.head, cost, self.scale.stamp(offset), complete)
            } else {
                record.head() == current.head
            };
            if settled {
                return Ok(Tally::new(counted, moment.now, reset).overflowed(link.is_inexact()));
            }
        }
    }

    pub(crate) fn peek(
        &self,
        moment: Moment<'_>,
        hash: u64,
        cost: u32,
        limit: u32,
    ) -> Result<Tally, Stale> {
        let (moment, epoch) = (moment.made_precise()?, moment.epoch());
        let demand = Demand { cost, limit, grain: self.scale.grain(limit) };
        let Found { payload, shared } = self.table(epoch).find(hash, epoch);
        let current = self.generation(epoch).record(Link(payload)).map(Record::history);
        let (view, inexact) = match current {
            Some(own) if !shared => {
                let previous = Some(own.record.previous());
                (View { current, previous, within_limit: true }, Link(payload).is_inexact())
            }
            _ => {
                let (before, link) = self.find_previous(epoch, hash);
                let previous = before.record(link).map(Record::history);
                (View { current, previous, within_limit: false }, shared || link.is_shared())
            }
        };
        let (counted, reset) = view.assess(demand, self.scale, moment, moment.monotonic_offset()?);
        moment.period.confirm()?;
        if current.is_some_and(|current| current.record.head() != current.head) {
            return Err(Stale);
        }
        Ok(Tally::new(counted, moment.now, reset).overflowed(inexact))
    }

    pub(crate) fn reset(&self, moment: Moment<'_>, hash: u64) -> Result<bool, Stale> {
        let (period, epoch) = (moment.period, moment.epoch());
        moment.monotonic_offset()?;
        let found = self.table(epoch).find(hash, epoch);
        if found.shared || (found.payload == 0 && self.find_previous(epoch, hash).1 == Link::NONE) {
            return period.confirm().map(|()| !found.shared);
        }
        let link = self.open(period, hash)?;
        match self.generation(epoch).record(link) {
            Some(record) if !link.is_shared() => record.restart(None, period).map(|()| true),
            _ => Ok(false),
        }
    }

    pub(crate) fn stats(&self, moment: Moment<'_>, capacity: usize) -> Result<Stats, Stale> {
        let expired = self.scale.expired_at(moment.made_precise()?.monotonic_offset()?);
        let (epoch, before) = (moment.epoch(), moment.epoch().offset(-1));
        let (current, previous) = (self.generation(epoch), self.generation(before));
        let live_head = |link| {
            let head = previous.record(Link(link))?.head();
            (head.count() > 0 && head.last() > expired).then_some(head)
        };
        // A sealed record's key has been seen in this window too.
        let lingering = previous.table.own_payloads(before).filter_map(live_head);
        let lingering = lingering.filter(|head| !head.is_sealed()).count();
        Ok(Stats {
            keys_in_use: current.table.own_payloads(epoch).count() + lingering,
            capacity,
            overflowed: current.table.shared_payloads(epoch).any(|link| link != 0)
                || previous.table.shared_payloads(before).any(|link| live_head(link).is_some()),
        })
    }

    /// The link to the key's record in this window, which it gets now if it has none.
    #[inline(always)]
    fn open(&self, period: Period<'_>, hash: u64) -> Result<Link, Stale> {
        let table = self.table(period.epoch());
        let cell = table.claim(table.home(hash), period)?;
        match Link(cell.value.payload()) {
            Link::NONE => self.open_new(cell, hash, period),
            link => Ok(link),
        }
    }

    #[inline(never)]
    fn open_new(&self, cell: Cell<'_>, hash: u64, period: Period<'_>) -> Result<Link, Stale> {
        self.generation(period.epoch()).open(cell, self.seal_previous(period, hash)?, period)
    }

    fn find_previous(&self, epoch: Epoch, hash: u64) -> (&Generation, Link) {
        let before = self.generation(epoch.offset(-1));
        (before, before.find(hash, epoch.offset(-1)))
    }

    /// Finds the key's record of the window before, and makes it final.
    fn seal_previous(&self, period: Period<'_>, hash: u64) -> Result<(&Generation, Link), Stale> {
        let (before, link) = self.find_previous(period.epoch(), hash);
        before.record(link).map_or(Ok(()), |record| record.seal(period))?;
        Ok((before, link))
    }
}
