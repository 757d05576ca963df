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
    /// The key is not in this level, or it would have stopped here.
    Room,
    Full,
}

#[derive(Clone, Copy)]
pub(super) struct Shard<'a>(pub(super) &'a Line);

impl<'a> Shard<'a> {
    /// Each tag with its word.
    #[inline(always)]
    pub(super) fn slots(self) -> impl Iterator<Item = (&'a Word, &'a Word)> {
        let (tags, words) = self.0.split_at(SLOTS);
        tags.iter().zip(words)
    }

    /// The word of the key's slot, if that is in this shard.
    #[inline(always)]
    pub(super) fn word_of(self, hash: u64, epoch: Epoch) -> Option<&'a Word> {
        let tag = Tag::new(hash, epoch);
        let matches = |slot: usize| Tag(self.0[slot].load()) == tag;
        // A sum, not a search: the processor could not predict which slot it is.
        let slot: usize = (1..SLOTS).map(|slot| slot * usize::from(matches(slot))).sum();
        let slot = slot & (SLOTS - 1);
        matches(slot).then(|| &self.0[SLOTS + slot])
    }

    #[inline(always)]
    pub(super) fn is_full(self, epoch: Epoch) -> bool {
        Tag(self.0[SLOTS - 1].load()).is_held_in(epoch)
    }

    #[inline(always)]
    pub(super) fn look(self, hash: u64, epoch: Epoch) -> Sight<'a> {
        // Slots fill in order and then keep their tags, so a full shard is final for the search.
        let full = self.is_full(epoch);
        match self.word_of(hash, epoch) {
            Some(word) => Sight::Found(word),
            None if full => Sight::Full,
            None => Sight::Room,
        }
    }

    /// The word of the key's slot, which is the first free one if it has none. `None` if other keys
    /// hold them all.
    #[inline(always)]
    pub(super) fn claim(self, hash: u64, period: Period<'_>) -> Result<Option<&'a Word>, Stale> {
        let epoch = period.epoch();
        loop {
            // As in `look`, the search comes after the count that it relies on.
            let bit = |slot: usize| u32::from(Tag(self.0[slot].load()).is_held_in(epoch)) << slot;
            let free = (0..SLOTS).map(bit).sum::<u32>().trailing_ones() as usize;
            let found = self.word_of(hash, epoch);
            if found.is_some() || free >= SLOTS {
                return Ok(found);
            }
            let seen = Tag(self.0[free].load());
            // A later epoch's tag looks free too, and must not be evicted.
            period.confirm()?;
            if !seen.is_held_in(epoch) && self.0[free].swap_from(seen.0, Tag::new(hash, epoch).0) {
                return Ok(Some(&self.0[SLOTS + free]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::epoch::Stamped;

    #[test]
    fn a_tag_that_a_long_stall_left_out_of_order_blocks_nobody() {
        let (line, current) = (Line::default(), Word::new(Stamped::new(Epoch::FIRST, 0).0));
        assert!(line[1].swap_from(0, Tag::new(99, Epoch::FIRST).0));
        let claim = |hash| Shard(&line).claim(hash, Period::load(&current)).unwrap();
        for (hash, slot) in [(1, 0), (2, 2), (3, 3), (1, 0)] {
            assert!(core::ptr::eq(claim(hash).unwrap(), &line[SLOTS + slot]));
        }
        assert!(claim(4).is_none());
    }
}
