//! A bucket's arithmetic. Time is counted in ticks, chosen so that a unit is a whole number of them.

use crate::quota::gcd;

/// The most ticks in one window of the timeline. Three windows then fit in 42 bits.
pub(super) const MAX_TICKS: u64 = 1 << 40;
const FRACTION_BITS: u32 = 30;

#[derive(Clone, Copy)]
pub(super) struct Rate {
    /// The ticks in which one unit refills.
    pub(super) unit: u64,
    /// The ticks in a millisecond, in fixed point and rounded down.
    per_milli: u64,
    /// One tick if a millisecond is not a whole number of them. A refill starts so much later.
    pub(super) slack: u64,
    /// The ticks in one window of the timeline.
    pub(super) per_window: u64,
}

impl Rate {
    /// `limit` units in `window` milliseconds, on a timeline whose windows are `length` long.
    ///
    /// It is exact if a millisecond and a unit can both be whole ticks. If not, times are rounded
    /// to a tick, towards a later refill. The timeline is the one that serves this limit.
    #[inline]
    pub(super) fn new(limit: u32, window: u64, length: u64) -> Self {
        Self::undivided(limit, window, length)
            .unwrap_or_else(|| Self::divided(limit, window, length))
    }

    /// The same, if the ticks fit without looking for a common factor or rounding.
    #[inline(always)]
    pub(super) fn undivided(limit: u32, window: u64, length: u64) -> Option<Self> {
        let limit = u64::from(limit.max(1));
        let per_window = limit.checked_mul(length).filter(|&ticks| ticks <= MAX_TICKS)?;
        Some(Self { unit: window, per_milli: limit << FRACTION_BITS, slack: 0, per_window })
    }

    fn divided(limit: u32, window: u64, length: u64) -> Self {
        let limit = u64::from(limit);
        let units = (u128::from(limit) * u128::from(length)).div_ceil(window.into());
        let unit = (window / gcd(limit, window)).min((u128::from(MAX_TICKS) / units) as u64);
        let (per_milli, is_cut) = divide(u128::from(limit) * u128::from(unit), window);
        let slack = u64::from(is_cut || per_milli.trailing_zeros() < FRACTION_BITS);
        Self::with(unit, per_milli, slack, length)
    }

    /// The same in ticks that do not depend on the limit, for a bucket that several keys share.
    pub(super) fn common(limit: u32, window: u64, length: u64) -> Self {
        let per_milli = MAX_TICKS / length;
        let unit = (u128::from(window) * u128::from(per_milli)).div_ceil(limit.max(1).into());
        Self::with(unit as u64, per_milli << FRACTION_BITS, 0, length)
    }

    #[inline(always)]
    fn with(unit: u64, per_milli: u64, slack: u64, length: u64) -> Self {
        let rate = Self { unit, per_milli, slack, per_window: 0 };
        Self { per_window: rate.ticks(length), ..rate }
    }

    /// The last tick that is not after an offset of `millis`.
    #[inline(always)]
    pub(super) fn ticks(self, millis: u64) -> u64 {
        ((u128::from(millis) * u128::from(self.per_milli)) >> FRACTION_BITS) as u64
    }

    /// The milliseconds in which `ticks` are sure to have passed.
    #[inline(always)]
    pub(super) fn millis(self, ticks: u64) -> u64 {
        let (whole, is_cut) = divide(ticks.into(), self.per_milli);
        whole + u64::from(is_cut)
    }
}

/// Divides in fixed point, and says whether the result was rounded down.
#[inline(always)]
fn divide(whole: u128, by: u64) -> (u64, bool) {
    let scaled = whole << FRACTION_BITS;
    match u64::try_from(scaled) {
        // Several times as fast as a division in 128 bits.
        Ok(scaled) => (scaled / by, scaled % by != 0),
        Err(_) => ((scaled / u128::from(by)) as u64, scaled % u128::from(by) != 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_has_slack_unless_a_millisecond_is_whole_ticks() {
        let mut random = fastrand::Rng::with_seed(5);
        let rates = (0..10_000).map(|_| (random.u32(1..), random.u64(100..1 << 35)));
        // With a power of two, the fraction of a tick fits in the fixed point.
        for (limit, window) in rates.flat_map(|(limit, any)| [(limit, any), (limit, 1 << 20)]) {
            let rate = Rate::new(limit, window, window);
            let is_whole = (u64::from(limit) * rate.unit) % window == 0;
            assert_eq!(rate.slack, u64::from(!is_whole), "{limit} in {window} ms");
        }
    }
}
