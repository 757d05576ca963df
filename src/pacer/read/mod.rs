//! From response headers to a [`Reply`].

mod scalar;
mod separate;
mod structured;

use alloc::vec::Vec;
use core::cell::LazyCell;
use core::cmp::Reverse;
use core::time::Duration;
use std::time::SystemTime;

use super::Reply;
use super::name::LimitId;
use super::reply::{LimitState, MOST_LIMITS};
use scalar::When;
use separate::Separate;

const FORBIDDEN: u16 = 403;
const TOO_MANY_REQUESTS: u16 = 429;
const UNAVAILABLE: u16 = 503;
const LONGEST_VALUE: usize = 4_096;
/// A reset further off is in an unknown unit. Believing it would stop a client for good.
const FURTHEST_RESET: Duration = Duration::from_secs(367 * 24 * 3_600);

/// One limit as the headers list it.
#[derive(Clone, Copy)]
struct Listed {
    id: LimitId,
    limit: Option<u32>,
    remaining: Option<u32>,
    reset: Option<When>,
}

impl Reply {
    /// Reads a response's status and headers. What is malformed, or over 4 KiB, is ignored.
    ///
    /// It reads every [`Dialect`](crate::headers::Dialect) and IETF draft 7. It also reads limit,
    /// remaining and reset headers that have a vendor's prefix or a resource in their names, such
    /// as `anthropic-ratelimit-tokens-remaining`. The guide of `ratewindow-reqwest` lists the
    /// formats.
    ///
    /// Absolute times are compared with the `Date` header, or with `local_time` if there is none.
    ///
    /// It keeps the eight limits with the least remaining. It ignores the limits in a cached
    /// response, one whose `Age` is above 0, because they are out of date.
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
        found.into_reply(status, local_time)
    }
}

/// The headers of one response that matter.
#[derive(Default)]
struct Found<'a> {
    separate: Separate<'a>,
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
            self.cached |= scalar::items(value).filter_map(scalar::count).any(|secs| secs > 0);
        } else if is("retry-after") {
            self.retry_after =
                self.retry_after.max(scalar::items(value).filter_map(When::parse).max());
        } else if is("ratelimit") {
            self.states.push(value.trim_ascii());
        } else if is("ratelimit-policy") {
            self.policies.push(value.trim_ascii());
        } else {
            self.separate.add(name, value);
        }
    }

    fn into_reply(self, status: u16, local_time: SystemTime) -> Reply {
        let server_time = LazyCell::new(|| {
            let sent = self.date.and_then(scalar::http_date);
            sent.unwrap_or_else(|| scalar::since_epoch(local_time))
        });
        let delay = |when| match when {
            When::After(delay) => delay,
            When::At(instant) => instant.saturating_sub(*server_time),
        };
        let retry_after = self.retry_after.map(delay);
        let mut reply = Reply::default();
        let mut states = Vec::new();
        let listed = self.separate.limits().chain(structured::limits(&self.states, &self.policies));
        for Listed { id, limit, remaining, reset } in listed.filter(|_| !self.cached) {
            // A limit of 0 that let a request through stands for no limit.
            if limit == Some(0) && !matches!(status, FORBIDDEN | TOO_MANY_REQUESTS) {
                continue;
            }
            let reset = reset.map(delay).or(retry_after.filter(|_| remaining == Some(0)));
            let reset = reset.filter(|&reset| reset <= FURTHEST_RESET);
            match remaining {
                Some(remaining) => keep(&mut states, LimitState { id, limit, remaining, reset }),
                None => {
                    (reply.limit, reply.reset) = (reply.limit.or(limit), reply.reset.max(reset))
                }
            }
        }
        reply.set_states(states);

        // Some servers put `Retry-After: 0` on every response while there is budget left.
        let asks_to_wait =
            retry_after.is_some_and(|wait| !wait.is_zero() || reply.remaining <= Some(0));
        reply.refused = status == TOO_MANY_REQUESTS || (status == FORBIDDEN && asks_to_wait);
        reply.retry_after = retry_after.filter(|_| reply.refused || status == UNAVAILABLE);
        reply
    }
}

impl Reply {
    fn set_states(&mut self, mut states: Vec<LimitState>) {
        states.sort_by_key(room);
        let mut states = states.into_iter();
        if let Some(LimitState { id, limit, remaining, reset }) = states.next() {
            (self.id, self.limit, self.remaining, self.reset) = (id, limit, Some(remaining), reset);
            self.others.fill_with(|| states.next());
        }
    }
}

/// Adds `state` to the limits with least left, and numbers it if another has its name.
fn keep(states: &mut Vec<LimitState>, mut state: LimitState) {
    while states.iter().any(|kept| kept.id == state.id) {
        state.id.position += 1;
    }
    if states.len() < MOST_LIMITS {
        states.push(state);
    } else if let Some(roomiest) = states.iter_mut().max_by_key(|kept| room(kept)) {
        *roomiest = core::cmp::min_by_key(*roomiest, state, room);
    }
}

/// Sorts first the limit with least left and, among equals, the one that resets last.
fn room(state: &LimitState) -> (u32, Reverse<Option<Duration>>) {
    (state.remaining, Reverse(state.reset))
}
