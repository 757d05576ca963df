use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;

use super::InvalidLimit;
use super::quota::{REQUESTS, read_limit, read_quota, write_after_slash, write_window};
use super::reader::Reader;
use crate::plan::{Limit, Name, Scope};
use crate::{Plan, Quota};

const SCOPES: [(Scope, &[&str]); 3] = [
    (Scope::Key, &["key", "account", "user"]),
    (Scope::Address, &["address", "ip"]),
    (Scope::Site, &["site"]),
];

/// Parses a list of limits, separated by commas or newlines. See [`Plan`] for the syntax.
impl FromStr for Plan {
    type Err = InvalidLimit;

    fn from_str(text: &str) -> Result<Self, InvalidLimit> {
        let mut limits = Vec::new();
        for line in Reader::new(text)?.rest().split(['\n', '\r']) {
            let mut reader = Reader::new(line)?;
            while !reader.rest().is_empty() {
                limits.push(read_one(&mut reader)?);
                if !(reader.prefix(",") || reader.rest().is_empty()) {
                    return Err(reader.expected(
                        "a comma, rolling, smooth, burst, keep count, restart count, per address, \
                         per site or revision",
                    ));
                }
            }
        }
        Self::of(limits)
    }
}

fn read_one(reader: &mut Reader<'_>) -> Result<Limit, InvalidLimit> {
    let name = read_name(reader)?;
    let limit = read_limit(reader)?;
    let counts_requests = reader.word(REQUESTS);
    let counts_tokens = !counts_requests && reader.word(&["tokens", "token"]);
    let (mut scope, mut revision) = (None, None);
    let quota = read_quota(reader, limit, |reader| {
        if scope.is_none() && reader.prefix("per") {
            let found = SCOPES.iter().find(|(_, words)| reader.word(words));
            scope = Some(found.ok_or_else(|| reader.expected("account, address or site"))?.0);
        } else if revision.is_none() && reader.word(&["revision"]) {
            revision = Some(reader.number(&['_'], u64::MAX)?);
        } else {
            return Ok(false);
        }
        Ok(true)
    })?;
    let (scope, revision) = (scope.unwrap_or(Scope::Key), revision.unwrap_or(0));
    let unit = if counts_tokens { "tokens-" } else { unit_prefix(counts_requests) };
    let name = name.unwrap_or_else(|| Name::unchecked(&implied_name(unit, scope, quota)));
    Ok(Limit { name, quota, scope, counts_requests, revision })
}

fn read_name(reader: &mut Reader<'_>) -> Result<Option<Name>, InvalidLimit> {
    let first = reader.rest().split([',', '/']).next().unwrap_or_default();
    let Some((name, _)) = first.split_once(':') else { return Ok(None) };
    reader.skip(name.len() + 1);
    Name::new(name).map(Some)
}

fn unit_prefix(counts_requests: bool) -> &'static str {
    if counts_requests { "requests-" } else { "" }
}

/// It leaves out the number, so that a month keeps its count from one plan to the next.
///
/// These names are part of the keys on shared servers. A change to them restarts those counts.
fn implied_name(unit: &str, scope: Scope, quota: Quota) -> String {
    let scope = match scope {
        Scope::Key => "",
        Scope::Address => "address-",
        Scope::Site => "site-",
    };
    let mut window = String::new();
    let _a_string_takes_any_text = write_window(quota, &mut window);
    let window = match &*window {
        "s" => "second",
        "min" => "minute",
        "h" => "hour",
        other => other,
    };
    [unit, scope, window].concat()
}

/// Writes the text that [`FromStr`] reads, such as `10/s, logins: 5/15min per address`.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, limit) in self.limits.iter().enumerate() {
            f.write_str(if at == 0 { "" } else { ", " })?;
            write_one(limit, f)?;
        }
        Ok(())
    }
}

fn write_one(limit: &Limit, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Limit { ref name, quota, scope, counts_requests, revision } = *limit;
    let is_implied = |unit| name.as_str() == implied_name(unit, scope, quota);
    let unit = match counts_requests {
        true => " requests",
        false if is_implied("tokens-") => " tokens",
        false => "",
    };
    if unit != " tokens" && !is_implied(unit_prefix(counts_requests)) {
        write!(f, "{}: ", name.as_str())?;
    }
    write!(f, "{}{unit}/", quota.limit())?;
    write_after_slash(quota, f)?;
    match scope {
        Scope::Key => {}
        Scope::Address => f.write_str(" per address")?,
        Scope::Site => f.write_str(" per site")?,
    }
    if revision == 0 { Ok(()) } else { write!(f, " revision {revision}") }
}
