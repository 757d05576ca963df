use std::ffi::OsString;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use clap::{Parser, ValueEnum, value_parser};
use ratewindow::policy::IpRange;
use ratewindow::{ConfigError, Quota};

/// A small API behind ratewindow's rate limits.
#[derive(Parser)]
#[command(version, allow_negative_numbers = true)]
pub struct Flags {
    /// What is counted
    #[arg(long, value_enum, ignore_case = true, default_value_t = Policy::Account)]
    pub policy: Policy,

    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3000", value_parser = address)]
    pub listen: SocketAddr,

    /// Requests in a window
    #[arg(long, value_name = "N", default_value_t = 60)]
    pub limit: u32,

    /// The window's length, for the guard too
    #[arg(long, value_name = "SECS", default_value = "60", value_parser = window)]
    pub window: Duration,

    /// Failed authentications in a window, for each credential (account policy)
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    pub guard_limit: u32,

    /// A proxy whose X-Forwarded-For is believed; may be repeated
    #[arg(long, value_name = "CIDR")]
    pub trusted_proxy: Vec<IpRange>,

    /// Shares the budget through this Redis or Valkey server, or any node of a cluster
    #[arg(long, value_name = "URL")]
    pub redis: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Policy {
    /// Each account, in a fixed window, behind a guard on failed authentication
    Account,
    /// Each client address, in a rolling window
    Address,
}

impl Flags {
    /// Reads the command line, without the spaces and line ends around a pasted value.
    pub fn read() -> Self {
        let trim = |arg: OsString| arg.to_str().map(|text| text.trim().into()).unwrap_or(arg);
        Self::parse_from(std::env::args_os().map(trim))
    }

    pub fn quota(&self) -> Result<Quota, ConfigError> {
        let quota = Quota::new(self.limit, self.window)?;
        Ok(if self.policy == Policy::Address { quota.rolling() } else { quota })
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    Ok(first.ok_or("expected a host and a port, such as 127.0.0.1:3000 or localhost:3000")?)
}

fn window(text: &str) -> Result<Duration, String> {
    let secs = text.trim().parse().ok().and_then(|secs| Duration::try_from_secs_f64(secs).ok());
    let window = secs.ok_or("expected a number of seconds, from 0.1 to 366 days' worth")?;
    Quota::new(0, window).map(|_| window).map_err(|error| error.to_string())
}
