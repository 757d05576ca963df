use core::time::Duration;

/// The settings of a [`Pacer`](super::Pacer).
///
/// ```
/// use ratewindow::pacer::Pacing;
/// use std::time::Duration;
///
/// let overnight = Pacing::new().spread_evenly().with_max_wait(Duration::from_secs(3_700));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Pacing {
    pub(super) max_retries: u32,
    pub(super) max_wait: Duration,
    pub(super) spread: bool,
}

impl Pacing {
    /// The defaults: send in bursts until little is left, retry a refusal three times, and wait up
    /// to 120 s.
    pub const fn new() -> Self {
        Self { max_retries: 3, max_wait: Duration::from_secs(120), spread: false }
    }

    /// Sets how many times a refused request is retried.
    pub const fn with_max_retries(self, max_retries: u32) -> Self {
        Self { max_retries, ..self }
    }

    /// Sets the longest time to wait for the server to have room. A longer wait is reported to the
    /// caller.
    ///
    /// This applies to each wait, and not to the time that a request spends queued behind others.
    pub const fn with_max_wait(self, max_wait: Duration) -> Self {
        Self { max_wait, ..self }
    }

    /// Spaces all requests evenly until the reset. By default only the last few are spaced.
    pub const fn spread_evenly(self) -> Self {
        Self { spread: true, ..self }
    }
}

impl Default for Pacing {
    fn default() -> Self {
        Self::new()
    }
}
