//! One try at spending from a record.

use super::record::Record;
use super::view::{Demand, View};
use crate::Tally;
use crate::decision::Verdict;
use crate::period::Stale;
use crate::timeline::Moment;

/// A key that shares its record, with its own record of the window before. Such keys each have a
/// past and a limit of their own, so the shared record holds no copy and no log.
#[derive(Clone, Copy)]
pub(super) struct Sharing<'a>(pub(super) Option<Record<'a>>);

/// Refuses one unit to a key that is known to have none. This has no time to record, so it can do
/// with the coarse clock.
#[inline(always)]
pub(super) fn refuse_if_barred(
    record: Record<'_>,
    limit: u32,
    moment: Moment<'_>,
) -> Option<Tally> {
    let until = record.barred_until();
    let barred = moment.now < until
        && moment.start() + moment.monotonic_offset().ok()? < until
        && moment.is_sure_of(until);
    moment.period.confirm().ok()?;
    barred.then_some(Tally::new(limit.into(), moment.now, until))
}

#[inline(always)]
pub(super) fn admit(
    record: Record<'_>,
    sharing: Option<Sharing<'_>>,
    demand: Demand,
    moment: Moment<'_>,
) -> Result<Tally, Stale> {
    let Demand { cost, limit, grain, scale } = demand;
    // Reading the precise clock takes about as long as the record takes to arrive.
    record.prefetch();
    let moment = moment.made_precise()?;
    let current = record.history();
    let previous = match sharing {
        Some(Sharing(before)) => before.map(Record::history),
        None => Some(record.previous(current.head)),
    };
    let view = View { current: Some(current), previous, within_limit: sharing.is_none() };

    // Taken after the head was loaded, this is never behind the key's last admission.
    let offset = moment.monotonic_offset()?;
    let (counted, reset) = view.assess(demand, moment, offset);
    moment.period.confirm()?;
    if Verdict::of(counted, cost, limit) != Verdict::Fits {
        if record.head() != current.head {
            return Err(Stale);
        }
        if cost == 1 && sharing.is_none() {
            record.bar_until(current.head, reset, moment.period)?;
        }
        return Ok(Tally::new(counted, moment.now, reset));
    }
    let complete = if sharing.is_some() { 0 } else { grain.entries_in(current.head.count()) };
    let stamp = scale.stamp(offset);
    // Units that have not completed an entry take this admission's time.
    let redated = complete == 0 && reset >= moment.end;
    let reset = if redated { moment.end + scale.expiry(stamp) } else { reset };
    let admitted = record.admit(current.head, cost, stamp, complete);
    if admitted { Ok(Tally::new(counted, moment.now, reset)) } else { Err(Stale) }
}

/// The one copy of [`admit`] for all but the usual request.
#[inline(never)]
pub(super) fn admit_any(
    record: Record<'_>,
    sharing: Option<Sharing<'_>>,
    demand: Demand,
    moment: Moment<'_>,
) -> Result<Tally, Stale> {
    admit(record, sharing, demand, moment)
}
