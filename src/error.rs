use core::fmt;
use core::time::Duration;

/// An invalid setting for a [`Quota`](crate::Quota) or a [`Limiter`](crate::Limiter).
///
/// The message names the setting and its range.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigError {
    /// The window is not a whole number of milliseconds from 100 ms to 366 days.
    Window(Duration),
    /// The burst is too small to reach the rate, or would take over 366 days to refill.
    #[non_exhaustive]
    Burst {
        /// The burst that was asked for.
        burst: u32,
        /// The smallest burst that works at this rate.
        least: u32,
        /// The largest burst that works at this rate.
        most: u32,
    },
    /// A burst was set on a quota that is not smooth.
    BurstWithoutSmooth,
    /// A calendar month was made rolling or smooth.
    MonthNotFixed,
    /// [`keep_count`](crate::Quota::keep_count) was set on a smooth quota.
    SmoothKeptCount,
    /// `max_keys` is not from 1 to 2^30.
    MaxKeys(usize),
    /// The system could not reserve the table for this `max_keys`.
    OutOfMemory(usize),
    /// No clock was given, and there is no system clock, as without `std` or on
    /// `wasm32-unknown-unknown`.
    MissingClock,
    /// No seed was given, and without `std` there is no source of randomness.
    MissingSeed,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Window(window) => write!(
                f,
                "window must be whole milliseconds from 100 ms to 366 days, not {window:?}"
            ),
            Self::Burst { burst, least, most } => {
                write!(f, "at this rate, burst must be from {least} to {most}, not {burst}")
            }
            Self::BurstWithoutSmooth => f.write_str("only a smooth quota has a burst"),
            Self::MonthNotFixed => {
                f.write_str("a calendar month cannot be rolling or smooth: use 30 days")
            }
            Self::SmoothKeptCount => f.write_str("a smooth quota has no count to keep"),
            Self::MaxKeys(keys) => write!(f, "max_keys must be from 1 to 1073741824, not {keys}"),
            Self::OutOfMemory(keys) => {
                write!(f, "cannot reserve memory for a max_keys of {keys}: lower it")
            }
            Self::MissingClock => f.write_str(
                "there is no system clock without the std feature or on bare WebAssembly: \
                 call `clock` on the builder",
            ),
            Self::MissingSeed => f.write_str("without the std feature, call `seed` on the builder"),
        }
    }
}

impl core::error::Error for ConfigError {}
