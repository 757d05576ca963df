//! Giving a key a slot: its first in an epoch, or one in a larger level.
//!
//! Growing is one swap of the extent, and copies nothing. Each key moves when it is next used: its
//! old word is frozen, and the new word starts from that payload.

use core::ops::Range;

use super::extent::Extent;
use super::shard::{Shard, Sight};
use super::{Cell, Table};
use crate::atomic::Word;
use crate::epoch::{Epoch, Stamped};
use crate::period::{Period, Stale};

impl Table {
    #[inline(never)]
    pub(super) fn claim_anywhere(&self, hash: u64, period: Period<'_>) -> Result<Cell<'_>, Stale> {
        let epoch = period.epoch();
        let extent = self.extent_in(period)?;
        // Looked at first, these cache misses overlap the one in the top level.
        let newcomer = !self.has_slot_in(extent.outgrown(), hash, epoch);
        let Some(word) = self.slot_in(extent.top(), hash, period)? else {
            return self.claim_without_room(hash, extent, period);
        };
        let seen = Stamped(word.load());
        if seen.is_live_in(epoch) {
            return Ok(Cell { word, seen: seen.0, value: seen, shared: false });
        }
        let payload = if newcomer { 0 } else { self.freeze(extent.outgrown(), hash, period)? };
        // A thread in a larger level either finds our tag and freezes the word, or fails us here.
        // So does one in a later epoch, which stamps the extent before it writes anything else.
        if self.extent() != extent {
            return Err(Stale);
        }
        let cell = Cell { word, seen: seen.0, value: Stamped::new(epoch, payload), shared: false };
        if payload == 0 { Ok(cell) } else { cell.installed() }
    }

    #[inline(always)]
    fn extent_in(&self, period: Period<'_>) -> Result<Extent, Stale> {
        loop {
            let extent = self.extent();
            if extent.0.is_live_in(period.epoch()) {
                return Ok(extent);
            }
            period.confirm()?;
            self.change_extent(extent, extent.starting(period.epoch()));
        }
    }

    fn change_extent(&self, seen: Extent, new: Extent) {
        // If the swap fails, another thread has made this change or a later one.
        let _ = self.extent.swap_from(seen.0.0, new.0.0);
    }

    /// The word of the key's slot in `level`. `None` if other keys hold all that it could have.
    #[inline(always)]
    fn slot_in(&self, level: usize, hash: u64, period: Period<'_>) -> Result<Option<&Word>, Stale> {
        for line in self.levels[level].probes(hash) {
            if let Some(word) = Shard(&self.lines[line]).claim(hash, period)? {
                return Ok(Some(word));
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn has_slot_in(&self, mut levels: Range<usize>, hash: u64, epoch: Epoch) -> bool {
        levels.any(|level| matches!(self.search(level, hash, epoch), Sight::Found(_)))
    }

    /// Freezes the key's words in `levels`, and returns the payload that it has come to.
    #[inline(never)]
    fn freeze(&self, levels: Range<usize>, hash: u64, period: Period<'_>) -> Result<u64, Stale> {
        let (epoch, mut payload) = (period.epoch(), 0);
        for level in levels {
            if let Sight::Found(word) = self.search(level, hash, epoch) {
                let frozen = period.update(word, |seen| {
                    Stamped::new(epoch, Stamped(seen).payload_in(epoch).unwrap_or(payload))
                        .moved()
                        .0
                })?;
                payload = Stamped(frozen).payload();
            }
        }
        Ok(payload)
    }

    /// Grows the table. At full size a key keeps the slot that it has in a smaller level, so that a
    /// flood evicts nobody, and shares an overflow counter only if it has none.
    #[cold]
    #[inline(never)]
    fn claim_without_room(
        &self,
        hash: u64,
        extent: Extent,
        period: Period<'_>,
    ) -> Result<Cell<'_>, Stale> {
        let epoch = period.epoch();
        if extent.top() < self.last_level {
            self.change_extent(extent, extent.grown());
            return Err(Stale);
        }
        for level in extent.outgrown().rev() {
            let Sight::Found(word) = self.search(level, hash, epoch) else { continue };
            // Slots can be taken late. One above that came first may not have seen this one.
            if self.has_slot_in(level + 1..extent.top(), hash, epoch) {
                return Err(Stale);
            }
            let below = self.freeze(extent.outgrown().start..level, hash, period)?;
            // An empty slot may have been taken late, after the key began to share. It stays unused.
            let first = Stamped::new(epoch, below);
            let first = if below == 0 { first.moved() } else { first };
            let kept = |seen| if Stamped(seen).epoch() == epoch { seen } else { first.0 };
            let value = Stamped(period.update(word, kept)?);
            if value.is_live_in(epoch) {
                return Ok(Cell { word, seen: value.0, value, shared: false });
            } else if value.payload() != 0 {
                return Err(Stale);
            }
            break;
        }
        let word = self.shared_word(hash);
        let (seen, payload) = period.read(word)?;
        // A later epoch may have taken the key's own slot from under the search.
        period.confirm()?;
        Ok(Cell { word, seen, value: Stamped::new(epoch, payload), shared: true })
    }
}

impl Cell<'_> {
    /// Writes a moved payload at once, so that a refused key also stops paying for the move.
    fn installed(self) -> Result<Self, Stale> {
        if self.write(self.value) { Ok(Self { seen: self.value.0, ..self }) } else { Err(Stale) }
    }
}
