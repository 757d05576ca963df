//! A log that lives in its key's word. Most keys never need more, and one swap changes it.

use super::frame::{Now, Time};
use super::growth::{self, FIRST_CAPACITY, Opening, SMALL_CAPACITY};
use super::history::{Admission, Anchor, Count, History, Reader};
use super::link::Link;
use super::segment::Entry;
use crate::engine::Retry;
use crate::engine::kind::Refund;
use crate::engine::table::Cell;

/// One entry, and perhaps a single unit before it.
#[derive(Clone, Copy)]
pub(super) struct Short {
    pub(super) earlier: Option<Time>,
    pub(super) time: Time,
    pub(super) units: u32,
}

impl Short {
    /// The part that counts, given that its oldest unit is at `count.oldest`.
    #[inline(always)]
    fn counting(self, count: Count) -> Self {
        let earlier = self.earlier.filter(|_| count.units > self.units);
        Self { earlier, units: self.units.min(count.units), ..self }
    }

    /// The word for this log and `units` more at `time`, if they fit in one.
    #[inline(always)]
    pub(super) fn plus(self, time: Time, admission: Admission<'_>) -> Option<Link> {
        let units = admission.units;
        let sum = match self {
            Self { units: 0, .. } => Self { earlier: None, time, units },
            _ if time <= self.time => Self { units: self.units + units, ..self },
            Self { earlier: None, units: 1, .. } => Self { earlier: Some(self.time), time, units },
            _ => return None,
        };
        Link::holding(sum, admission.reader.frame)
    }
}

impl History for Short {
    #[inline(always)]
    fn count_quickly(self, reader: Reader<'_>, now: Now) -> Option<Count> {
        self.count(reader, now).ok()
    }

    #[inline(always)]
    fn count(self, _: Reader<'_>, now: Now) -> Result<Count, Retry> {
        let cutoff = now.cutoff;
        let earlier = self.earlier.filter(|&earlier| earlier > cutoff);
        let units = if self.time > cutoff { self.units } else { 0 } + u32::from(earlier.is_some());
        Ok(Count { now, units, oldest: earlier.unwrap_or(self.time), expired: None })
    }

    #[inline(always)]
    fn time_of(self, _: Reader<'_>, count: Count, older: u32) -> Time {
        if older == 0 { count.oldest } else { self.time }
    }

    #[inline(always)]
    fn confirm(self, _: Reader<'_>) -> Result<(), Retry> {
        Ok(())
    }

    #[inline(always)]
    fn add(self, admission: Admission<'_>) -> Result<Option<Time>, Retry> {
        let time = admission.count.now.time;
        let link = self.counting(admission.count).plus(time, admission);
        link.map(|link| admission.publish(link, false).map(|()| time)).transpose()
    }

    #[inline(always)]
    fn grow(self, admission: Admission<'_>) -> Result<Option<Time>, Retry> {
        let Self { earlier, time, units } = self.counting(admission.count);
        // Totals may start anywhere. Starting from the time keeps a stalled swap from finding the
        // same head in memory that has been reused.
        let before = admission.count.now.millis as u32;
        let opening = Opening {
            capacity: if admission.reader.frame.is_current(admission.count.oldest) {
                FIRST_CAPACITY
            } else {
                SMALL_CAPACITY
            },
            total: before.wrapping_add(units),
            older: &[],
            newest_older: None,
            rounds: false,
        };
        growth::open(
            self,
            admission,
            opening,
            #[inline(always)]
            |ring| {
                if let Some(time) = earlier {
                    ring.push(Entry { time, before: before.wrapping_sub(1) });
                }
                if units > 0 {
                    ring.push(Entry { time, before });
                }
            },
        )
    }

    #[inline(always)]
    fn replace(self, admission: Admission<'_>, link: Link, is_lump: bool) -> Result<(), Retry> {
        admission.publish(link, is_lump)
    }

    fn take_back(
        self,
        Reader { frame, window, .. }: Reader<'_>,
        cell: Cell<'_>,
        time: Time,
        refund: &mut Refund,
    ) -> Result<bool, Retry> {
        if self.time < time || self.units < refund.units {
            return Ok(false);
        }
        let anchor = Anchor::new(cell.state, window.epoch());
        let alone = |time| Link::holding(Self { earlier: None, time, units: 1 }, frame);
        let rest = self
            .earlier
            .and_then(|earlier| alone(if earlier >= time { self.time } else { earlier }));
        // The units of a single entry or a lump are its lowest bits.
        let rest = rest.unwrap_or(Link(anchor.link().0 - u64::from(refund.units)));
        cell.write(anchor.relinked(rest, window.epoch())).map(|()| true)
    }
}
