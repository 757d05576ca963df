use core::time::Duration;

use crate::ConfigError;

pub(crate) const MIN_WINDOW_MILLIS: u64 = 100;
pub(crate) const MAX_WINDOW_MILLIS: u64 = 366 * 24 * 3_600_000;

/// 2180-01-01T00:00:00Z. Later readings count as this one.
pub(crate) const LAST_UNIX_MILLIS: u64 = 6_626_966_400_000;

/// How many units a key may spend in how long a window.
///
/// The window is fixed, and aligned to the Unix epoch, unless you call [`rolling`](Self::rolling).
/// A limit of 0 refuses everything.
///
/// ```
/// use ratewindow::Quota;
/// use std::time::Duration;
///
/// const API: Quota = Quota::per_minute(60);
/// let logins = Quota::new(5, Duration::from_secs(10))?.rolling();
/// # Ok::<(), ratewindow::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quota {
    limit: u32,
    window_millis: u64,
    rolling: bool,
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

    const fn fixed(limit: u32, window_millis: u64) -> Self {
        Self { limit, window_millis, rolling: false }
    }

    /// Holds the limit over every span of the window's length, wherever it starts.
    ///
    /// This is exact to the millisecond for limits up to 128 and windows up to a minute, and never
    /// admits too many. With a larger limit, or a key's own limit above the quota's, less than 1/60
    /// of the limit may stay counted until the key's next requests expire too. With a longer
    /// window, a request may count for 1/65,535 of the window longer.
    #[must_use]
    pub const fn rolling(self) -> Self {
        Self { rolling: true, ..self }
    }

    /// The limit of a key that brings none of its own.
    #[inline]
    pub const fn limit(&self) -> u32 {
        self.limit
    }

    /// The window's length.
    #[inline]
    pub const fn window(&self) -> Duration {
        Duration::from_millis(self.window_millis)
    }

    /// Whether the window rolls.
    #[inline]
    pub const fn is_rolling(&self) -> bool {
        self.rolling
    }

    #[inline]
    pub(crate) const fn window_millis(&self) -> u64 {
        self.window_millis
    }
}
