use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::Head;
use super::report::{Report, ResponseHeaders};
use super::settings::{JSON, RATE_LIMITED};
use crate::Decision;
use crate::headers::{Dialect, Field, Value};

const NO_ADDRESS: &str = "the rate limiter cannot tell the client's address";
const AMBIGUOUS_PATH: &str = "the rate limiter cannot tell which route this path leads to";
const TEXT: &str = "text/plain; charset=utf-8";
const MAX_HEADER_NAME_BYTES: usize = 256;

/// A response that the policy gives in place of the handler's.
///
/// A policy's [`refusal`](super::KeyPolicy::refusal) function can change every part of it.
#[derive(Debug)]
#[must_use]
pub struct Reply {
    cause: Cause,
    /// The content type of a gRPC call. A thin reference keeps a reply quick to move.
    grpc: Option<&'static &'static str>,
    json: &'static str,
    changes: Option<Box<Changes>>,
}

#[derive(Debug)]
enum Cause {
    Refusal(Report),
    AmbiguousPath(Report),
    NoClientAddress { remedy: &'static str },
}

/// What the user's function did to a refusal.
#[derive(Debug, Default)]
struct Changes {
    status: Option<u16>,
    headers: Vec<(&'static str, Vec<u8>)>,
    body: Option<Vec<u8>>,
    hides_limits: bool,
    fault: Option<String>,
}

impl Reply {
    /// Sets the status. One outside 200 to 599 is ignored, and logged as an error.
    pub fn with_status(self, status: u16) -> Self {
        self.change(|changes| match status {
            200..600 => changes.status = Some(status),
            _ => changes.fault = Some(format!("a refusal cannot have the status {status}")),
        })
    }

    /// Sets a header, replacing any other with that name.
    ///
    /// Control characters in the value are percent-encoded, so it can safely contain text from the
    /// client. An invalid header name is ignored, and logged as an error.
    pub fn with_header(self, name: &'static str, value: impl AsRef<[u8]>) -> Self {
        let is_token =
            |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
        self.change(|changes| {
            if (1..=MAX_HEADER_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_token) {
                changes.headers.push((name, without_controls(value.as_ref().trim_ascii())));
            } else {
                changes.fault = Some(format!("a refusal cannot have a header named {name:?}"));
            }
        })
    }

    /// Sets the body and its `Content-Type`.
    pub fn with_body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        self.change(|changes| changes.body = Some(body.into()))
            .with_header("content-type", content_type)
    }

    /// Leaves out the dialect's headers and `Retry-After`.
    pub fn without_limit_headers(self) -> Self {
        self.change(|changes| changes.hides_limits = true)
    }

    fn change(mut self, change: impl FnOnce(&mut Changes)) -> Self {
        change(self.changes.get_or_insert_default());
        self
    }
}

/// For adapters.
impl Reply {
    /// The default 429 for a decision made outside a policy, or `None` if it allows the request.
    pub fn for_decision(decision: Decision, dialect: Dialect) -> Option<Self> {
        let cause = Cause::Refusal(Report::new(dialect, decision));
        (!decision.is_allowed()).then(|| Self {
            cause,
            grpc: None,
            json: RATE_LIMITED,
            changes: None,
        })
    }

    #[inline(always)]
    pub(super) fn refusal(head: &dyn Head, report: Report, json: &'static str) -> Self {
        Self { grpc: grpc_content_type(head), cause: Cause::Refusal(report), json, changes: None }
    }

    pub(super) fn ambiguous_path(head: &dyn Head, report: Report) -> Self {
        Self::in_text(head, Cause::AmbiguousPath(report))
    }

    pub(super) fn no_client_address(head: &dyn Head, remedy: &'static str) -> Self {
        Self::in_text(head, Cause::NoClientAddress { remedy })
    }

    fn in_text(head: &dyn Head, cause: Cause) -> Self {
        Self { cause, grpc: grpc_content_type(head), json: "", changes: None }
    }

    #[inline]
    pub(super) fn is_grpc(&self) -> bool {
        self.grpc.is_some()
    }

    /// The status: 429, 400 for an ambiguous path, 500 for a fault in the set-up, or 200 for gRPC.
    #[inline]
    pub fn status(&self) -> u16 {
        self.changes.as_ref().and_then(|changes| changes.status).unwrap_or(match self.cause {
            _ if self.is_grpc() => 200,
            Cause::Refusal(_) => 429,
            Cause::AmbiguousPath(_) => 400,
            Cause::NoClientAddress { .. } => 500,
        })
    }

    /// The `Content-Type` to set before calling [`write`](Self::write), in printable ASCII.
    #[inline]
    pub fn content_type(&self) -> &'static str {
        match (self.grpc, &self.cause) {
            (Some(content_type), _) => content_type,
            (None, Cause::Refusal(_)) => JSON,
            (None, Cause::AmbiguousPath(_) | Cause::NoClientAddress { .. }) => TEXT,
        }
    }

    /// Writes all the headers except `Content-Type` to the response.
    #[inline]
    pub fn write(&self, headers: &mut impl ResponseHeaders) {
        let hides_limits = self.changes.as_ref().is_some_and(|changes| changes.hides_limits);
        match &self.cause {
            Cause::Refusal(report) if !hides_limits => {
                report.write(headers);
                let delay = Value::integer(report.decision.reset_after_secs());
                headers.insert_new(Field::RetryAfter, delay);
            }
            Cause::AmbiguousPath(report) => report.write(headers),
            Cause::Refusal(_) | Cause::NoClientAddress { .. } => {}
        }
        if self.is_grpc() {
            self.render_grpc(|name, value| headers.insert(name, value.as_bytes()));
        }
        for (name, line) in self.changes.iter().flat_map(|changes| &changes.headers) {
            headers.insert(name, line);
        }
    }

    fn render_grpc(&self, mut set: impl FnMut(&'static str, &str)) {
        const RESOURCE_EXHAUSTED: &str = "8";
        const INVALID_ARGUMENT: &str = "3";
        const INTERNAL: &str = "13";
        const DO_NOT_RETRY: &str = "-1";
        match &self.cause {
            Cause::Refusal(Report { decision, .. }) => {
                set("grpc-status", RESOURCE_EXHAUSTED);
                set("grpc-message", "Rate limit exceeded.");
                // Some gRPC clients read the pushback as a 32-bit integer.
                let millis = i32::try_from(decision.wait_millis()).unwrap_or(i32::MAX);
                let mut digits = itoa::Buffer::new();
                let pushback =
                    if decision.can_never_fit() { DO_NOT_RETRY } else { digits.format(millis) };
                set("grpc-retry-pushback-ms", pushback);
            }
            Cause::AmbiguousPath(_) => {
                set("grpc-status", INVALID_ARGUMENT);
                set("grpc-message", AMBIGUOUS_PATH);
            }
            Cause::NoClientAddress { .. } => {
                set("grpc-status", INTERNAL);
                set("grpc-message", NO_ADDRESS);
            }
        }
    }

    /// Returns a message for the error log, if the reply was caused by a mistake in the server's
    /// set-up.
    #[inline]
    pub fn fault(&self) -> Option<String> {
        match self.cause {
            Cause::Refusal(_) | Cause::AmbiguousPath(_) => self.changes.as_ref()?.fault.clone(),
            Cause::NoClientAddress { remedy } => Some(format!("{NO_ADDRESS}: {remedy}")),
        }
    }

    /// The body.
    #[inline]
    pub fn into_body(self) -> Cow<'static, [u8]> {
        match self.cause {
            _ if self.grpc.is_some() => Cow::Borrowed(&[]),
            Cause::Refusal(_) => {
                let own = self.changes.and_then(|changes| changes.body);
                own.map_or(self.json.as_bytes().into(), Cow::Owned)
            }
            Cause::AmbiguousPath(_) => AMBIGUOUS_PATH.as_bytes().into(),
            Cause::NoClientAddress { .. } => self.fault().unwrap_or_default().into_bytes().into(),
        }
    }
}

fn without_controls(text: &[u8]) -> Vec<u8> {
    let mut line = Vec::with_capacity(text.len());
    for &byte in text {
        match byte.is_ascii_control() {
            true => line.extend(format!("%{byte:02X}").bytes()),
            false => line.push(byte),
        }
    }
    line
}

/// gRPC calls are POSTs. Any other request must get its 429, as a cache might keep an empty 200.
fn grpc_content_type(head: &dyn Head) -> Option<&'static &'static str> {
    let sent = (head.method() == "POST").then(|| head.header("content-type"))??;
    let essence = sent.split(|byte| matches!(byte, b'+' | b';')).next()?.trim_ascii();
    ["application/grpc", "application/grpc-web", "application/grpc-web-text"]
        .iter()
        .find(|known| known.as_bytes().eq_ignore_ascii_case(essence))
}
