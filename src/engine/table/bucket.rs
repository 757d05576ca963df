//! One cache line of the table: four tags, then their four words.

use super::Cell;
use super::slot::{Slot, Tag};
use super::state::State;
use crate::engine::Retry;
use crate::engine::memory::{Line, WORDS_PER_LINE, prefetch};
use crate::engine::time::{Epoch, Period};

pub(super) const SLOTS: usize = WORDS_PER_LINE / 2;

#[derive(Clone, Copy)]
pub(crate) struct Bucket<'a>(pub(super) &'a Line);

/// Where a key belongs in a bucket.
pub(super) enum Place<'a> {
    /// Its slot, whose word is live or awaits its count.
    Own(Slot<'a>),
    Free {
        slot: Slot<'a>,
        /// Whether the key can have no older slot in this level.
        is_only: bool,
    },
    /// Other keys hold every slot, and will for the rest of the epoch.
    Full,
}

impl<'a> Bucket<'a> {
    #[inline(always)]
    pub(crate) fn prefetch(self) {
        prefetch(&self.0[0]);
    }

    #[inline(always)]
    pub(super) fn slot(self, index: usize) -> Slot<'a> {
        Slot::load(&self.0[index % SLOTS], &self.0[SLOTS + index % SLOTS])
    }

    /// The key's cell, if this is its first bucket and it has a live word here.
    ///
    /// An expired word may belong to the slot's last key. It is then no longer there to be swapped.
    #[inline(always)]
    pub(crate) fn cell(self, hash: u64, period: Period<'_>) -> Option<Cell<'a>> {
        // Half of each tag is enough to pick the slot. It is a sum and not a search, as the
        // processor could not predict which slot it is.
        let is_own = |index: usize| self.0[index].load() as u32 == hash as u32;
        let slot = self.slot((1..SLOTS).map(|index| index * usize::from(is_own(index))).sum());
        (slot.is_live_for(hash) && period.confirm().is_ok()).then(|| Cell::own(slot))
    }

    /// The key's live word if it has one here, or else the first slot that is its own or free.
    #[inline(always)]
    pub(super) fn place(
        self,
        hash: u64,
        period: Period<'_>,
        span: u64,
    ) -> Result<Place<'a>, Retry> {
        let epoch = period.epoch();
        // Words come before tags: the tag of a slot that was seen to be held is final.
        let uncounted = mask(|index| !self.state(index).counts_in(epoch));
        let own = self.tags_for(hash);
        if let Some(slot) = self.slots_in(own).find(|slot| slot.is_live_for(hash)) {
            return Ok(Place::Own(slot));
        }
        for slot in self.slots_in(uncounted) {
            let awaits_count = slot.awaits_count(epoch);
            if slot.tag.is_for(hash) && (slot.state.is_live() || awaits_count) {
                return Ok(Place::Own(slot));
            } else if !slot.is_held(epoch) {
                let is_only = own == 0 && (slot.was_never_held() || !self.was_full(epoch, span));
                return Ok(Place::Free { slot, is_only });
            } else if awaits_count {
                slot.pin(period, epoch.plus(span))?;
            }
        }
        Ok(Place::Full)
    }

    #[inline(always)]
    pub(super) fn is_full(self, epoch: Epoch) -> bool {
        mask(|index| !self.slot(index).is_held(epoch)) == 0
    }

    /// Whether a key that went past this bucket when it was full could still have a count.
    #[inline(always)]
    pub(super) fn was_full(self, epoch: Epoch, span: u64) -> bool {
        mask(|index| !self.slot(index).was_held(epoch, span)) == 0
    }

    /// Slots are first used in order, so the last one tells.
    #[inline(always)]
    pub(super) fn was_ever_full(self) -> bool {
        !self.slot(SLOTS - 1).was_never_held()
    }

    /// Whether the key has no tag here, and cannot have gone past.
    #[inline(always)]
    pub(super) fn never_had(self, hash: u64) -> bool {
        self.tags_for(hash) == 0 && !self.was_ever_full()
    }

    /// The slots that have the key's tag.
    #[inline(always)]
    pub(super) fn tagged(self, hash: u64) -> impl Iterator<Item = Slot<'a>> {
        self.slots_in(self.tags_for(hash)).filter(move |slot| slot.tag.is_for(hash))
    }

    #[inline(always)]
    fn tags_for(self, hash: u64) -> u32 {
        mask(|index| Tag(self.0[index].load()).is_for(hash))
    }

    #[inline(always)]
    fn state(self, index: usize) -> State {
        State(self.0[SLOTS + index].load())
    }

    #[inline(always)]
    fn slots_in(self, mut mask: u32) -> impl Iterator<Item = Slot<'a>> {
        core::iter::from_fn(move || {
            let index = (mask != 0).then(|| mask.trailing_zeros())?;
            mask &= mask - 1;
            Some(self.slot(index as usize))
        })
    }
}

/// A bit for each slot that passes `test`, found without a branch.
#[inline(always)]
fn mask(test: impl Fn(usize) -> bool) -> u32 {
    (0..SLOTS).map(|index| u32::from(test(index)) << index).sum()
}
