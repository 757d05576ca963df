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
        // Each thread that is giving a key its first record may hold a spare one.
        let spare = if cfg!(ratewindow_loom) { 0 } else { max_keys / 16 + 256 };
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
        Some(self.record_at((link.0 >> Link::INDEX_SHIFT).checked_sub(1)?))
    }

    #[inline(always)]
    fn record_at(&self, index: u64) -> Record<'_> {
        let first = index as usize % RECORDS_PER_BLOCK * self.words_per_record;
        let block = self.blocks[index as usize / RECORDS_PER_BLOCK].as_flattened();
        Record(&block[first..][..self.words_per_record])
    }

    /// The key's link in `epoch`.
    #[inline]
    pub(super) fn find(&self, hash: u64, epoch: Epoch) -> Link {
        Link(self.table.find(hash, epoch).payload)
    }

    /// Links an empty cell to a new record, which goes on from `previous` of the generation `before`.
    ///
    /// Returns no link if stalled threads hold all the spares, and is stale if another thread was quicker.
    pub(super) fn open(
        &self,
        cell: Cell<'_>,
        (before, previous): (&Self, Link),
        period: Period<'_>,
    ) -> Result<Link, Stale> {
        let Some(index) = self.take(period)? else { return Ok(Link::NONE) };
        let link = Link::new(index, cell.shared, previous);
        let history = before.record(previous).filter(|_| !cell.shared).map(Record::history);
        self.record_at(index).restart(history, period)?;
        if cell.write(Stamped::new(period.epoch(), link.0)) {
            return Ok(link);
        }
        // The record goes straight back if nobody has taken a later one.
        if !period.write(&self.taken, Stamped::new(period.epoch(), index + 1).0, index) {
            self.record_at(index).abandon(period)?;
        }
        Err(Stale)
    }

    /// The next unused record. Once all have been handed out, it goes round for an abandoned one.
    fn take(&self, period: Period<'_>) -> Result<Option<u64>, Stale> {
        let capacity = self.capacity as u64;
        let mut passed = 0;
        while passed < capacity {
            let (seen, taken) = period.read(&self.taken)?;
            let next = if taken + 1 == 2 * capacity { capacity } else { taken + 1 };
            if period.write(&self.taken, seen, next) {
                match taken.checked_sub(capacity) {
                    None => return Ok(Some(taken)),
                    Some(index) if self.record_at(index).adopt(period) => return Ok(Some(index)),
                    Some(_) => passed += 1,
                }
            }
        }
        Ok(None)
    }

    pub(super) fn scrub(&self, period: Period<'_>) -> Result<(), Stale> {
        period.scrub(&self.taken)?;
        self.table.scrub(period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abandoned_records_are_used_once_the_rest_have_gone() {
        let generation = Generation::new(1, 60).unwrap();
        let current = Word::new(Stamped::new(Epoch::FIRST, 0).0);
        let period = Period::load(&current);
        let take = || generation.take(period).unwrap();
        let last = generation.capacity as u64 - 1;
        assert!((0..=last).all(|index| take() == Some(index)));
        for index in [7, 3, last, 0, last] {
            assert_eq!(take(), None);
            generation.record_at(index).abandon(period).unwrap();
            assert_eq!(take(), Some(index));
        }
    }
}
