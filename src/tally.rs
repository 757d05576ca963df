use crate::decision::Verdict;
use crate::{Decision, Quota, Terms};

/// One key's count at the moment of a call, from which a store makes a [`Decision`].
///
/// You need this only to write a store of your own, or to make a decision for a test.
///
/// ```
/// use ratewindow::{Quota, Tally, Terms};
///
/// let tally = Tally::new(60, 1_750_000_068_000, 1_750_000_080_000);
/// let decision = tally.check(Quota::per_minute(60), Terms::new());
/// assert_eq!(decision.retry_after_secs(), Some(12));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    pub(crate) counted: u64,
    now: u64,
    pub(crate) reset: u64,
    overflowed: bool,
}

impl Tally {
    /// A tally in which the key had spent `counted` units before this call. For a token bucket,
    /// those are the units missing from a full bucket, rounded up.
    ///
    /// The reset is the end of a fixed window. For other quotas it is when Remaining next rises or,
    /// if the call does not fit, when it will fit.
    #[inline]
    pub const fn new(counted: u64, now_unix_millis: u64, reset_unix_millis: u64) -> Self {
        Self { counted, now: now_unix_millis, reset: reset_unix_millis, overflowed: false }
    }

    #[inline]
    pub(crate) const fn overflowed(self, overflowed: bool) -> Self {
        Self { overflowed: self.overflowed | overflowed, ..self }
    }

    /// The decision for a check, which spends its cost if that fits.
    #[inline]
    pub const fn check(self, quota: Quota, terms: Terms) -> Decision {
        self.charged(terms.cost(), terms.burst_under(quota), quota)
    }

    /// The decision for a peek, which spends nothing.
    #[inline]
    pub const fn peek(self, quota: Quota, terms: Terms) -> Decision {
        self.peeked(terms.cost(), terms.burst_under(quota), quota)
    }

    #[inline(always)]
    pub(crate) const fn charged(self, cost: u32, burst: u32, quota: Quota) -> Decision {
        let peek = self.peeked(cost, burst, quota);
        let after = self.counted.saturating_add(cost as u64);
        if after <= burst as u64 {
            Decision { available: burst - after as u32, ..peek }
        } else {
            peek
        }
    }

    #[inline(always)]
    const fn peeked(self, cost: u32, burst: u32, quota: Quota) -> Decision {
        Decision {
            verdict: Verdict::of(self.counted, cost, burst),
            overflowed: self.overflowed,
            local: false,
            limit: burst,
            available: (burst as u64).saturating_sub(self.counted) as u32,
            now: self.now,
            reset: self.reset,
            window_millis: quota.refill_millis(),
        }
    }
}
