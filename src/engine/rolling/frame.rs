//! How the times of admissions fit in a few bits. Pure arithmetic.
//!
//! Only the low bits of a time are stored. They are enough, since a log is read only in the window
//! in which it was written and the next, and held nothing older than a window then. The bits that a
//! short window does not need make it unlikely that a word ever holds the same value twice.

use crate::engine::Retry;
use crate::engine::time::Window;

pub(super) const TIME_BITS: u32 = 28;
const TIME_MASK: u64 = (1 << TIME_BITS) - 1;

pub(super) const ROUGH_BITS: u32 = 8;

/// A key with this many entries in one window has its times rounded, so that they merge.
pub(super) const EXACT_ENTRIES: usize = 65_535;

/// A number of ticks since the start of the window two before the current one.
pub(super) type Time = u32;

/// The current window and the two before. A tick is a millisecond, for windows of up to a day.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    window: u64,
    tick_shift: u32,
    /// In ticks since 1970, wrapping.
    base: u64,
}

/// The present.
#[derive(Clone, Copy)]
pub(super) struct Now {
    /// In Unix milliseconds.
    pub(super) millis: u64,
    /// The time of an admission, which is rounded up.
    pub(super) time: Time,
    /// The latest time that has expired.
    pub(super) cutoff: Time,
}

impl Frame {
    /// Three windows fit in the stored bits, with room for times that were rounded up.
    pub(super) fn tick_shift(window: u64) -> u32 {
        ((window * 49 / 16).ilog2() + 1).saturating_sub(TIME_BITS)
    }

    #[inline(always)]
    pub(super) fn new(current: Window<'_>, window: u64, tick_shift: u32) -> Self {
        Self { window, tick_shift, base: ticks(current.end().wrapping_sub(3 * window), tick_shift) }
    }

    /// In milliseconds.
    #[inline(always)]
    pub(super) fn window(self) -> u64 {
        self.window
    }

    #[inline(always)]
    pub(super) fn store(self, time: Time) -> u64 {
        self.base.wrapping_add(time.into()) & TIME_MASK
    }

    /// Bits above the time's are ignored.
    #[inline(always)]
    pub(super) fn load(self, stored: u64) -> Time {
        (stored.wrapping_sub(self.base) & TIME_MASK) as Time
    }

    #[inline(always)]
    pub(super) fn is_current(self, time: Time) -> bool {
        u64::from(time) >= ticks(2 * self.window, self.tick_shift)
    }

    /// Read this after the log, so that no entry was dropped as expired at a later time.
    #[inline(always)]
    pub(super) fn now(self, current: Window<'_>) -> Result<Now, Retry> {
        let millis = current.latest()?;
        let time = |millis| ticks(millis, self.tick_shift).wrapping_sub(self.base) as Time;
        Ok(Now {
            millis,
            time: time(millis.wrapping_sub(1)) + 1,
            cutoff: time(millis.wrapping_sub(self.window)),
        })
    }

    /// In Unix milliseconds.
    #[inline(always)]
    pub(super) fn expiry(self, time: Time) -> u64 {
        (self.base.wrapping_add(time.into()) << self.tick_shift).wrapping_add(self.window)
    }

    /// Rounds up to one of about [`EXACT_ENTRIES`] times in a window.
    #[inline(always)]
    pub(super) fn rounded(self, time: Time) -> Time {
        time.next_multiple_of(self.rounding_step())
    }

    #[inline(always)]
    fn rounding_step(self) -> Time {
        (self.window >> self.tick_shift).div_ceil(EXACT_ENTRIES as u64) as Time
    }

    /// Rounds up by about 1/32 of a window at most, so that the time takes only [`ROUGH_BITS`].
    #[inline(always)]
    pub(super) fn store_rough(self, time: Time) -> u64 {
        // A refund looks for its units at their rounded time or later.
        let (time, shift) = (time + (self.rounding_step() - 1), self.rough_shift());
        ticks(self.base.wrapping_add(time.into()).wrapping_add((1 << shift) - 1), shift)
            % (1 << ROUGH_BITS)
    }

    #[inline(always)]
    pub(super) fn load_rough(self, stored: u64) -> Time {
        let (shift, base) = (self.rough_shift(), ticks(self.base, self.rough_shift()));
        self.load(base.wrapping_add(stored.wrapping_sub(base) % (1 << ROUGH_BITS)) << shift)
    }

    fn rough_shift(self) -> u32 {
        (self.window >> self.tick_shift).ilog2() - 5
    }
}

/// Rounds down. The windows before the first one of 1970 have negative times.
#[inline(always)]
fn ticks(time: u64, shift: u32) -> u64 {
    (time as i64 >> shift) as u64
}
