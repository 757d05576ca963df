use core::fmt;
use core::str::FromStr;
use core::time::Duration;

use super::InvalidLimit;
use super::reader::Reader;
use crate::Quota;
use crate::quota::DAY_MILLIS;

/// Each unit's milliseconds and spellings, longest unit first. The first spelling is printed.
const UNITS: [(u64, &[&str]); 5] = [
    (DAY_MILLIS, &["day", "days", "d"]),
    (3_600_000, &["h", "hour", "hours", "hr", "hrs"]),
    (60_000, &["min", "minute", "minutes", "mins", "m"]),
    (1_000, &["s", "second", "seconds", "sec", "secs"]),
    (1, &["ms", "millisecond", "milliseconds"]),
];

pub(super) const REQUESTS: &[&str] = &["requests", "request", "reqs", "req"];

/// Reads `60/min`, `5/15min rolling`, `10/s smooth burst 20`, `50_000/month` or `100 per day`.
///
/// The units are `ms`, `s`, `min`, `h`, `day` and `month`, or those words in full. `keep count` and
/// `restart count` set [`Quota::keep_count`]. Letter case and spaces make no difference, and text
/// of over 4,096 bytes is refused.
///
/// ```
/// use ratewindow::Quota;
///
/// let quota: Quota = "1,000 per Hour rolling".parse()?;
/// assert_eq!(quota, Quota::per_hour(1_000).rolling());
/// assert_eq!(quota.to_string(), "1000/h rolling");
/// # Ok::<(), ratewindow::InvalidLimit>(())
/// ```
impl FromStr for Quota {
    type Err = InvalidLimit;

    fn from_str(text: &str) -> Result<Self, InvalidLimit> {
        let mut reader = Reader::new(text)?;
        let limit = read_limit(&mut reader)?;
        reader.word(REQUESTS);
        let quota = read_quota(&mut reader, limit, |_| Ok(false))?;
        match reader.rest() {
            "" => Ok(quota),
            _ => Err(reader.expected("rolling, smooth, burst, keep count or restart count")),
        }
    }
}

pub(super) fn read_limit(reader: &mut Reader<'_>) -> Result<u32, InvalidLimit> {
    Ok(reader.number(&['_', ',', ' ', '\u{a0}', '\u{202f}'], u32::MAX.into())? as u32)
}

/// Reads what follows the limit. `other` may take a setting that is not a quota's, and says if it did.
pub(super) fn read_quota<'a>(
    reader: &mut Reader<'a>,
    limit: u32,
    mut other: impl FnMut(&mut Reader<'a>) -> Result<bool, InvalidLimit>,
) -> Result<Quota, InvalidLimit> {
    if !(reader.prefix("/") || reader.prefix("per")) {
        return Err(reader.expected("a slash or \"per\" after the limit, as in 60/min"));
    }
    let start = *reader;
    let fixed = read_window(reader, limit)?;
    let (mut kind, mut burst, mut keep) = (None, None, None);
    loop {
        let setting = *reader;
        let is_repeat = if reader.word(&["fixed"]) {
            kind.replace(fixed).is_some()
        } else if reader.word(&["rolling"]) {
            kind.replace(fixed.rolling()).is_some()
        } else if reader.word(&["smooth"]) {
            kind.replace(fixed.smooth()).is_some()
        } else if reader.word(&["burst"]) {
            // A comma here would be the end of the limit in a plan.
            burst.replace(reader.number(&['_'], u32::MAX.into())? as u32).is_some()
        } else if let Some(keeps) = read_keeping(reader) {
            keep.replace(keeps).is_some()
        } else if other(reader)? {
            false
        } else {
            break;
        };
        if is_repeat {
            return Err(InvalidLimit::new(reader.since(setting), "this is already set"));
        }
    }
    let quota = kind.unwrap_or(fixed).keep_count(keep.unwrap_or(fixed.keeps_count()));
    (quota.validate())
        .and_then(|()| burst.map_or(Ok(quota), |burst| quota.with_burst(burst)))
        .map_err(|error| InvalidLimit::new(reader.since(start), error))
}

fn read_keeping(reader: &mut Reader<'_>) -> Option<bool> {
    [("keep", true), ("restart", false)].into_iter().find_map(|(verb, keeps)| {
        let mut ahead = *reader;
        (ahead.prefix(verb) && ahead.word(&["count"])).then(|| *reader = ahead).map(|()| keeps)
    })
}

fn read_window(reader: &mut Reader<'_>, limit: u32) -> Result<Quota, InvalidLimit> {
    let start = *reader;
    let count = if reader.is_at_digit() { reader.number(&['_'], u64::MAX)? } else { 1 };
    if reader.word(&["month", "months", "mo"]) {
        return match count {
            1 => Ok(Quota::per_month(limit)),
            _ => Err(InvalidLimit::new(reader.since(start), "only one month can be a window")),
        };
    }
    let Some((millis, _)) = UNITS.iter().find(|(_, spellings)| reader.word(spellings)) else {
        return Err(reader.expected("a unit of time: ms, s, min, h, day or month"));
    };
    Quota::new(limit, Duration::from_millis(count.saturating_mul(*millis)))
        .map_err(|error| InvalidLimit::new(reader.since(start), error))
}

/// Writes the text that [`FromStr`] reads, such as `10/s smooth burst 20`.
impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/", self.limit())?;
        write_after_slash(*self, f)
    }
}

pub(super) fn write_after_slash(quota: Quota, f: &mut impl fmt::Write) -> fmt::Result {
    write_window(quota, f)?;
    if quota.is_rolling() {
        f.write_str(" rolling")?;
    } else if quota.is_smooth() {
        f.write_str(" smooth")?;
    }
    if quota.burst() != quota.limit() {
        write!(f, " burst {}", quota.burst())?;
    }
    match (quota.keeps_count(), quota.is_monthly()) {
        (true, false) => f.write_str(" keep count"),
        (false, true) => f.write_str(" restart count"),
        _ => Ok(()),
    }
}

pub(super) fn write_window(quota: Quota, f: &mut impl fmt::Write) -> fmt::Result {
    let window = quota.window_millis();
    let (millis, spellings) =
        UNITS.into_iter().find(|(millis, _)| window % millis == 0).ok_or(fmt::Error)?;
    match window / millis {
        _ if quota.is_monthly() => f.write_str("month"),
        1 => f.write_str(spellings[0]),
        days if millis == DAY_MILLIS => write!(f, "{days}days"),
        count => write!(f, "{count}{}", spellings[0]),
    }
}
