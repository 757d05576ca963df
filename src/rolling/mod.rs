//! The rolling window: what a key spent in this aligned window, and what has not yet expired of
//! the one before.

mod generation;
mod head;
mod history;
mod record;
mod scale;

use self::generation::{Generation, Link, restart};
use self::head::Head;
use self::history::History;
use self::record::Record;
use self::scale::Scale;
use crate::decision::Verdict;
use crate::epoch::Epoch;
use crate::table::{Found, Table};
use crate::timeline::{Moment, Stale};
use crate::{Quota, Stats, Tally};

pub(crate) struct Rolling {
    generations: [Generation; 2],
    scale: Scale,
}

/// Both of a key's records, as of one load of their heads.
#[derive(Clone, Copy)]
struct View<'a> {
    current: History<'a>,
    previous: History<'a>,
    shared: bool,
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
    pub(crate) fn charge(
        &self,
        mut moment: Moment<'_>,
        hash: u64,
        cost: u32,
        limit: u32,
    ) -> Result<Tally, Stale> {
        let link = self.open(moment, hash)?;
        let Some(record) = self.generation(moment.epoch()).record(link) else {
            return Ok(Tally::new(limit.into(), moment.now(), moment.end()).overflowed(true));
        };
        loop {
            let previous = |record: Record<'_>| match link.is_shared() {
                true => self.seal_previous(moment, hash),
                false => Ok(Link::load(record.previous_word(), moment.epoch())),
            };
            let current = History::of(Some(record), self.scale.units_per_entry(limit));
            let view = self.view(moment, current, link.is_shared(), previous(record)?, limit);

            // Only a refusal of one unit can do with the coarse clock: it has no time to record,
            // and the first expiry that could change it is its own reset.
            let at_most = u64::from(view.current.count()) + u64::from(view.previous.count());
            if cost != 1 || at_most < limit.into() {
                moment = moment.made_precise()?;
            }
            // Taken after the head was loaded, this is never behind the key's last admission.
            let offset = moment.monotonic_offset()?;
            let (counted, reset) = self.assess(view, moment, offset, cost, limit);
            moment.confirm()?;

            let fits = Verdict::of(counted, cost, limit) == Verdict::Fits;
            if !moment.is_precise() && (fits || !moment.is_sure_of(reset)) {
                moment = moment.made_precise()?;
                continue;
            }
            // Keys with different limits cannot share a log, so their units all stay in the head.
            let units = if link.is_shared() { u32::MAX } else { self.scale.units_per_entry(limit) };
            let settled = match fits {
                true => record.admit(current.head, cost, self.scale.stamp(offset), units),
                false => record.head() == current.head,
            };
            if settled {
                return Ok(Tally::new(counted, moment.now(), reset).overflowed(view.shared));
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
        loop {
            let Found { payload, shared } = self.table(epoch).find(hash, epoch);
            let link = Link(payload);
            let record = self.generation(epoch).record(link);
            let current = History::of(record, self.scale.units_per_entry(limit));
            let previous = match record {
                Some(record) if !shared => Link::load(record.previous_word(), epoch),
                _ => self.find_previous(epoch, hash),
            };
            let view = self.view(moment, current, shared, previous, limit);
            let offset = moment.monotonic_offset()?;
            let (counted, reset) = self.assess(view, moment, offset, cost, limit);
            moment.confirm()?;
            if record.is_none_or(|record| record.head() == current.head) {
                return Ok(Tally::new(counted, moment.now(), reset).overflowed(view.shared));
            }
        }
    }

    pub(crate) fn reset(&self, moment: Moment<'_>, hash: u64) -> Result<bool, Stale> {
        let epoch = moment.epoch();
        moment.monotonic_offset()?;
        let found = self.table(epoch).find(hash, epoch);
        if found.shared || (found.payload == 0 && self.find_previous(epoch, hash) == Link::NONE) {
            return moment.confirm().map(|()| !found.shared);
        }
        let link = self.open(moment, hash)?;
        let Some(record) = self.generation(epoch).record(link).filter(|_| !link.is_shared()) else {
            return Ok(false);
        };
        restart(record, Link::NONE, moment)?;
        Ok(true)
    }

    pub(crate) fn stats(&self, moment: Moment<'_>, capacity: usize) -> Result<Stats, Stale> {
        let offset = moment.made_precise()?.monotonic_offset()?;
        let (epoch, before) = (moment.epoch(), moment.epoch().offset(-1));
        let (current, previous) = (self.generation(epoch), self.generation(before));
        let live_head = |link| {
            let head = previous.record(Link(link))?.head();
            (head.count() > 0 && self.scale.expiry(head.last()) > offset).then_some(head)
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
    fn open(&self, moment: Moment<'_>, hash: u64) -> Result<Link, Stale> {
        let generation = self.generation(moment.epoch());
        let cell = generation.table.claim(hash, moment)?;
        match Link(cell.value.payload()) {
            Link::NONE => generation.open(cell, self.seal_previous(moment, hash)?, moment),
            link => Ok(link),
        }
    }

    fn find_previous(&self, epoch: Epoch, hash: u64) -> Link {
        let before = epoch.offset(-1);
        self.generation(before).find(hash, before)
    }

    /// Finds the key's record of the window before, and makes any late admission to it fail.
    fn seal_previous(&self, moment: Moment<'_>, hash: u64) -> Result<Link, Stale> {
        let link = self.find_previous(moment.epoch(), hash);
        if let Some(record) = self.generation(moment.epoch().offset(-1)).record(link) {
            moment.update(record.head_word(), |head| Head(head).sealed().0)?;
        }
        Ok(link)
    }

    #[inline(always)]
    fn view<'a>(
        &'a self,
        moment: Moment<'_>,
        current: History<'a>,
        shared: bool,
        previous: Link,
        limit: u32,
    ) -> View<'a> {
        let record = self.generation(moment.epoch().offset(-1)).record(previous);
        View {
            current,
            previous: History::of(record, self.scale.units_per_entry(limit)),
            shared: shared || previous.is_shared(),
        }
    }

    /// The units that count at `offset`, and the reset for a request of `cost`.
    #[inline(always)]
    fn assess(
        &self,
        View { current, previous, .. }: View<'_>,
        moment: Moment<'_>,
        offset: u64,
        cost: u32,
        limit: u32,
    ) -> (u64, u64) {
        let expired = previous.expired_at(offset, self.scale);
        let lingering = u64::from(previous.count() - expired);
        let counted = lingering + u64::from(current.count());
        // The reset is when one unit expires: the oldest, or the last that is in the way.
        let older = (counted + u64::from(cost)).saturating_sub(u64::from(limit) + 1);
        let reset = if counted == 0 || Verdict::of(counted, cost, limit) == Verdict::NeverFits {
            moment.end() + self.scale.expiry(self.scale.stamp(offset))
        } else if older < lingering {
            moment.start() + self.scale.expiry(previous.stamp_after(expired + older as u32))
        } else {
            moment.end() + self.scale.expiry(current.stamp_after((older - lingering) as u32))
        };
        (counted, reset)
    }
}
