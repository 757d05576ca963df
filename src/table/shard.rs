//! One cache line of the table: its slots' tags, then their words.

use super::tag::Tag;
use crate::atomic::Word;
use crate::epoch::Epoch;
use crate::lines::{Line, WORDS_PER_LINE};
use crate::period::{Period, Stale};

pub(super) const SLOTS: usize = if cfg!(ratewindow_loom) { 1 } else { WORDS_PER_LINE / 2 };

/// What a look at one shard found.
pub(super) enum Sight<'a> {
    Found(&'a Word),
    /// The key is not in this level, and this is the first free slot on its way.
    Room(usize),
    Full,
}

#[derive(Clone, Copy)]
pub(super) struct Shard<'a>(pub(super) &'a Line);

impl<'a> Shard<'a> {
    /// Each tag with its word.
    #[inline(always)]
    pub(super) fn slots(self) -> impl Iterator<Item = (&'a Word, &'a Word)> {
        let (tags, words) = self.0.0.split_at(SLOTS);
        tags.iter().zip(words)
    }

    /// The word of the key's slot, if that is in this shard.
    #[inline(always)]
    pub(super) fn word_of(self, hash: u64, epoch: Epoch) -> Option<&'a Word> {
        let tag = Tag::new(hash, epoch);
        let matches = |slot: usize| Tag(self.0.0[slot].load()) == tag;
        // A sum, not a search: the processor could not predict which slot it is.
        let slot = (1..SLOTS).map(|slot| slot * usize::from(matches(slot))).sum::<usize>() % SLOTS;
        matches(slot).then(|| &self.0.0[SLOTS + slot])
    }

    #[inline(always)]
    pub(super) fn is_full(self, epoch: Epoch) -> bool {
        Tag(self.0.0[SLOTS - 1].load()).is_held_in(epoch)
    }

    #[inline(always)]
    pub(super) fn look(self, hash: u64, epoch: Epoch) -> Sight<'a> {
        // Slots fill in order and then keep their tags, so these are final for the search after.
        let is_held = |slot: usize| usize::from(Tag(self.0.0[slot].load()).is_held_in(epoch));
        let held = (0..SLOTS).rev().map(is_held).sum();
        match self.word_of(hash, epoch) {
            Some(word) => Sight::Found(word),
            None if held == SLOTS => Sight::Full,
            None => Sight::Room(held),
        }
    }

    /// Claims a slot that looked free. `None` if it has been taken since, perhaps for the same key.
    #[inline(always)]
    pub(super) fn take(
        self,
        slot: usize,
        hash: u64,
        period: Period<'_>,
    ) -> Result<Option<&'a Word>, Stale> {
        let (tag, word) = (&self.0.0[slot % SLOTS], &self.0.0[SLOTS + slot % SLOTS]);
        let seen = Tag(tag.load());
        // A later epoch's tag looks free too, and must not be evicted.
        period.confirm()?;
        let taken = !seen.is_held_in(period.epoch())
            && tag.swap_from(seen.0, Tag::new(hash, period.epoch()).0);
        Ok(taken.then_some(word))
    }
}
