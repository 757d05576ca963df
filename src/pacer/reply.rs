use core::time::Duration;

/// What one response says about the budget. Delays count from its arrival.
///
/// The default is a response that says nothing. Get one from `Reply::read`, with the
/// `read-headers` feature, or set the fields yourself for a protocol of your own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// Whether the request was refused for its rate: a 429.
    pub refused: bool,
    /// The requests that a window holds.
    pub limit: Option<u32>,
    /// The requests left after this one.
    pub remaining: Option<u32>,
    /// The time until at least one more request fits.
    pub reset: Option<Duration>,
    /// The wait that a refusal asks for.
    pub retry_after: Option<Duration>,
}
