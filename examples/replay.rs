//! Replays a log of requests through a limiter, and reports whom it would have refused.
//!
//! ```text
//! cargo run --release --example replay -- --limit 5 --window 10 requests.trace
//! ```

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use ratewindow::{Limiter, ManualClock, Quota};

/// Replays a log of requests through a limiter.
#[derive(Parser)]
struct Flags {
    /// Requests that each client may make in a window
    #[arg(long, default_value_t = 60)]
    limit: u32,
    /// The window's length in seconds
    #[arg(long, default_value = "60", value_parser = seconds)]
    window: Duration,
    /// Use a rolling window, not a fixed one
    #[arg(long)]
    rolling: bool,
    /// One request a line: Unix milliseconds, a space, the client
    trace: PathBuf,
}

fn seconds(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.trim().parse()?)?)
}

/// The requests in time order, as logs are often written a little out of it.
fn parse(trace: &str) -> Result<Vec<(u64, &str)>, String> {
    let lines = trace.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    let lines = lines.map(str::trim).zip(1..);
    let request = |(line, number): (_, usize)| {
        let parsed = match *str::split_whitespace(line).collect::<Vec<_>>() {
            [time, client] => time.parse().ok().map(|time| (time, client)),
            _ => None,
        };
        parsed.ok_or_else(|| {
            let start: String = line.chars().take(60).collect();
            format!(
                "line {number}: expected Unix milliseconds, a space and a client, not {start:?}"
            )
        })
    };
    let mut requests =
        lines.filter(|(line, _)| !line.is_empty()).map(request).collect::<Result<Vec<_>, _>>()?;
    requests.sort_by_key(|&(time, _)| time);
    Ok(requests)
}

struct Report<'a> {
    requests: usize,
    /// Clients and their refusals, the most refused first.
    refused: Vec<(&'a str, usize)>,
}

fn replay(quota: Quota, trace: &str) -> Result<Report<'_>, String> {
    let requests = parse(trace)?;
    let clock = ManualClock::at_unix_millis(0);
    let builder = Limiter::builder(quota).max_keys(requests.len().max(1)).clock(clock.clone());
    let limiter = builder.build().map_err(|error| error.to_string())?;
    let mut refused = HashMap::new();
    for &(time, client) in &requests {
        clock.set_unix_millis(time);
        if !limiter.check(client).is_allowed() {
            *refused.entry(client).or_default() += 1;
        }
    }
    let mut refused = Vec::from_iter(refused);
    refused.sort_by_key(|&(client, refusals)| (std::cmp::Reverse(refusals), client));
    Ok(Report { requests: requests.len(), refused })
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let refused: usize = self.refused.iter().map(|(_, refusals)| refusals).sum();
        let admitted = self.requests - refused;
        writeln!(f, "{} requests: {admitted} admitted, {refused} refused", self.requests)?;
        if refused > 0 {
            writeln!(f, "Refused most:")?;
        }
        for (client, refusals) in self.refused.iter().take(5) {
            writeln!(f, "{refusals:>8}  {}", client.escape_debug())?;
        }
        Ok(())
    }
}

fn run(flags: &Flags) -> Result<String, String> {
    let quota = Quota::new(flags.limit, flags.window).map_err(|error| error.to_string())?;
    let quota = if flags.rolling { quota.rolling() } else { quota };
    let in_file = |error: String| format!("{}: {error}", flags.trace.display());
    let trace =
        std::fs::read_to_string(&flags.trace).map_err(|error| in_file(error.to_string()))?;
    Ok(replay(quota, &trace).map_err(in_file)?.to_string())
}

fn main() -> ExitCode {
    match run(&Flags::parse()) {
        Ok(report) => {
            print!("{report}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: Quota = Quota::per_second(1);

    #[test]
    fn reports_the_most_refused_first_however_the_lines_are_typed() {
        let clean = "900 a\n950 b\n960 b\n1000 a\n1001 b\n1002 b\n";
        let messy = "\u{feff}900\ta \r\n\r\n 960  b\r\n950 b\r\n1000 a\r1002 b\r\n1001 b";
        for trace in [clean, messy] {
            let report = replay(ONE, trace).unwrap().to_string();
            assert_eq!(report, "6 requests: 4 admitted, 2 refused\nRefused most:\n       2  b\n");
            assert_eq!(replay(ONE.rolling(), trace).unwrap().refused, [("b", 3), ("a", 1)]);
        }
    }

    #[test]
    fn a_bad_line_is_named_by_its_number() {
        for bad in ["900", "soon a", "-1 a", "1.5 a", "900 a GET"] {
            assert!(parse(&format!("1 a\n\n{bad}\n")).unwrap_err().starts_with("line 3: "));
        }
    }
}
