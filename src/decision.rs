use core::time::Duration;

/// Whether a cost fits, ordered by how long the caller has to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Fits,
    FitsLater,
    NeverFits,
}

impl Verdict {
    #[inline]
    pub(crate) const fn of(counted: u64, cost: u32, limit: u32) -> Self {
        if cost > limit || limit == 0 {
            Self::NeverFits
        } else if counted.saturating_add(cost as u64) <= limit as u64 || cost == 0 {
            Self::Fits
        } else {
            Self::FitsLater
        }
    }
}

/// The result of one check, with everything that its response headers need.
///
/// All of its values come from one atomic step, so they agree with each other under concurrency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a refused request goes through unless you look at the decision"]
pub struct Decision {
    pub(crate) verdict: Verdict,
    pub(crate) overflowed: bool,
    pub(crate) local: bool,
    pub(crate) limit: u32,
    pub(crate) available: u32,
    pub(crate) now: u64,
    pub(crate) reset: u64,
    pub(crate) window_millis: u64,
}

impl Decision {
    /// Whether the request is allowed. For a peek, whether it would be.
    #[inline]
    pub const fn is_allowed(&self) -> bool {
        matches!(self.verdict, Verdict::Fits)
    }

    /// Whether the request would be refused however long it waited, because its cost is above the
    /// [limit](Self::limit) or the limit is 0.
    #[inline]
    pub const fn can_never_fit(&self) -> bool {
        matches!(self.verdict, Verdict::NeverFits)
    }

    /// Whether the limiter had [run out of
    /// room](crate::guide::windows#when-there-are-too-many-keys), so that the count may be too
    /// high.
    ///
    /// Such a key may be refused early, but is never admitted beyond its limit.
    #[inline]
    pub const fn is_overflowed(&self) -> bool {
        self.overflowed
    }

    /// Whether this process decided by itself, because a shared store such as Redis could not reach
    /// its server.
    ///
    /// It is always `false` for a [`Limiter`](crate::Limiter).
    #[inline]
    pub const fn is_local(&self) -> bool {
        self.local
    }

    /// Marks the decision as [local](Self::is_local). You need this only in a store of your own.
    #[inline]
    pub const fn into_local(self) -> Self {
        Self { local: true, ..self }
    }

    /// The Limit header: the limit that applies to this key or, for a token bucket, the burst.
    #[inline]
    pub const fn limit(&self) -> u32 {
        self.limit
    }

    /// The Remaining header: the units left after this request, or 0 if it was refused.
    #[inline]
    pub const fn remaining(&self) -> u32 {
        if self.is_allowed() { self.available } else { 0 }
    }

    /// The units that are left, even after a refusal. If a cost of 10 is refused with 3 left, this
    /// is 3 and [`remaining`](Self::remaining) is 0.
    #[inline]
    pub const fn available(&self) -> u32 {
        self.available
    }

    /// The Reset header in Unix seconds, rounded up.
    ///
    /// This is the end of a fixed window. On other quotas it is when Remaining next rises or,
    /// after a refusal, when the request would fit.
    #[inline]
    pub const fn reset_unix_secs(&self) -> u64 {
        whole_secs(self.reset)
    }

    /// The time until the reset in seconds, rounded up, and at least 1.
    #[inline]
    pub const fn reset_after_secs(&self) -> u64 {
        whole_secs(self.wait_millis())
    }

    /// The Retry-After header, in seconds. It is `None` if the request is allowed, and never
    /// `Some(0)`.
    #[inline]
    pub const fn retry_after_secs(&self) -> Option<u64> {
        if self.is_allowed() { None } else { Some(self.reset_after_secs()) }
    }

    /// How long a refused caller should sleep, not rounded to seconds.
    ///
    /// It is never too short. On the system clock it can be a few milliseconds too long.
    #[inline]
    pub const fn retry_after(&self) -> Option<Duration> {
        if self.is_allowed() { None } else { Some(Duration::from_millis(self.wait_millis())) }
    }

    /// The length of the quota's window. For a token bucket, the time in which a whole burst refills.
    #[inline]
    pub const fn window(&self) -> Duration {
        Duration::from_millis(self.window_millis)
    }

    #[inline]
    pub(crate) const fn wait_millis(&self) -> u64 {
        if self.reset > self.now { self.reset - self.now } else { 1 }
    }
}

/// The decision that is reported for several limits, and the position of the limit that made it.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub(crate) position: usize,
    pub(crate) decision: Decision,
}

impl Summary {
    /// The starting value of a fold: any real decision replaces it.
    pub(crate) const NO_LIMIT: Self = Self {
        position: 0,
        decision: Decision {
            verdict: Verdict::Fits,
            overflowed: false,
            local: false,
            limit: u32::MAX,
            available: u32::MAX,
            now: 0,
            reset: 0,
            window_millis: 0,
        },
    };

    pub(crate) fn of(decisions: impl IntoIterator<Item = Decision>) -> Self {
        let each = decisions.into_iter().enumerate();
        each.map(|(position, decision)| Self { position, decision }).fold(Self::NO_LIMIT, Self::and)
    }

    /// Picks the refusal with the longest wait, or else the tighter pass.
    #[inline(always)]
    pub(crate) fn and(self, later: Self) -> Self {
        let (a, b) = (self.decision, later.decision);
        let is_tighter = if a.is_allowed() && b.is_allowed() {
            Tightness::new(b.available, b.reset) < Tightness::new(a.available, a.reset)
        } else {
            (a.verdict, a.wait_millis()) < (b.verdict, b.wait_millis())
        };
        // Selecting field by field keeps the values in registers. Selecting a whole decision would
        // copy it through memory, which stalls the next check.
        macro_rules! pick {
            ($($field:ident).+) => {
                if is_tighter { later.$($field).+ } else { self.$($field).+ }
            };
        }
        let decision = Decision {
            verdict: pick!(decision.verdict),
            overflowed: a.overflowed | b.overflowed,
            local: a.local | b.local,
            limit: pick!(decision.limit),
            available: pick!(decision.available),
            now: pick!(decision.now),
            reset: pick!(decision.reset),
            window_millis: pick!(decision.window_millis),
        };
        Self { position: pick!(position), decision }
    }
}

/// Orders the limits that let a request pass: least left first, and in a tie the later reset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tightness(u128);

impl Tightness {
    /// Every limit is tighter than this.
    pub(crate) const NONE: Self = Self(u128::MAX);

    #[inline(always)]
    pub(crate) const fn new(left: u32, reset: u64) -> Self {
        Self((left as u128) << u64::BITS | !reset as u128)
    }
}

/// Rounds up, in half the instructions of `div_ceil`.
#[inline]
const fn whole_secs(millis: u64) -> u64 {
    if millis == 0 { 0 } else { (millis - 1) / 1_000 + 1 }
}
