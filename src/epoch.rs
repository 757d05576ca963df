//! Epochs, and the words that carry one.

const EPOCH_BITS: u32 = 28;
const PAYLOAD_BITS: u32 = u64::BITS - EPOCH_BITS;
const EPOCH_MASK: u32 = (1 << EPOCH_BITS) - 1;

/// A count of rollovers. It wraps, and never runs backwards when the clock does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Epoch(u32);

impl Epoch {
    #[inline(always)]
    pub(crate) const fn number(self) -> u32 {
        self.0
    }

    #[inline]
    pub(crate) const fn offset(self, rollovers: i32) -> Self {
        Self(self.0.wrapping_add_signed(rollovers) & EPOCH_MASK)
    }

    pub(crate) const fn since(self, earlier: Self) -> u32 {
        self.0.wrapping_sub(earlier.0) & EPOCH_MASK
    }
}

/// `| payload: 36 | epoch: 28 |`. In any other epoch the payload counts as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamped(pub(crate) u64);

impl Stamped {
    /// Bits of `payload` beyond the 36 are dropped.
    #[inline(always)]
    pub(crate) const fn new(epoch: Epoch, payload: u64) -> Self {
        Self(payload << EPOCH_BITS | epoch.0 as u64)
    }

    #[inline(always)]
    pub(crate) const fn epoch(self) -> Epoch {
        Epoch(self.0 as u32 & EPOCH_MASK)
    }

    #[inline(always)]
    pub(crate) const fn payload(self) -> u64 {
        self.0 >> EPOCH_BITS
    }

    #[inline(always)]
    pub(crate) const fn payload_in(self, epoch: Epoch) -> u64 {
        if self.epoch().0 == epoch.0 { self.payload() } else { 0 }
    }
}

// The payload holds the index of any window, and an offset into any window.
const _: () = {
    use crate::quota::{LAST_UNIX_MILLIS, MAX_WINDOW_MILLIS, MIN_WINDOW_MILLIS};
    assert!(LAST_UNIX_MILLIS / MIN_WINDOW_MILLIS < 1 << PAYLOAD_BITS);
    assert!(MAX_WINDOW_MILLIS < 1 << PAYLOAD_BITS);
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epochs_wrap_without_touching_the_payload() {
        let last = Epoch(0).offset(-1);
        assert_eq!(last.number(), (1 << 28) - 1);
        assert_eq!(last.offset(2), Epoch(1));
        assert_eq!(Epoch(1).since(last), 2);
        let word = Stamped::new(last, (1 << 36) - 2);
        assert_eq!((word.epoch(), word.payload()), (last, (1 << 36) - 2));
        assert_eq!(word.payload_in(Epoch(0)), 0);
    }
}
