use std::time::{SystemTime, UNIX_EPOCH};

use super::Clock;

/// The system's wall clock. Times before 1970 count as 1970.
///
/// A limiter uses it by default, and then also reads the kernel's cheaper coarse clock wherever
/// that gives the same answer. Passing it to [`Builder::clock`](crate::Builder::clock) turns the
/// coarse clock off.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    #[inline]
    fn unix_millis(&self) -> u64 {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        u64::try_from(since.as_millis()).unwrap_or(u64::MAX)
    }
}
