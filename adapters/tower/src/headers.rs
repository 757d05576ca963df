//! The core's headers as `http`'s.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use ratewindow::headers::{Field, Value};
use ratewindow::policy::adapter::ResponseHeaders;

pub(crate) struct Headers<'a>(pub(crate) &'a mut HeaderMap);

impl Headers<'_> {
    /// `append` is faster than `entry` or `insert`, so the rare clash is undone afterwards.
    #[inline(always)]
    fn set_unless_taken(&mut self, field: Field, line: HeaderValue) -> bool {
        let was_taken = self.0.append(name(field), line);
        if was_taken {
            self.remove_last(field);
        }
        !was_taken
    }

    #[cold]
    #[inline(never)]
    fn remove_last(&mut self, field: Field) {
        let mut lines: Vec<_> = self.0.get_all(name(field)).iter().cloned().collect();
        lines.pop();
        self.remove(field);
        for line in lines {
            self.0.append(name(field), line);
        }
    }
}

impl ResponseHeaders for Headers<'_> {
    #[inline(always)]
    fn insert_new(&mut self, field: Field, value: Value) -> bool {
        // A call in each arm builds the line where it is read. Copying it there would stall.
        match (value.as_static(), value.as_integer()) {
            (Some(text), _) => self.set_unless_taken(field, HeaderValue::from_static(text)),
            (None, Some(integer)) => self.set_unless_taken(field, HeaderValue::from(integer)),
            (None, None) => self.set_unless_taken(field, value.with_bytes(text)),
        }
    }

    fn lines(&self, field: Field) -> impl Iterator<Item = &[u8]> {
        self.0.get_all(name(field)).into_iter().map(HeaderValue::as_bytes)
    }

    fn remove(&mut self, field: Field) {
        self.0.remove(name(field));
    }

    fn append(&mut self, field: Field, line: &[u8]) {
        self.0.append(name(field), text(line));
    }

    fn insert(&mut self, name: &str, line: &[u8]) {
        self.0.insert(name.parse::<HeaderName>().expect("the core checks names"), text(line));
    }
}

#[inline(always)]
fn name(field: Field) -> HeaderName {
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

/// Nearly every reply is JSON, whose bytes the compiler can check.
#[inline(always)]
pub(crate) fn add_content_type(map: &mut HeaderMap, content_type: &'static str) {
    const JSON: &str = "application/json";
    match content_type {
        JSON => map.append(CONTENT_TYPE, const { HeaderValue::from_static(JSON) }),
        other => map.append(CONTENT_TYPE, HeaderValue::from_static(other)),
    };
}

fn text(line: &[u8]) -> HeaderValue {
    HeaderValue::from_bytes(line).expect("the core writes only what a header may hold")
}
