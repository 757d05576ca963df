//! What a key may spend, and over what time.

mod calendar;

use core::time::Duration;

use crate::ConfigError;

pub(crate) const DAY_MILLIS: u64 = 86_400_000;
pub(crate) const MIN_WINDOW_MILLIS: u64 = 100;
pub(crate) const MAX_WINDOW_MILLIS: u64 = 366 * DAY_MILLIS;

/// 2180-01-01T00:00:00Z. Later readings count as this one.
pub(crate) const LAST_UNIX_MILLIS: u64 = 6_626_966_400_000;

/// A rate limit: how many units each key may spend in a window of time.
///
/// The window is fixed, and aligned to the Unix epoch, unless you call [`rolling`](Self::rolling)
/// or [`smooth`](Self::smooth). [The guide](crate::guide::windows) helps you choose. A limit of 0
/// refuses everything.
///
/// ```
/// use ratewindow::Quota;
/// use std::time::Duration;
///
/// const API: Quota = Quota::per_minute(60);
/// let logins = Quota::new(5, Duration::from_secs(10))?.rolling();
/// let searches = Quota::per_second(10).smooth().with_burst(20)?;
/// # Ok::<(), ratewindow::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quota {
    limit: u32,
    burst: u32,
    window_millis: u64,
    /// The time in which a whole burst comes back.
    refill_millis: u64,
    algorithm: Algorithm,
    monthly: bool,
    keeps_count: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Algorithm {
    Fixed,
    Rolling,
    Smooth,
}

impl Quota {
    /// `limit` units in each `window`.
    ///
    /// # Errors
    ///
    /// [`ConfigError::Window`] unless the window is whole milliseconds from 100 ms to 366 days.
    pub const fn new(limit: u32, window: Duration) -> Result<Self, ConfigError> {
        let millis = window.as_millis();
        let in_range = millis >= MIN_WINDOW_MILLIS as u128 && millis <= MAX_WINDOW_MILLIS as u128;
        if in_range && window.subsec_nanos() % 1_000_000 == 0 {
            Ok(Self::fixed(limit, millis as u64))
        } else {
            Err(ConfigError::Window(window))
        }
    }

    /// `limit` units a second.
    pub const fn per_second(limit: u32) -> Self {
        Self::fixed(limit, 1_000)
    }

    /// `limit` units a minute.
    pub const fn per_minute(limit: u32) -> Self {
        Self::fixed(limit, 60_000)
    }

    /// `limit` units an hour.
    pub const fn per_hour(limit: u32) -> Self {
        Self::fixed(limit, 3_600_000)
    }

    /// `limit` units a day. As a fixed window, the day starts at midnight UTC.
    pub const fn per_day(limit: u32) -> Self {
        Self::fixed(limit, DAY_MILLIS)
    }

    /// `limit` units in each calendar month, in UTC.
    ///
    /// It [keeps its count](Self::keep_count) when a key's limit changes, and it cannot be rolling
    /// or smooth. A [`Limiter`](crate::Limiter) forgets its counts when the process restarts, so
    /// keep a monthly limit that customers pay for in a shared store, such as Redis.
    pub const fn per_month(limit: u32) -> Self {
        Self { monthly: true, keeps_count: true, ..Self::fixed(limit, 31 * DAY_MILLIS) }
    }

    const fn fixed(limit: u32, window_millis: u64) -> Self {
        Self {
            limit,
            burst: limit,
            window_millis,
            refill_millis: window_millis,
            algorithm: Algorithm::Fixed,
            monthly: false,
            keeps_count: false,
        }
    }

    const fn counted_by(self, algorithm: Algorithm) -> Self {
        Self { algorithm, burst: self.limit, refill_millis: self.window_millis, ..self }
    }

    /// Makes the window roll, so that no period of the window's length admits more than the limit.
    ///
    /// Each unit comes back one window after it was spent. The guide says [how exact that
    /// is](crate::guide::windows#rolling-windows).
    #[must_use]
    pub const fn rolling(self) -> Self {
        self.counted_by(Algorithm::Rolling)
    }

    /// Makes the quota a token bucket, which refills the limit evenly over the window.
    ///
    /// A key starts with a full bucket. The bucket holds as many units as the limit, unless you
    /// call [`with_burst`](Self::with_burst).
    #[must_use]
    pub const fn smooth(self) -> Self {
        if self.is_smooth() { self } else { self.counted_by(Algorithm::Smooth) }
    }

    /// Sets how many units a [`smooth`](Self::smooth) quota's bucket holds.
    ///
    /// # Errors
    ///
    /// - [`ConfigError::BurstWithoutSmooth`] if the quota is not smooth.
    /// - [`ConfigError::Burst`] if the burst is too small to reach the rate on a clock that counts
    ///   milliseconds, or so large that it would take over 366 days to refill.
    pub const fn with_burst(self, burst: u32) -> Result<Self, ConfigError> {
        if !self.is_smooth() {
            return Err(ConfigError::BurstWithoutSmooth);
        }
        if self.limit == 0 {
            return Ok(self);
        }
        let (limit, window) = (self.limit as u128, self.window_millis as u128);
        let least = self.least_burst(self.limit);
        let most = saturate(limit * MAX_WINDOW_MILLIS as u128 / window);
        if burst < least || burst > most {
            return Err(ConfigError::Burst { burst, least, most });
        }
        Ok(Self { burst, refill_millis: (burst as u128 * window).div_ceil(limit) as u64, ..self })
    }

    /// Chooses whether a key keeps its count when its limit changes.
    ///
    /// With 950 spent and the limit raised to 2,000, a kept count leaves 1,050. Otherwise the count
    /// restarts from zero, which is the default for every quota except
    /// [`per_month`](Self::per_month). Building a limiter fails if this is set on a smooth quota.
    #[must_use]
    pub const fn keep_count(self, keep: bool) -> Self {
        Self { keeps_count: keep, ..self }
    }

    /// Checks that the quota's settings are compatible. Every store does this when it is built.
    ///
    /// # Errors
    ///
    /// [`ConfigError::MonthNotFixed`] or [`ConfigError::SmoothKeptCount`].
    pub const fn validate(&self) -> Result<(), ConfigError> {
        match self.algorithm {
            Algorithm::Rolling | Algorithm::Smooth if self.monthly => {
                Err(ConfigError::MonthNotFixed)
            }
            Algorithm::Smooth if self.keeps_count => Err(ConfigError::SmoothKeptCount),
            _ => Ok(()),
        }
    }

    /// The limit for keys that do not have [their own](crate::Terms::with_limit).
    #[inline]
    pub const fn limit(&self) -> u32 {
        self.limit
    }

    /// The most that a key can spend at once under that limit. It equals the limit, unless a burst
    /// was set.
    #[inline]
    pub const fn burst(&self) -> u32 {
        self.burst
    }

    /// The window's length. For a month it is the longest, 31 days.
    #[inline]
    pub const fn window(&self) -> Duration {
        Duration::from_millis(self.window_millis)
    }

    /// Whether the window rolls.
    #[inline]
    pub const fn is_rolling(&self) -> bool {
        matches!(self.algorithm, Algorithm::Rolling)
    }

    /// Whether the quota is a token bucket.
    #[inline]
    pub const fn is_smooth(&self) -> bool {
        matches!(self.algorithm, Algorithm::Smooth)
    }

    /// Whether the window is the calendar month.
    #[inline]
    pub const fn is_monthly(&self) -> bool {
        self.monthly
    }

    /// Whether a key keeps its count when its limit changes.
    #[inline]
    pub const fn keeps_count(&self) -> bool {
        self.keeps_count
    }

    /// When the fixed window that holds the time `unix_millis` ends, in Unix milliseconds.
    pub const fn window_end(&self, unix_millis: u64) -> u64 {
        let now = if unix_millis < LAST_UNIX_MILLIS { unix_millis } else { LAST_UNIX_MILLIS };
        if self.monthly {
            calendar::first_of_next_month(now / DAY_MILLIS) * DAY_MILLIS
        } else {
            (now / self.window_millis + 1) * self.window_millis
        }
    }

    #[inline]
    pub(crate) const fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    #[inline]
    pub(crate) const fn window_millis(&self) -> u64 {
        self.window_millis
    }

    #[inline]
    pub(crate) const fn refill_millis(&self) -> u64 {
        self.refill_millis
    }

    /// The burst of a key whose own limit is `limit`.
    #[inline]
    pub(crate) const fn burst_at(&self, limit: u32) -> u32 {
        if self.burst == self.limit {
            limit
        } else if limit == self.limit {
            self.burst
        } else {
            self.scaled_burst(limit)
        }
    }

    #[inline(never)]
    const fn scaled_burst(&self, limit: u32) -> u32 {
        let scaled = saturate(self.burst as u128 * limit as u128 / self.limit as u128);
        let least = self.least_burst(limit);
        if scaled < least { least } else { scaled }
    }

    /// The smallest burst with which a caller who checks every millisecond can reach the rate
    /// `limit`.
    const fn least_burst(&self, limit: u32) -> u32 {
        let (limit, window) = (limit as u64, self.window_millis);
        if limit == 0 {
            return 0;
        }
        // A bucket of one rounds the time between units up to whole milliseconds. That is allowed
        // while it costs at most 5% of the rate, as spacing calls evenly is worth it.
        if window * 20 >= window.div_ceil(limit) * limit * 19 {
            return 1;
        }
        // A millisecond's refill has to fit on top of the largest fraction that can be left over.
        (window - gcd(limit, window) + limit).div_ceil(window) as u32
    }
}

const fn saturate(units: u128) -> u32 {
    if units > u32::MAX as u128 { u32::MAX } else { units as u32 }
}

pub(crate) const fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
