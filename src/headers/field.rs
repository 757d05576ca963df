/// A header that some [`Dialect`](super::Dialect) sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Field {
    /// `X-RateLimit-Limit`
    XRateLimitLimit,
    /// `X-RateLimit-Remaining`
    XRateLimitRemaining,
    /// `X-RateLimit-Reset`
    XRateLimitReset,
    /// `RateLimit-Limit`
    RateLimitLimit,
    /// `RateLimit-Remaining`
    RateLimitRemaining,
    /// `RateLimit-Reset`
    RateLimitReset,
    /// `RateLimit`
    RateLimit,
    /// `RateLimit-Policy`
    RateLimitPolicy,
    /// `Retry-After`
    RetryAfter,
}

impl Field {
    /// The header's name, in the lower case that HTTP/2 requires.
    #[inline]
    pub const fn name(self) -> &'static str {
        match self {
            Self::XRateLimitLimit => "x-ratelimit-limit",
            Self::XRateLimitRemaining => "x-ratelimit-remaining",
            Self::XRateLimitReset => "x-ratelimit-reset",
            Self::RateLimitLimit => "ratelimit-limit",
            Self::RateLimitRemaining => "ratelimit-remaining",
            Self::RateLimitReset => "ratelimit-reset",
            Self::RateLimit => "ratelimit",
            Self::RateLimitPolicy => "ratelimit-policy",
            Self::RetryAfter => "retry-after",
        }
    }
}
