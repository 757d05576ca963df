//! The keys and records of one window. Two generations take turns.

use super::record::{self, Record};
use crate::atomic::Word;
use crate::epoch::{Epoch, Stamped};
use crate::lines::Lines;
use crate::table::{Cell, Table};
use crate::timeline::{Moment, Stale};
use crossbeam_utils::CachePadded;

/// Smaller steps than the fixed window's, as there are two tables to pay for.
const PART_GROWTH: usize = 5;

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
        Self(Stamped(word.load()).payload_in(epoch))
    }

    #[inline(always)]
    pub(super) const fn is_shared(self) -> bool {
        self.0 & 1 == 1
    }
}

pub(super) struct Generation {
    /// Each word links to a record.
    pub(super) table: Table,
    records: Lines,
    capacity: usize,
    /// Stamped: the records handed out. They go in order, so resident memory follows the keys.
    taken: CachePadded<Word>,
}

impl Generation {
    pub(super) fn new(max_keys: usize, entries: u32) -> Option<Self> {
        let table = Table::new(max_keys, PART_GROWTH)?;
        // The spares cover records lost when threads race to give one key its first.
        let spare = if cfg!(ratewindow_loom) { 0 } else { max_keys / 16 + 64 };
        let capacity = table.cells().checked_add(spare)?;
        let records = Lines::zeroed(capacity.checked_mul(record::lines_for(entries))?)?;
        Some(Self { table, records, capacity, taken: CachePadded::default() })
    }

    #[inline(always)]
    pub(super) fn record(&self, link: Link) -> Option<Record<'_>> {
        let index = (link.0 as usize >> 1).checked_sub(1)?;
        Some(Record::new(&self.records[index..], self.capacity))
    }

    /// The key's link in `epoch`.
    #[inline]
    pub(super) fn find(&self, hash: u64, epoch: Epoch) -> Link {
        self.table.find(hash, epoch).map_or(Link::NONE, |cell| Link::load(cell.word, epoch))
    }

    /// Gives a cell an empty record that follows `previous`, unless another thread is quicker.
    ///
    /// Returns the cell's link, which is none only if the records have run out.
    pub(super) fn open(
        &self,
        cell: Cell<'_>,
        previous: Link,
        moment: Moment<'_>,
    ) -> Result<Link, Stale> {
        let Some((index, record)) = self.take(moment)? else {
            return Ok(Link(moment.read(cell.word)?.1));
        };
        replace(record.previous_word(), moment, |_| Stamped::new(moment.epoch(), previous.0).0)?;
        replace(record.head_word(), moment, |head| super::head::Head(head).next_life().0)?;
        let link = Link::new(index, cell.shared);
        loop {
            let (seen, winner) = moment.read(cell.word)?;
            if winner != Link::NONE.0 {
                // Ours can go back only if nobody has taken a later one.
                let _ = moment.write(&self.taken, Stamped::new(moment.epoch(), index + 1).0, index);
                return Ok(Link(winner));
            }
            if moment.write(cell.word, seen, link.0) {
                return Ok(link);
            }
        }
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

/// Updates a record's word, unless a later epoch may have reused the record.
pub(super) fn replace(
    word: &Word,
    moment: Moment<'_>,
    update: impl Fn(u64) -> u64,
) -> Result<(), Stale> {
    loop {
        let seen = word.load();
        moment.confirm()?;
        let new = update(seen);
        if new == seen || word.swap_from(seen, new) {
            return Ok(());
        }
    }
}
