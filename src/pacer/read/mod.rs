//! From response headers to a [`Reply`].

mod scalar;
mod structured;

use alloc::vec::Vec;
use core::cell::LazyCell;
use core::cmp::Reverse;
use core::time::Duration;
use std::time::SystemTime;

use super::Reply;
use scalar::When;

const TOO_MANY_REQUESTS: u16 = 429;
const LONGEST_VALUE: usize = 4_096;
/// A reset further off is in an unknown unit. Believing it would stop a client for good.
const FURTHEST_RESET: Duration = Duration::from_secs(367 * 24 * 3_600);

/// The prefixes of the dialects that send limit, remaining and reset as three headers.
const PREFIXES: [&str; 3] = ["x-ratelimit-", "ratelimit-", "x-rate-limit-"];

/// What a response says of one of the limits that apply.
#[derive(Clone, Copy, Default)]
struct Report {
    limit: Option<u32>,
    remaining: Option<u32>,
    reset: Option<When>,
}

impl Reply {
    /// Reads a response's status and headers. What is malformed, or over 4 KiB, is ignored.
    ///
    /// It knows every [`Dialect`](crate::headers::Dialect), IETF draft 7, and `X-Rate-Limit-*`. A
    /// reset or a `Retry-After` may be seconds from now, Unix seconds (from 10⁹), Unix milliseconds
    /// (from 10¹²), any of them with decimals, or an HTTP date. Instants are measured against the
    /// `Date` header, and against `local_time` only where there is none.
    ///
    /// Of several limits, the one with least left counts. The budget in a cached response, one with
    /// an `Age`, is out of date and is left out.
    ///
    /// ```
    /// use ratewindow::pacer::Reply;
    /// use std::time::{Duration, SystemTime};
    ///
    /// let headers = [("RateLimit", r#""default";r=57;t=12"#)];
    /// let reply = Reply::read(200, headers, SystemTime::now());
    /// assert_eq!((reply.remaining, reply.reset), (Some(57), Some(Duration::from_secs(12))));
    /// ```
    #[must_use]
    pub fn read<'a, N, V>(
        status: u16,
        headers: impl IntoIterator<Item = (&'a N, &'a V)>,
        local_time: SystemTime,
    ) -> Self
    where
        N: AsRef<[u8]> + ?Sized + 'a,
        V: AsRef<[u8]> + ?Sized + 'a,
    {
        let mut found = Found::default();
        for (name, value) in headers {
            found.add(name.as_ref(), value.as_ref());
        }
        found.into_reply(status == TOO_MANY_REQUESTS, local_time)
    }
}

/// The headers of one response that matter. Of a repeated one, the most cautious value is kept.
#[derive(Default)]
struct Found<'a> {
    plain: [Report; PREFIXES.len()],
    states: Vec<&'a [u8]>,
    policies: Vec<&'a [u8]>,
    retry_after: Option<When>,
    date: Option<&'a [u8]>,
    cached: bool,
}

impl<'a> Found<'a> {
    fn add(&mut self, name: &[u8], value: &'a [u8]) {
        if value.len() > LONGEST_VALUE {
            return;
        }
        let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        if is("date") {
            self.date = Some(value);
        } else if is("age") {
            self.cached |= scalar::count(value).is_some_and(|secs| secs > 0);
        } else if is("retry-after") {
            self.retry_after = self.retry_after.max(When::parse(value));
        } else if is("ratelimit") {
            self.states.push(value.trim_ascii());
        } else if is("ratelimit-policy") {
            self.policies.push(value.trim_ascii());
        } else {
            for (prefix, report) in PREFIXES.iter().zip(&mut self.plain) {
                match name.split_at_checked(prefix.len()) {
                    Some((start, end)) if start.eq_ignore_ascii_case(prefix.as_bytes()) => {
                        return report.add(end, value);
                    }
                    _ => {}
                }
            }
        }
    }

    fn into_reply(self, refused: bool, local_time: SystemTime) -> Reply {
        let server_time = LazyCell::new(|| {
            let sent = self.date.and_then(scalar::http_date);
            sent.unwrap_or_else(|| scalar::since_epoch(local_time))
        });
        let delay = |when| match when {
            When::After(delay) => delay,
            When::At(instant) => instant.saturating_sub(*server_time),
        };
        let silent =
            Reply { refused, retry_after: self.retry_after.map(delay), ..Reply::default() };
        if self.cached {
            return silent;
        }
        (self.plain.into_iter().chain(structured::tightest(&self.states, &self.policies)))
            .map(|Report { limit, remaining, reset }| {
                let reset = reset.map(delay).filter(|&reset| reset <= FURTHEST_RESET);
                Reply { limit, remaining, reset, ..silent }
            })
            .min_by_key(|reply| tightness(reply.remaining, reply.reset))
            .unwrap_or(silent)
    }
}

impl Report {
    fn add(&mut self, field: &[u8], value: &[u8]) {
        let lower = |kept: Option<u32>| kept.into_iter().chain(scalar::count(value)).min();
        if field.eq_ignore_ascii_case(b"remaining") {
            self.remaining = lower(self.remaining);
        } else if field.eq_ignore_ascii_case(b"limit") {
            self.limit = lower(self.limit);
        } else if field.eq_ignore_ascii_case(b"reset") {
            self.reset = self.reset.max(When::parse(value));
        }
    }
}

/// Sorts first the limit with least left and, among equals, the one that resets last.
fn tightness<T: Ord>(remaining: Option<u32>, reset: Option<T>) -> impl Ord {
    (remaining.is_none(), remaining, Reverse(reset))
}
