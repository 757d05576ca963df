//! The word of a slot: `| stamp: 14 | live: 1 | frozen: 1 | resets: 4 | payload: 44 |`.
//!
//! The stamp is the last epoch in which the word matters. Once that has passed, the slot is free.
//!
//! | Status | Meaning |
//! |---|---|
//! | blank | Never written. The whole word is zero. |
//! | vacant | The last key's count was cleared, so that the tag can change hands. |
//! | live | The count of the key in the tag. |
//! | frozen | That count, which is moving to another slot and can no longer change here. |

use crate::engine::time::Epoch;

const FROZEN: u64 = 1 << 48;
pub(super) const LIVE: u64 = 1 << 49;

const RESETS_SHIFT: u32 = 44;
const RESETS: u64 = 15 << RESETS_SHIFT;
const PAYLOAD: u64 = (1 << RESETS_SHIFT) - 1;

/// In a vacant word: its key has gone elsewhere, and no count may be written here.
const ABANDONED: u64 = 1 << 16;
/// Keeps a vacant word from being zero.
const VACANT: u64 = 1 << 17;
/// In a vacant word: one more than the last epoch in which another key relied on its being held.
const PINNED_SHIFT: u32 = 18;
const PINNED: u64 = 0xffff << PINNED_SHIFT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct State(pub(super) u64);

impl State {
    /// A count of nothing that lasts through `epoch`.
    #[inline(always)]
    pub(crate) const fn empty(epoch: Epoch) -> Self {
        Self(epoch.stamp(LIVE))
    }

    /// The state as it stands in `epoch`: itself, or an empty one if it has expired.
    #[inline(always)]
    pub(crate) const fn or_empty(self, epoch: Epoch) -> Self {
        if self.lasts_through(epoch) { self } else { Self::empty(epoch) }
    }

    #[inline(always)]
    pub(crate) const fn lasts_through(self, epoch: Epoch) -> bool {
        epoch.is_covered_by(self.0)
    }

    /// For how many epochs after `epoch` a state that has not expired will last.
    #[inline(always)]
    pub(crate) const fn epochs_after(self, epoch: Epoch) -> u64 {
        epoch.until(self.0)
    }

    pub(crate) const fn stamp(self) -> Epoch {
        Epoch::of(self.0)
    }

    #[inline(always)]
    pub(crate) const fn payload(self) -> u64 {
        self.0 & PAYLOAD
    }

    #[inline(always)]
    pub(crate) const fn plus(self, units: u32) -> Self {
        Self(self.0 + units as u64)
    }

    /// The same key's next state, which lasts through `epoch`.
    #[inline(always)]
    pub(crate) const fn holding(self, payload: u64, epoch: Epoch) -> Self {
        Self(epoch.stamp(LIVE | self.0 & RESETS | payload))
    }

    /// How often the key was reset, modulo 16.
    #[inline(always)]
    pub(crate) const fn resets(self) -> u8 {
        ((self.0 & RESETS) >> RESETS_SHIFT) as u8
    }

    pub(crate) const fn after_reset(self) -> Self {
        Self(Epoch::of(self.0).stamp(LIVE | self.0.wrapping_add(1 << RESETS_SHIFT) & RESETS))
    }

    #[inline(always)]
    pub(super) const fn is_live(self) -> bool {
        self.0 & LIVE != 0
    }

    /// Whether it is live or frozen.
    #[inline(always)]
    pub(super) const fn has_count(self) -> bool {
        self.0 & (LIVE | FROZEN) != 0
    }

    /// Whether it has a count that has not expired.
    #[inline(always)]
    pub(super) const fn counts_in(self, epoch: Epoch) -> bool {
        self.has_count() & self.lasts_through(epoch)
    }

    #[inline(always)]
    pub(super) const fn is_blank(self) -> bool {
        self.0 == 0
    }

    /// A vacant word notes the ticket of the tag that it replaces. Any other ticket is a new key's.
    #[inline(always)]
    pub(super) const fn vacant(old_ticket: u16, epoch: Epoch) -> Self {
        Self(epoch.stamp(VACANT | old_ticket as u64))
    }

    #[inline(always)]
    pub(super) const fn old_ticket(self) -> u16 {
        self.0 as u16
    }

    /// Whether a word without a count was abandoned.
    #[inline(always)]
    pub(super) const fn is_abandoned(self) -> bool {
        self.0 & ABANDONED != 0
    }

    pub(super) const fn abandoned(self) -> Self {
        Self(self.0 | ABANDONED)
    }

    pub(super) const fn pinned(self, epoch: Epoch) -> Self {
        Self(self.0 & !PINNED | (epoch.number() + 1) << PINNED_SHIFT)
    }

    pub(super) const fn frozen(self) -> Self {
        Self(self.0 & !LIVE | FROZEN)
    }

    /// A live copy of a live or frozen word.
    pub(super) const fn thawed(self) -> Self {
        Self(self.0 & !FROZEN | LIVE)
    }
}
