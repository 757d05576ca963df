//! Header values that hold one number or one date.

use core::str;
use core::time::Duration;
use std::time::SystemTime;

const FIRST_UNIX_SECS: f64 = 1e9;
const FIRST_UNIX_MILLIS: f64 = 1e12;

/// A moment as a header gives it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum When {
    After(Duration),
    /// Since the Unix epoch, on the server's clock.
    At(Duration),
}

impl When {
    pub(super) fn parse(value: &[u8]) -> Option<Self> {
        match value.trim_ascii_start().first()? {
            b'A'..=b'Z' => http_date(value).map(Self::At),
            _ => numbers(value).reduce(f64::max).map(Self::from_number),
        }
    }

    pub(super) fn from_number(number: f64) -> Self {
        let duration = |secs| Duration::try_from_secs_f64(secs).unwrap_or(Duration::MAX);
        match number {
            ..FIRST_UNIX_SECS => Self::After(duration(number)),
            FIRST_UNIX_SECS..FIRST_UNIX_MILLIS => Self::At(duration(number)),
            _ => Self::At(duration(number) / 1_000),
        }
    }
}

/// A number of requests, rounded down.
pub(super) fn count(value: &[u8]) -> Option<u32> {
    numbers(value).map(|number| number as u32).min()
}

pub(super) fn http_date(value: &[u8]) -> Option<Duration> {
    httpdate::parse_http_date(str::from_utf8(value).ok()?).ok().map(since_epoch)
}

pub(super) fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// There can be several, as a proxy may join the lines of a repeated header with commas.
fn numbers(value: &[u8]) -> impl Iterator<Item = f64> {
    value.split(|&byte| byte == b',').filter_map(|part| {
        let number: f64 = str::from_utf8(part.trim_ascii()).ok()?.parse().ok()?;
        (number.is_finite() && number >= 0.0).then_some(number)
    })
}
