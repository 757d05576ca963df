//! Which timeline counts the keys of each limit.
//!
//! A timeline's window has to be long enough for a bucket to refill, and short enough for its ticks
//! to fit in a word. For most quotas one length suits every limit that a key can bring. But at a
//! million a day with a burst of 10, a key whose own limit is 1 needs a whole day, and a day is too
//! long for the ticks of the others.

use core::iter::successors;
use core::ops::RangeInclusive;

use super::rate::MAX_TICKS;
use crate::Quota;

/// A bucket is exact if its burst times the window in milliseconds is less than this.
const EXACT_BELOW: u128 = 1 << 32;

/// This has room for the ticks of any limit.
const SHORTEST: u64 = MAX_TICKS >> u32::BITS;

/// The length of a timeline's windows in milliseconds, and the limits that it serves.
pub(in crate::engine) struct Timescale {
    pub(in crate::engine) length: u64,
    pub(in crate::engine) limits: RangeInclusive<u32>,
}

impl Timescale {
    /// Together they serve each limit from 0 to `u32::MAX` once. A window has one, and a bucket up to four.
    pub(in crate::engine) fn all(quota: Quota) -> impl Iterator<Item = Self> {
        let longest = quota.refill_millis().next_multiple_of(quota.window_millis());
        successors(Some(Self::from(0, longest, quota)), move |longer| {
            let least = longer.limits.end().checked_add(1)?;
            Some(Self::from(least, longest_refill(least, quota), quota))
        })
    }

    fn from(least: u32, length: u64, quota: Quota) -> Self {
        let window = u128::from(quota.window_millis());
        let most_exact = u128::from(MAX_TICKS / length);
        let next_burst =
            (most_exact + 1) * u128::from(quota.burst()) / u128::from(quota.limit().max(1));
        let most = if !quota.is_smooth() {
            u128::MAX
        } else if quota.limit() > 0 && next_burst.max(1) * window < EXACT_BELOW {
            most_exact
        } else {
            // Higher limits may be rounded, but a unit still has to take at least one tick.
            u128::from(MAX_TICKS) * window / u128::from(length)
        };
        Self { length, limits: least..=most.try_into().unwrap_or(u32::MAX) }
    }
}

/// In milliseconds, for any limit from `least` up. A scaled burst is from 1 to `u32::MAX`.
fn longest_refill(least: u32, quota: Quota) -> u64 {
    let one_unit = quota.window_millis().div_ceil(least.into());
    let largest_burst = (u128::from(quota.window_millis()) << u32::BITS).div_ceil(least.into());
    (largest_burst.min(quota.refill_millis().into()) as u64).max(one_unit).max(SHORTEST)
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;
    use core::time::Duration;

    use super::*;

    #[test]
    fn every_limit_has_time_to_refill_and_ticks_that_fit() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut below = |bits: u32| random.u64(..1 << bits) >> random.u32(..bits);
        let mut most = 0;
        for _ in 0..50_000 {
            let window = below(35).clamp(100, crate::quota::MAX_WINDOW_MILLIS);
            let quota =
                Quota::new(below(32) as u32, Duration::from_millis(window)).unwrap().smooth();
            let quota = quota.with_burst(below(32) as u32).unwrap_or(quota);
            let scales: Vec<_> = Timescale::all(quota).collect();
            most = most.max(scales.len());
            for Timescale { length, limits } in scales {
                let (first, last) = limits.into_inner();
                let between = first + (below(32) % (u64::from(last - first) + 1)) as u32;
                for limit in [first.max(1), between.max(1), last] {
                    let debt = u128::from(quota.burst_at(limit)) * u128::from(window);
                    let ticks = u128::from(limit) * u128::from(length);
                    let ticks_in_one = if debt < EXACT_BELOW { 1 } else { u128::from(window) };
                    assert!(debt <= ticks, "{quota} at {limit}");
                    assert!(ticks <= ticks_in_one * u128::from(MAX_TICKS), "{quota} at {limit}");
                }
            }
        }
        assert_eq!(most, 4);
    }

    #[test]
    fn usual_quotas_need_one_timeline() {
        for text in [
            "60/min",
            "1000000/day rolling",
            "1000000/day smooth",
            "100/s smooth burst 1",
            "1/s smooth burst 256",
        ] {
            assert_eq!(Timescale::all(text.parse().unwrap()).count(), 1, "{text}");
        }
    }
}
