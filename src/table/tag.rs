use crate::epoch::Epoch;

const EPOCH_MASK: u16 = 0x7fff;
const CLAIMED: u16 = 0x8000;

/// `| fingerprint: 48 | claimed: 1 | epoch: 15 |`. A slot with a tag of another epoch is free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag(pub(super) u64);

impl Tag {
    pub(super) const BLANK: Self = Self(0);

    #[inline(always)]
    pub(super) const fn new(hash: u64, epoch: Epoch) -> Self {
        Self(hash << u16::BITS | Self::stamp(epoch) as u64)
    }

    #[inline(always)]
    const fn stamp(epoch: Epoch) -> u16 {
        epoch.number() as u16 | CLAIMED
    }

    #[inline(always)]
    pub(super) const fn is_held_in(self, epoch: Epoch) -> bool {
        self.0 as u16 == Self::stamp(epoch)
    }

    pub(super) const fn age_in(self, epoch: Epoch) -> u32 {
        (Self::stamp(epoch).wrapping_sub(self.0 as u16) & EPOCH_MASK) as u32
    }
}
