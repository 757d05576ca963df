use std::fmt;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use log::{Level, LevelFilter};
use ratewindow::Decision;

use crate::Error;

/// An event that a limiter reports to its [observer](crate::Builder::observer). No event contains a
/// key or a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A server failed, so this process now decides for that server's keys.
    #[non_exhaustive]
    OutageBegan {
        /// The server's address.
        server: &'a str,
        /// The first failure.
        error: &'a Error,
    },
    /// The server has answered a call again, or its keys have moved to other nodes.
    #[non_exhaustive]
    OutageEnded {
        /// The server's address.
        server: &'a str,
    },
    /// A limiter that [started during an outage](crate::Builder::start_during_outage) has reached
    /// its server, and met an error that `connect` would have returned. It goes on trying.
    #[non_exhaustive]
    StartFailed {
        /// What has to be put right, such as the password.
        error: &'a Error,
    },
    /// At start-up, the server was found to evict keys when it runs out of memory. A client whose
    /// count is evicted gets a fresh budget.
    #[non_exhaustive]
    MayEvict {
        /// The server's address.
        server: &'a str,
        /// Its `maxmemory-policy`.
        policy: &'a str,
    },
    /// This process made a decision without the server. There is one event for each.
    FellBack(Decision),
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutageBegan { error, .. } => write!(f, "outage began: {error}"),
            Self::OutageEnded { server } => write!(f, "outage ended: Redis at {server}"),
            Self::StartFailed { error } => write!(f, "cannot start: {error}"),
            Self::MayEvict { server, policy } => write!(
                f,
                "Redis at {server} evicts counts when it is full: \
                 its maxmemory-policy is {policy}, and should be noeviction"
            ),
            Self::FellBack(decision) if decision.is_allowed() => {
                f.write_str("allowed without Redis")
            }
            Self::FellBack(_) => f.write_str("refused without Redis"),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Observer(pub(crate) Arc<dyn Fn(Event<'_>) + Send + Sync>);

impl Observer {
    /// The default, which logs everything but single decisions.
    pub(crate) fn logging(namespace: &str) -> Self {
        let limiter = format!("limiter {namespace:?}");
        Self(Arc::new(move |event| {
            let level = match event {
                Event::OutageBegan { .. } | Event::StartFailed { .. } => Level::Error,
                Event::OutageEnded { .. } | Event::MayEvict { .. } => Level::Warn,
                Event::FellBack(_) => return,
            };
            // This is the level of a program that has set up no logger, and should still be told.
            if log::max_level() == LevelFilter::Off {
                let line = format!("ratewindow: {limiter}: {event}\n");
                let _nowhere_else_to_tell = io::stderr().write_all(line.as_bytes());
            } else {
                log::log!(target: "ratewindow", level, "{limiter}: {event}");
            }
        }))
    }

    pub(crate) fn tell(&self, event: Event<'_>) {
        // A panic here would end the task that reconnects, and make the outage last for ever.
        let _ = catch_unwind(AssertUnwindSafe(|| (self.0)(event)));
    }
}
