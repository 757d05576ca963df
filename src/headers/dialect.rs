use super::{Field, PolicyName, Value};
use crate::Decision;

/// A convention for rate-limit headers: which ones are sent, and in what format.
///
/// The end of each variant's name gives the unit of its reset time: `UnixTime` is Unix seconds, and
/// `Delay` is seconds from now. Every dialect sends `Retry-After` with refusals only. Delays and
/// window lengths are rounded up to whole seconds, and are at least 1.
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
    #[inline(always)]
    pub fn render(self, decision: &Decision, mut set: impl FnMut(Field, Value)) {
        let limit = u64::from(decision.limit());
        let remaining = u64::from(decision.remaining());
        let delay = || decision.reset_after_secs();
        let window = || decision.window_millis.div_ceil(1_000);
        match self {
            Self::XRateLimitUnixTime => {
                set(Field::XRateLimitLimit, Value::integer(limit));
                set(Field::XRateLimitRemaining, Value::integer(remaining));
                set(Field::XRateLimitReset, Value::integer(decision.reset_unix_secs()));
            }
            Self::RateLimitUnixTime | Self::Draft6Delay => {
                set(Field::RateLimitLimit, Value::integer(limit));
                set(Field::RateLimitRemaining, Value::integer(remaining));
                if matches!(self, Self::Draft6Delay) {
                    set(Field::RateLimitReset, Value::integer(delay()));
                    set(Field::RateLimitPolicy, Value::unnamed(limit, window()));
                } else {
                    set(Field::RateLimitReset, Value::integer(decision.reset_unix_secs()));
                }
            }
            Self::Draft8Delay(name) | Self::Draft12Delay(name) => {
                let [left, wait] =
                    if matches!(self, Self::Draft8Delay(_)) { *b"rt" } else { *b"aw" };
                set(Field::RateLimit, Value::named(name, [(left, remaining), (wait, delay())]));
                set(Field::RateLimitPolicy, Value::named(name, [(b'q', limit), (b'w', window())]));
            }
        }
        if let Some(secs) = decision.retry_after_secs() {
            set(Field::RetryAfter, Value::integer(secs));
        }
    }

    /// The name of the limit, in a dialect that lists limits by name.
    #[inline]
    pub(crate) const fn name(self) -> Option<PolicyName> {
        match self {
            Self::Draft8Delay(name) | Self::Draft12Delay(name) => Some(name),
            Self::XRateLimitUnixTime | Self::RateLimitUnixTime | Self::Draft6Delay => None,
        }
    }

    /// Lists every header that this dialect can send. Use it, for example, to expose them through
    /// CORS.
    #[inline]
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
