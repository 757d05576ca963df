//! How long to wait after a refusal.

use core::time::Duration;

pub(super) const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST_GUESS: Duration = Duration::from_secs(30);
const MOST_JITTER: Duration = Duration::from_secs(1);

/// The wait after the last of `refusals` in a row. `reset` is that of a limit with no room left.
pub(super) fn wait(
    retry_after: Option<Duration>,
    reset: Option<Duration>,
    refusals: u32,
) -> Duration {
    match (retry_after, reset) {
        // Zero comes from a server that rounds down, and would use up every retry at once.
        (Some(Duration::ZERO), _) => SHORTEST,
        (Some(retry_after), _) => retry_after,
        (None, Some(reset)) => reset.max(SHORTEST),
        (None, None) => {
            (SHORTEST * 2u32.saturating_pow(refusals.saturating_sub(1))).min(LONGEST_GUESS)
        }
    }
}

/// Up to a tenth of `wait`, so that clients refused together do not return together.
///
/// The moment of a response's arrival is random enough for that, and needs no seed.
pub(super) fn jitter(wait: Duration, now: Duration) -> Duration {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let fraction = (now.as_nanos() as u64).wrapping_mul(GOLDEN_RATIO) >> 54;
    (wait / 10).min(MOST_JITTER) * fraction as u32 / 1_024
}
