//! The rolling window: what a key spent in this aligned window, and what has not yet expired of
//! the one before.

mod admit;
mod generation;
mod head;
mod history;
mod record;
mod scale;
mod view;

use self::admit::{Sharing, admit, admit_any, refuse_if_barred};
use self::generation::{Generation, Link};
use self::record::Record;
use self::scale::Scale;
use self::view::{Demand, View};
use crate::epoch::Epoch;
use crate::period::{Period, Stale};
use crate::table::{Found, Table};
use crate::timeline::{Moment, Timeline};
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

    /// As [`charge`](Self::charge), but only for the usual request, and only at the first try.
    #[inline(never)]
    pub(crate) fn charge_once(
        &self,
        timeline: &Timeline,
        hash: u64,
        cost: u32,
        limit: u32,
    ) -> Option<Tally> {
        let home = self.table(timeline.period().epoch()).home(hash);
        let moment = timeline.glance()?;
        let cell = home.cell(moment.epoch())?;
        let link = Link(cell.value.payload());
        let record = self.generation(moment.epoch()).record(link).filter(|_| !link.is_inexact())?;
        if link.was_refused() && cost == 1 {
            if let Some(refusal) = refuse_if_barred(record, limit, moment) {
                return Some(refusal);
            }
        }
        let tally = match (cost, self.scale.if_exact_for(limit)) {
            // With these known at compile time, the divisions go.
            (1, Some((scale, grain))) => {
                admit(record, None, Demand { cost: 1, limit, grain, scale }, moment)
            }
            _ => admit_any(record, None, self.demand(cost, limit), moment),
        };
        let tally = tally.ok()?;
        if !link.was_refused() && tally.counted >= limit.into() {
            let _only_a_hint = cell.write(cell.value.plus(Link::REFUSED));
        }
        Some(tally)
    }

    /// Spends `cost`, from 1 to `limit`, if it fits.
    pub(crate) fn charge(
        &self,
        moment: Moment<'_>,
        hash: u64,
        cost: u32,
        limit: u32,
    ) -> Result<Tally, Stale> {
        let link = self.open(moment.period, hash)?;
        let Some(record) = self.generation(moment.epoch()).record(link) else {
            return Ok(Tally::new(limit.into(), moment.now, moment.end).overflowed(true));
        };
        let sharing =
            link.is_shared().then(|| self.seal_previous(moment.period, hash)).transpose()?;
        let sharing = sharing.map(|(before, previous)| Sharing(before.record(previous)));
        Ok(admit_any(record, sharing, self.demand(cost, limit), moment)?
            .overflowed(link.is_inexact()))
    }

    #[inline(always)]
    fn demand(&self, cost: u32, limit: u32) -> Demand {
        Demand { cost, limit, grain: self.scale.grain(limit), scale: self.scale }
    }

    pub(crate) fn peek(
        &self,
        moment: Moment<'_>,
        hash: u64,
        cost: u32,
        limit: u32,
    ) -> Result<Tally, Stale> {
        let (moment, epoch) = (moment.made_precise()?, moment.epoch());
        let Found { payload, shared } = self.table(epoch).find(hash, epoch);
        let current = self.generation(epoch).record(Link(payload)).map(Record::history);
        let (view, inexact) = match current {
            Some(own) if !shared => {
                let previous = Some(own.record.previous(own.head));
                (View { current, previous, within_limit: true }, Link(payload).is_inexact())
            }
            _ => {
                let (before, link) = self.find_previous(epoch, hash);
                let previous = before.record(link).map(Record::history);
                (View { current, previous, within_limit: false }, shared || link.is_shared())
            }
        };
        let (counted, reset) =
            view.assess(self.demand(cost, limit), moment, moment.monotonic_offset()?);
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
            Some(record) if !link.is_shared() => record.reset(period).map(|()| true),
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

    pub(crate) fn scrub(&self, period: Period<'_>) -> Result<(), Stale> {
        self.generations.iter().try_for_each(|generation| generation.scrub(period))
    }

    /// The link to the key's record in this window, which it gets now if it has none.
    fn open(&self, period: Period<'_>, hash: u64) -> Result<Link, Stale> {
        let generation = self.generation(period.epoch());
        // Starts fetching the slot that a first use looks at next.
        self.table(period.epoch().offset(-1)).home(hash);
        let cell = generation.table.claim(generation.table.home(hash), period)?;
        match Link(cell.value.payload()) {
            Link::NONE => generation.open(cell, self.seal_previous(period, hash)?, period),
            link => Ok(link),
        }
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
