use std::time::Duration;
use std::{fmt, io};

use ratewindow::ConfigError;
use redis::{ErrorKind, RedisError};

/// Why a limiter could not start, or why an outage began. It never holds a password.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The URL is invalid. The string gives the reason.
    Url(String),
    /// The namespace is not 1 to 64 ASCII letters, digits, `-`, `_`, `.` or `:`.
    Namespace(String),
    /// The quota's settings conflict with each other.
    Quota(ConfigError),
    /// The time-out is not from 1 ms to an hour.
    Timeout(Duration),
    /// The certificates are invalid. The string gives the reason.
    Certificates(String),
    /// The in-process limiter that decides during outages cannot be built.
    Fallback(ConfigError),
    /// The server rejected the user name or password, or requires one and none was given.
    #[non_exhaustive]
    Authentication {
        /// The server's address.
        server: String,
    },
    /// The server cannot be reached, is too slow, or cannot do the work.
    #[non_exhaustive]
    Server {
        /// The server's address.
        server: String,
        /// What went wrong.
        reason: String,
        /// Whether the error may clear by itself, as when the server is down, slow, loading its
        /// data or out of memory.
        is_transient: bool,
    },
}

impl Error {
    fn at(server: impl fmt::Display, reason: impl fmt::Display, is_transient: bool) -> Self {
        Self::Server { server: server.to_string(), reason: reason.to_string(), is_transient }
    }

    pub(crate) fn server(server: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Self::at(server, reason, false)
    }

    pub(crate) fn outage(server: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Self::at(server, reason, true)
    }

    pub(crate) fn from_io(server: impl fmt::Display, error: &io::Error) -> Self {
        // TLS reports a certificate that it rejects as invalid data.
        let lasts = matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::Unsupported);
        Self::at(server, error, !lasts)
    }

    pub(crate) fn from_redis(server: impl fmt::Display, error: &RedisError) -> Self {
        let text = error.to_string();
        // A server with too many clients says so in reply to any command, the login among them.
        if text.contains("max number of clients") {
            return Self::outage(server, "it has as many clients as it allows");
        }
        if error.kind() == ErrorKind::AuthenticationFailed
            || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
            || text.contains("Authentication required")
        {
            return Self::Authentication { server: server.to_string() };
        }
        let passes = ["BUSY", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "OOM", "TRYAGAIN"];
        let is_transient =
            error.is_io_error() || error.code().is_some_and(|it| passes.contains(&it));
        // A server quotes the arguments of a command that it does not know, a password among them.
        Self::at(server, text.split(", with args").next().unwrap_or_default(), is_transient)
    }

    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Server { is_transient: true, .. })
    }

    /// Of several servers' errors, one that the user can put right, or else the first.
    pub(crate) fn most_telling(errors: impl IntoIterator<Item = Self>) -> Self {
        errors.into_iter().min_by_key(Self::is_transient).expect("a server was asked")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(reason) => write!(
                f,
                "bad Redis URL: {reason}; the form is redis[s]://[user:password@]host[:port][/db]"
            ),
            Self::Namespace(namespace) => write!(
                f,
                "namespace must be 1 to 64 ASCII letters, digits, '-', '_', '.' or ':', \
                 not {namespace:?}"
            ),
            Self::Quota(error) => write!(f, "bad quota: {error}"),
            Self::Timeout(timeout) => {
                write!(f, "timeout must be from 1 ms to an hour, not {timeout:?}")
            }
            Self::Certificates(reason) => write!(f, "cannot use the TLS certificates: {reason}"),
            Self::Fallback(error) => write!(f, "cannot build the fallback limiter: {error}"),
            Self::Authentication { server } => {
                write!(f, "Redis at {server}: the user name or password is wrong or missing")
            }
            Self::Server { server, reason, .. } => write!(f, "Redis at {server}: {reason}"),
        }
    }
}

impl std::error::Error for Error {}
