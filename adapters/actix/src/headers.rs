//! The core's headers as actix's.

use actix_web::http::header::{HeaderName, HeaderValue};
use ratewindow::headers::{Field, Value};

#[inline(always)]
pub(crate) fn name(field: Field) -> HeaderName {
    // `from_static` checks each byte, so have the compiler run it.
    macro_rules! precompiled {
        ($($known:ident)*) => {
            match field {
                $(Field::$known => const { HeaderName::from_static(Field::$known.name()) },)*
                newer => HeaderName::from_static(newer.name()),
            }
        };
    }
    precompiled!(
        XRateLimitLimit XRateLimitRemaining XRateLimitReset
        RateLimitLimit RateLimitRemaining RateLimitReset
        RateLimit RateLimitPolicy RetryAfter
    )
}

#[inline(always)]
pub(crate) fn value(value: Value) -> HeaderValue {
    match (value.as_static(), value.as_integer()) {
        (Some(text), _) => HeaderValue::from_static(text),
        (None, Some(integer)) => HeaderValue::from(integer),
        (None, None) => value.with_bytes(text),
    }
}

pub(crate) fn text(printable: &[u8]) -> HeaderValue {
    HeaderValue::from_bytes(printable).expect("the core writes only printable ASCII")
}
