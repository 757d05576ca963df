use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Clock;

/// The system's wall clock. Times before 1970 count as 1970.
///
/// A limiter follows this time by default, but takes shortcuts, such as the kernel's coarse clock,
/// where they give the same answer. To make it ask the system for the precise time on every call,
/// pass this clock to [`Builder::clock`](crate::Builder::clock).
///
/// `wasm32-unknown-unknown` has no such clock, and reading this one there panics.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    #[inline]
    fn unix_millis(&self) -> u64 {
        u64::try_from(since_epoch().as_millis()).unwrap_or(u64::MAX)
    }

    /// Wakes at the start of that millisecond, so that a series of sleeps does not drift.
    #[cfg(feature = "wait")]
    fn sleep_until(&self, unix_millis: u64) -> super::Sleep<'_> {
        let left = self.time_until(unix_millis).unwrap_or_default();
        alloc::boxed::Box::pin(futures_timer::Delay::new(left))
    }
}

#[cfg(feature = "wait")]
impl SystemClock {
    /// The time until that millisecond begins, or `None` if it already has.
    pub(crate) fn time_until(self, unix_millis: u64) -> Option<Duration> {
        Duration::from_millis(unix_millis).checked_sub(since_epoch())
    }
}

#[inline]
fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
