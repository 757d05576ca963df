use super::value::{Item, Value};
use super::{Field, PolicyName};
use crate::Decision;

/// Which headers report a decision.
///
/// Each name ends in the unit of its reset: `UnixTime` is Unix seconds, and `Delay` is seconds from
/// now. Every dialect adds `Retry-After` to a refusal, and to nothing else. Delays and window
/// lengths are rounded up to whole seconds, and are at least 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// `X-RateLimit-Limit: 60`, `X-RateLimit-Remaining: 57`, `X-RateLimit-Reset: 1750000080`.
    #[default]
    XRateLimitUnixTime,
    /// `RateLimit-Limit: 60`, `RateLimit-Remaining: 57`, `RateLimit-Reset: 1750000080`.
    RateLimitUnixTime,
    /// IETF draft 6: `RateLimit-Limit: 60`, `RateLimit-Remaining: 57`, `RateLimit-Reset: 12`,
    /// `RateLimit-Policy: 60;w=60`.
    Draft6Delay,
    /// IETF drafts 8 to 11: `RateLimit: "default";r=57;t=12`,
    /// `RateLimit-Policy: "default";q=60;w=60`.
    Draft8Delay(PolicyName),
    /// IETF draft 12: `RateLimit: "default";a=57;w=12`, `RateLimit-Policy: "default";q=60;w=60`.
    Draft12Delay(PolicyName),
}

impl Dialect {
    /// Calls `set` once for each header that reports `decision`.
    #[inline]
    pub fn render(self, decision: &Decision, mut set: impl FnMut(Field, Value)) {
        let limit = u64::from(decision.limit());
        let remaining = u64::from(decision.remaining());
        let delay = || decision.reset_after_secs();
        let window = || decision.window_millis.div_ceil(1_000);
        let mut set = |field, item| set(field, Value(item));
        match self {
            Self::XRateLimitUnixTime => {
                set(Field::XRateLimitLimit, Item::Integer(limit));
                set(Field::XRateLimitRemaining, Item::Integer(remaining));
                set(Field::XRateLimitReset, Item::Integer(decision.reset_unix_secs()));
            }
            Self::RateLimitUnixTime => {
                set(Field::RateLimitLimit, Item::Integer(limit));
                set(Field::RateLimitRemaining, Item::Integer(remaining));
                set(Field::RateLimitReset, Item::Integer(decision.reset_unix_secs()));
            }
            Self::Draft6Delay => {
                set(Field::RateLimitLimit, Item::Integer(limit));
                set(Field::RateLimitRemaining, Item::Integer(remaining));
                set(Field::RateLimitReset, Item::Integer(delay()));
                set(Field::RateLimitPolicy, Item::Unnamed { limit, window: window() });
            }
            Self::Draft8Delay(name) => {
                set(Field::RateLimit, Item::Named(name, [(b'r', remaining), (b't', delay())]));
                set(Field::RateLimitPolicy, Item::Named(name, [(b'q', limit), (b'w', window())]));
            }
            Self::Draft12Delay(name) => {
                set(Field::RateLimit, Item::Named(name, [(b'a', remaining), (b'w', delay())]));
                set(Field::RateLimitPolicy, Item::Named(name, [(b'q', limit), (b'w', window())]));
            }
        }
        if let Some(secs) = decision.retry_after_secs() {
            set(Field::RetryAfter, Item::Integer(secs));
        }
    }

    /// Every header that this dialect can send, such as for a CORS layer to expose.
    pub const fn fields(self) -> &'static [Field] {
        use Field::*;
        match self {
            Self::XRateLimitUnixTime => {
                &[XRateLimitLimit, XRateLimitRemaining, XRateLimitReset, RetryAfter]
            }
            Self::RateLimitUnixTime => {
                &[RateLimitLimit, RateLimitRemaining, RateLimitReset, RetryAfter]
            }
            Self::Draft6Delay => {
                &[RateLimitLimit, RateLimitRemaining, RateLimitReset, RateLimitPolicy, RetryAfter]
            }
            Self::Draft8Delay(_) | Self::Draft12Delay(_) => {
                &[RateLimit, RateLimitPolicy, RetryAfter]
            }
        }
    }
}
