//! The keys and records of one window. Two generations take turns.

use alloc::boxed::Box;

use crossbeam_utils::CachePadded;

use super::head::Head;
use super::record::{self, Record};
use crate::atomic::Word;
use crate::epoch::{Epoch, Stamped};
use crate::lines::Lines;
use crate::table::{Cell, Growth, Table};
use crate::timeline::{Moment, Stale};

/// Smaller steps than the fixed window's, and later, as there are two tables to pay for.
const GROWTH: Growth = Growth { factor: 3, probes: 12 };

/// The payload `| record's index + 1 | shared: 1 |`, or zero for no record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Link(pub(super) u64);

impl Link {
    pub(super) const NONE: Self = Self(0);

    const fn new(index: u64, shared: bool) -> Self {
        Self((index + 1) << 1 | shared as u64)
    }

    #[inline(always)]
    pub(super) fn load(word: &Word, epoch: Epoch) -> Self {
        Self(Stamped(word.load()).payload_in(epoch).unwrap_or(0))
    }

    #[inline(always)]
    pub(super) const fn is_shared(self) -> bool {
        self.0 & 1 == 1
    }
}

pub(super) struct Generation {
    /// Each word links to a record.
    pub(super) table: Table,
    planes: Box<[Lines]>,
    capacity: usize,
    /// Stamped: the records handed out. They go in order, so resident memory follows the keys.
    taken: CachePadded<Word>,
}

impl Generation {
    pub(super) fn new(max_keys: usize, entries: u32) -> Option<Self> {
        let table = Table::new(max_keys, GROWTH)?;
        // The spares cover records lost when threads race to give one key its first.
        let spare = if cfg!(ratewindow_loom) { 0 } else { max_keys / 16 + 64 };
        let capacity = table.cells().checked_add(spare)?;
        let planes = (0..record::lines_for(entries)).map(|_| Lines::zeroed(capacity));
        let planes = planes.collect::<Option<_>>()?;
        Some(Self { table, planes, capacity, taken: CachePadded::default() })
    }

    #[inline(always)]
    pub(super) fn record(&self, link: Link) -> Option<Record<'_>> {
        let index = (link.0 as usize >> 1).checked_sub(1)?;
        Some(Record::new(&self.planes, index))
    }

    /// The key's link in `epoch`.
    #[inline]
    pub(super) fn find(&self, hash: u64, epoch: Epoch) -> Link {
        Link(self.table.find(hash, epoch).payload)
    }

    /// Links an empty cell to a new record that follows `previous`.
    ///
    /// Returns no link if the records have run out, and is stale if another thread was quicker.
    pub(super) fn open(
        &self,
        cell: Cell<'_>,
        previous: Link,
        moment: Moment<'_>,
    ) -> Result<Link, Stale> {
        let Some((index, record)) = self.take(moment)? else { return Ok(Link::NONE) };
        restart(record, previous, moment)?;
        let link = Link::new(index, cell.shared);
        if cell.write(Stamped::new(moment.epoch(), link.0)) {
            return Ok(link);
        }
        // The record can go back only if nobody has taken a later one.
        let _ = moment.write(&self.taken, Stamped::new(moment.epoch(), index + 1).0, index);
        Err(Stale)
    }

    fn take(&self, moment: Moment<'_>) -> Result<Option<(u64, Record<'_>)>, Stale> {
        loop {
            let (seen, index) = moment.read(&self.taken)?;
            if index >= self.capacity as u64 {
                return Ok(None);
            }
            if moment.write(&self.taken, seen, index + 1) {
                return Ok(self.record(Link::new(index, false)).map(|record| (index, record)));
            }
        }
    }
}

/// Empties a record. The head changes last, which fails any admission that saw the old link.
pub(super) fn restart(record: Record<'_>, previous: Link, moment: Moment<'_>) -> Result<(), Stale> {
    moment.update(record.previous_word(), |_| Stamped::new(moment.epoch(), previous.0).0)?;
    moment.update(record.head_word(), |head| Head(head).next_life().0)?;
    Ok(())
}
