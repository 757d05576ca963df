//! Epochs, and the stamps that tie a word to one.

const SHIFT: u32 = 50;

/// The furthest that a stamp can be ahead of the current epoch.
const MAX_AHEAD: u64 = 2;

/// The age at which a stamp is brought forward, long before the epochs wrap round to it.
const OLD: u64 = 2_048;

/// A count of rollovers. It wraps at 2^14, and never runs backwards when the clock does.
///
/// It is kept in the top 14 bits, which is where every stamped word has its stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Epoch(u64);

impl Epoch {
    /// The bits of a stamped word that are not its stamp.
    pub(crate) const REST: u64 = (1 << SHIFT) - 1;

    #[inline(always)]
    pub(crate) const fn of(word: u64) -> Self {
        Self(word & !Self::REST)
    }

    #[inline(always)]
    pub(crate) const fn number(self) -> u64 {
        self.0 >> SHIFT
    }

    #[inline(always)]
    pub(crate) const fn plus(self, rollovers: u64) -> Self {
        Self(self.0.wrapping_add(rollovers << SHIFT))
    }

    #[inline(always)]
    pub(crate) const fn minus(self, rollovers: u64) -> Self {
        Self(self.0.wrapping_sub(rollovers << SHIFT))
    }

    /// `rest` with this epoch as its stamp.
    #[inline(always)]
    pub(crate) const fn stamp(self, rest: u64) -> u64 {
        self.0 | rest
    }

    /// The rest of a word that has this epoch as its stamp.
    #[inline(always)]
    pub(crate) const fn unstamp(self, word: u64) -> Option<u64> {
        let rest = word ^ self.0;
        if rest >> SHIFT == 0 { Some(rest) } else { None }
    }

    /// The rollovers from this epoch to the word's stamp. A past stamp gives a large number.
    #[inline(always)]
    pub(crate) const fn until(self, word: u64) -> u64 {
        word.wrapping_sub(self.0) >> SHIFT
    }

    /// Whether the word's stamp is this epoch or a coming one.
    #[inline(always)]
    pub(crate) const fn is_covered_by(self, word: u64) -> bool {
        self.was_covered_by(word, 0)
    }

    /// Whether the word's stamp is no more than `rollovers` in the past.
    #[inline(always)]
    pub(crate) const fn was_covered_by(self, word: u64, rollovers: u64) -> bool {
        self.minus(rollovers).until(word) <= rollovers + MAX_AHEAD
    }

    /// The word with an old stamp brought forward to one that is still in the past.
    pub(crate) const fn scrubbed(self, word: u64) -> u64 {
        if word == 0 || self.was_covered_by(word, OLD) {
            return word;
        }
        self.minus(MAX_AHEAD + 1).stamp(word & Self::REST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_are_read_rightly_across_the_wrap() {
        for now in (0..6).map(|n| Epoch::of(0).minus(3).plus(n)) {
            let covers = |stamp: Epoch| now.is_covered_by(stamp.stamp(Epoch::REST));
            assert_eq!([now.minus(1), now, now.plus(2)].map(covers), [false, true, true]);

            let aged = |age| now.minus(age).stamp(7);
            assert!(now.was_covered_by(aged(2), 2) && !now.was_covered_by(aged(3), 2));
            let scrubbed = [0, aged(OLD), aged(OLD + 1)].map(|word| now.scrubbed(word));
            assert_eq!(scrubbed, [0, aged(OLD), aged(3)]);
        }
    }
}
