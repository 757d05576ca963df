//! Epochs, and the words that carry one.

/// Set in every epoch, so that a word that was never written belongs to none.
const WRITTEN: u32 = 1 << 26;
const EPOCH_MASK: u32 = (1 << 27) - 1;
const MOVED: u32 = 1 << 27;
const PAYLOAD_SHIFT: u32 = 28;

/// A count of rollovers. It wraps, and never runs backwards when the clock does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Epoch(u32);

impl Epoch {
    pub(crate) const FIRST: Self = Self(WRITTEN);

    #[inline(always)]
    pub(crate) const fn number(self) -> u32 {
        self.0
    }

    #[inline]
    pub(crate) const fn offset(self, rollovers: i32) -> Self {
        Self(self.0.wrapping_add_signed(rollovers) & EPOCH_MASK | WRITTEN)
    }

    pub(crate) const fn since(self, earlier: Self) -> u32 {
        self.0.wrapping_sub(earlier.0) % WRITTEN
    }
}

/// `| payload: 36 | moved: 1 | epoch: 27 |`. In any other epoch the payload counts as zero.
///
/// A moved word is frozen: its key has gone on to a larger level of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamped(pub(crate) u64);

impl Stamped {
    /// Bits of `payload` beyond the 36 are dropped.
    #[inline(always)]
    pub(crate) const fn new(epoch: Epoch, payload: u64) -> Self {
        Self(payload << PAYLOAD_SHIFT | epoch.0 as u64)
    }

    #[inline(always)]
    pub(crate) const fn epoch(self) -> Epoch {
        Epoch(self.0 as u32 & EPOCH_MASK)
    }

    #[inline(always)]
    pub(crate) const fn payload(self) -> u64 {
        self.0 >> PAYLOAD_SHIFT
    }

    /// The payload, moved or not, if the word was written in `epoch`.
    #[inline(always)]
    pub(crate) const fn payload_in(self, epoch: Epoch) -> Option<u64> {
        if self.epoch().0 == epoch.0 { Some(self.payload()) } else { None }
    }

    /// Whether the word was written in `epoch`, and has not moved.
    #[inline(always)]
    pub(crate) const fn is_live_in(self, epoch: Epoch) -> bool {
        self.0 as u32 & (MOVED | EPOCH_MASK) == epoch.0
    }

    pub(crate) const fn moved(self) -> Self {
        Self(self.0 | MOVED as u64)
    }

    /// Adds to the payload.
    #[inline(always)]
    pub(crate) const fn plus(self, amount: u32) -> Self {
        Self(self.0 + ((amount as u64) << PAYLOAD_SHIFT))
    }
}

// The payload holds the index of any window, and an offset into any window.
const _: () = {
    use crate::quota::{LAST_UNIX_MILLIS, MAX_WINDOW_MILLIS, MIN_WINDOW_MILLIS};
    assert!(LAST_UNIX_MILLIS / MIN_WINDOW_MILLIS <= Stamped(u64::MAX).payload());
    assert!(MAX_WINDOW_MILLIS <= Stamped(u64::MAX).payload());
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epochs_wrap_without_touching_the_rest_of_the_word() {
        let last = Epoch::FIRST.offset(-1);
        assert_eq!(last.number(), (1 << 27) - 1);
        assert_eq!(last.offset(1), Epoch::FIRST);
        assert_eq!(last.offset(2).since(last), 2);
        let word = Stamped::new(last, (1 << 36) - 3).plus(1);
        assert_eq!(word.payload_in(last), Some((1 << 36) - 2));
        assert_eq!(word.payload_in(Epoch::FIRST), None);
        assert_eq!(Stamped(0).payload_in(Epoch::FIRST), None);
        assert!(word.is_live_in(last) && !word.moved().is_live_in(last));
        assert_eq!(word.moved().payload_in(last), word.payload_in(last));
    }
}
