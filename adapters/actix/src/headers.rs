//! The core's headers as actix's.

use actix_web::http::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use ratewindow::headers::{Field, Value};
use ratewindow::policy::adapter::ResponseHeaders;

pub(crate) struct Headers<'a>(pub(crate) &'a mut HeaderMap);

impl Headers<'_> {
    /// actix has no entry API, and its `insert` hands back a large iterator. Undoing the rare clash
    /// spares every other field that, and a second look-up.
    #[inline(always)]
    fn set_unless_taken(&mut self, field: Field, line: HeaderValue) -> bool {
        let names = self.0.len_keys();
        self.0.append(name(field), line);
        let is_new = self.0.len_keys() > names;
        if !is_new {
            self.remove_last(field);
        }
        is_new
    }

    #[cold]
    #[inline(never)]
    fn remove_last(&mut self, field: Field) {
        let lines = self.0.remove(name(field));
        let kept = lines.len() - 1;
        lines.take(kept).for_each(|line| self.0.append(name(field), line));
    }
}

impl ResponseHeaders for Headers<'_> {
    #[inline(always)]
    fn insert_new(&mut self, field: Field, value: Value) -> bool {
        // A call in each arm builds the line where it is read. Copying it there would stall.
        match (value.as_static(), value.as_integer()) {
            (Some(text), _) => self.set_unless_taken(field, HeaderValue::from_static(text)),
            (None, Some(integer)) => self.set_unless_taken(field, digits(integer)),
            (None, None) => self.set_unless_taken(field, value.with_bytes(text)),
        }
    }

    fn lines(&self, field: Field) -> impl Iterator<Item = &[u8]> {
        self.0.get_all(name(field)).map(HeaderValue::as_bytes)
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
    }
}

fn text(line: &[u8]) -> HeaderValue {
    HeaderValue::from_bytes(line).expect("the core writes only what a header may hold")
}

/// `HeaderValue::from` in actix's version of `http` starts with an empty buffer and grows it.
#[inline]
fn digits(integer: u64) -> HeaderValue {
    text(itoa::Buffer::new().format(integer).as_bytes())
}
