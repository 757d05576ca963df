use std::fmt;
use std::time::Duration;

/// The request was not sent, because it would have had to wait longer than the maximum.
///
/// It comes inside [`reqwest_middleware::Error::Middleware`].
///
/// ```
/// use ratewindow_reqwest::WaitTooLong;
/// use reqwest_middleware::Error;
/// use std::time::Duration;
///
/// fn come_back_in(error: &Error) -> Option<Duration> {
///     let Error::Middleware(error) = error else { return None };
///     error.downcast_ref().map(WaitTooLong::wait)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitTooLong(pub(crate) Duration);

impl WaitTooLong {
    /// The time until the server has room.
    pub fn wait(&self) -> Duration {
        self.0
    }
}

impl fmt::Display for WaitTooLong {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the server's rate limit has no room for {:.1?}, which is above `Pacing::with_max_wait`",
            self.0
        )
    }
}

impl std::error::Error for WaitTooLong {}
