//! The 42 bits of a key's word that hold its log, or lead to it: `| form: 2 | rest: 40 |`.
//!
//! | Form | Rest | Meaning |
//! |---|---|---|
//! | single | time 28, units 12 | One entry. Zero is no entry. |
//! | pair | time 21, gap 19 | Two entries of one unit each. |
//! | lump | rough time 8, units 32 | All that counted when the log could not grow, dated at its newest. |
//! | segment | size 7, place 33 | The newest segment of a longer log. Both are in pairs of words. |

use super::frame::{Frame, ROUGH_BITS, TIME_BITS, Time};
use super::short::Short;

const REST_BITS: u32 = 40;
const PAIR: u64 = 1 << REST_BITS;
const LUMP: u64 = 2 << REST_BITS;
const SEGMENT: u64 = 3 << REST_BITS;

const SINGLE_UNIT_BITS: u32 = REST_BITS - TIME_BITS;
const GAP_BITS: u32 = 19;
const LUMP_UNIT_BITS: u32 = REST_BITS - ROUGH_BITS;
const PLACE_BITS: u32 = 33;

/// The most words that a link can reach.
pub(super) const MAX_WORDS: u64 = 2 << PLACE_BITS;

#[derive(Clone, Copy)]
pub(super) struct Link(pub(super) u64);

impl Link {
    pub(super) const BITS: u32 = REST_BITS + 2;

    /// Bits above the link's are ignored.
    #[inline(always)]
    pub(super) const fn from_low_bits(word: u64) -> Self {
        Self(word % (1 << Self::BITS))
    }

    /// `None` if no exact form has room for it.
    #[inline(always)]
    pub(super) fn holding(short: Short, frame: Frame) -> Option<Self> {
        let Short { earlier, time, units } = short;
        let Some(earlier) = earlier else {
            let single = frame.store(time) << SINGLE_UNIT_BITS | u64::from(units);
            return (units >> SINGLE_UNIT_BITS == 0).then_some(Self(single));
        };
        let times = (frame.store(time) << GAP_BITS | u64::from(time - earlier)) % PAIR;
        // The gap can be a whole window, and the time's bits have to tell three windows apart.
        (units == 1 && frame.window() >> GAP_BITS == 0).then_some(Self(PAIR | times))
    }

    pub(super) fn lump(time: Time, units: u32, frame: Frame) -> Self {
        Self(LUMP | frame.store_rough(time) << LUMP_UNIT_BITS | u64::from(units))
    }

    /// A link to the `words` words from `index`. Both are even.
    #[inline(always)]
    pub(super) const fn to_segment(index: usize, words: usize) -> Self {
        Self(SEGMENT | (words as u64 / 2 - 1) << PLACE_BITS | (index as u64 / 2))
    }

    #[inline(always)]
    pub(super) const fn is_segment(self) -> bool {
        self.0 >= SEGMENT
    }

    #[inline(always)]
    pub(super) const fn is_exact_and_short(self) -> bool {
        self.0 < LUMP
    }

    /// A segment's index and its number of words.
    #[inline(always)]
    pub(super) const fn extent(self) -> (usize, usize) {
        let (place, size) = (self.0 % (1 << PLACE_BITS), (self.0 % PAIR) >> PLACE_BITS);
        ((2 * place) as usize, 2 * size as usize + 2)
    }

    /// The log of a link that is not to a segment.
    #[inline(always)]
    pub(super) fn short(self, frame: Frame) -> Short {
        if self.0 < PAIR {
            let units = self.0 as u32 % (1 << SINGLE_UNIT_BITS);
            Short { earlier: None, time: frame.load(self.0 >> SINGLE_UNIT_BITS), units }
        } else if self.0 < LUMP {
            let time = frame.load(self.0 >> GAP_BITS) % (1 << (REST_BITS - GAP_BITS));
            Short {
                earlier: Some(time.wrapping_sub(self.0 as u32 % (1 << GAP_BITS))),
                time,
                units: 1,
            }
        } else {
            let time = frame.load_rough(self.0 >> LUMP_UNIT_BITS);
            Short { earlier: None, time, units: self.0 as u32 }
        }
    }
}
