//! The keys and records of one window. Two generations take turns.

use alloc::boxed::Box;

use crossbeam_utils::CachePadded;

use super::record::{self, Record};
use crate::atomic::Word;
use crate::epoch::{Epoch, Stamped};
use crate::lines::{Lines, WORDS_PER_LINE};
use crate::period::{Period, Stale};
use crate::table::{Cell, Growth, Table};

/// Smaller steps than the fixed window's, and later, as there are two tables to pay for.
const GROWTH: Growth = Growth { factor: 3, probes: 12 };

/// Linux refuses one reservation that is larger than its memory, but grants several smaller ones.
const RECORDS_PER_BLOCK: usize = 1 << 18;

/// The payload `| record's index + 1 | refused: 1 | inexact: 1 | shared: 1 |`, or zero for no record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Link(pub(super) u64);

impl Link {
    pub(super) const NONE: Self = Self(0);
    const SHARED: u64 = 1;
    const INEXACT: u64 = 2;
    pub(super) const REFUSED: u32 = 4;
    const INDEX_SHIFT: u32 = 3;

    const fn new(index: u64, shared: bool, previous: Self) -> Self {
        let inherited = if previous.is_shared() { Self::INEXACT } else { 0 };
        let flags = if shared { Self::SHARED | Self::INEXACT } else { inherited };
        Self((index + 1) << Self::INDEX_SHIFT | flags)
    }

    /// Whether the key was refused in this window. Only a hint, to pick the quicker path.
    #[inline(always)]
    pub(super) const fn was_refused(self) -> bool {
        self.0 & Self::REFUSED as u64 != 0
    }

    /// Whether other keys use the record too.
    #[inline(always)]
    pub(super) const fn is_shared(self) -> bool {
        self.0 & Self::SHARED != 0
    }

    /// Whether the record is shared, or started from one that was.
    #[inline(always)]
    pub(super) const fn is_inexact(self) -> bool {
        self.0 & Self::INEXACT != 0
    }
}

pub(super) struct Generation {
    /// Each word links to a record.
    pub(super) table: Table,
    blocks: Box<[Lines]>,
    words_per_record: usize,
    capacity: usize,
    /// Stamped: the records handed out. They go in order, so resident memory follows the keys.
    taken: CachePadded<Word>,
}

impl Generation {
    pub(super) fn new(max_keys: usize, entries: u32) -> Option<Self> {
        let table = Table::new(max_keys, GROWTH)?;
        // The spares cover records lost when threads race to give one key its first.
        let spare = if cfg!(ratewindow_loom) { 0 } else { max_keys / 16 + 64 };
        let (capacity, lines_per_record) = (table.cells() + spare, record::lines_for(entries));
        let sizes = (0..capacity).step_by(RECORDS_PER_BLOCK).map(|first| capacity - first);
        let blocks =
            sizes.map(|left| Lines::zeroed(left.min(RECORDS_PER_BLOCK) * lines_per_record));
        let blocks = blocks.collect::<Option<_>>()?;
        Some(Self {
            table,
            blocks,
            words_per_record: lines_per_record * WORDS_PER_LINE,
            capacity,
            taken: CachePadded::default(),
        })
    }

    #[inline(always)]
    pub(super) fn record(&self, link: Link) -> Option<Record<'_>> {
        let index = ((link.0 >> Link::INDEX_SHIFT) as usize).checked_sub(1)?;
        let first = index % RECORDS_PER_BLOCK * self.words_per_record;
        let block = self.blocks[index / RECORDS_PER_BLOCK].as_flattened();
        Some(Record(&block[first..][..self.words_per_record]))
    }

    /// The key's link in `epoch`.
    #[inline]
    pub(super) fn find(&self, hash: u64, epoch: Epoch) -> Link {
        Link(self.table.find(hash, epoch).payload)
    }

    /// Links an empty cell to a new record, which goes on from `previous` of the generation `before`.
    ///
    /// Returns no link if the records have run out, and is stale if another thread was quicker.
    pub(super) fn open(
        &self,
        cell: Cell<'_>,
        (before, previous): (&Self, Link),
        period: Period<'_>,
    ) -> Result<Link, Stale> {
        let Some(index) = self.take(period)? else { return Ok(Link::NONE) };
        let link = Link::new(index, cell.shared, previous);
        let history = before.record(previous).map(Record::history);
        self.record(link).ok_or(Stale)?.restart(history, period)?;
        if cell.write(Stamped::new(period.epoch(), link.0)) {
            return Ok(link);
        }
        // The record can go back only if nobody has taken a later one.
        let _ = period.write(&self.taken, Stamped::new(period.epoch(), index + 1).0, index);
        Err(Stale)
    }

    fn take(&self, period: Period<'_>) -> Result<Option<u64>, Stale> {
        loop {
            let (seen, index) = period.read(&self.taken)?;
            if index >= self.capacity as u64 {
                return Ok(None);
            }
            if period.write(&self.taken, seen, index + 1) {
                return Ok(Some(index));
            }
        }
    }
}
