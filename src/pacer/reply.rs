use core::time::Duration;

use super::name::LimitId;

/// How many of a server's limits are followed at once.
pub(super) const MOST_LIMITS: usize = 8;

/// What one response says about the rate limit. Delays are measured from its arrival.
///
/// Get one from `Reply::read`, with the `read-headers` feature. For a protocol of your own, start
/// from the default, which says nothing, and set the fields.
///
/// If a response reports several limits, the fields show the one with the least remaining. The
/// pacer still receives the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// Whether the request was refused for its rate: a 429, or a 403 with `Retry-After`.
    pub refused: bool,
    /// The units that the server allows in a window.
    pub limit: Option<u32>,
    /// The units left after this request.
    pub remaining: Option<u32>,
    /// The time until at least one more request fits.
    pub reset: Option<Duration>,
    /// How long the server asks the client to wait, on a refusal or a 503.
    pub retry_after: Option<Duration>,
    pub(super) id: LimitId,
    pub(super) others: [Option<LimitState>; MOST_LIMITS - 1],
}

/// What a response says of one limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LimitState {
    pub(super) id: LimitId,
    pub(super) limit: Option<u32>,
    pub(super) remaining: u32,
    pub(super) reset: Option<Duration>,
}

impl Reply {
    pub(super) fn states(&self) -> impl Iterator<Item = LimitState> {
        let Self { id, limit, reset, .. } = *self;
        let least_left = self.remaining.map(|remaining| LimitState { id, limit, remaining, reset });
        least_left.into_iter().chain(self.others.iter().map_while(|state| *state))
    }
}
