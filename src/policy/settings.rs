use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;

use super::telemetry::OverflowWarnings;
use super::{ClientAddress, Event, Reply, Request};
use crate::Decision;
use crate::headers::Dialect;
use crate::plan::Name;

pub(super) const JSON: &str = "application/json";
pub(super) const RATE_LIMITED: &str =
    r#"{"status":429,"code":"rate_limited","error":"Rate limit exceeded."}"#;

pub(super) type OfRequest<T> = Box<dyn Fn(&Request<'_>) -> T + Send + Sync>;
type Observer = Box<dyn Fn(&Event<'_>, &Request<'_>) + Send + Sync>;
type WriteRefusal = Box<dyn Fn(Reply, &Decision, &Request<'_>) -> Reply + Send + Sync>;
pub(super) type CostOfStatus = Arc<dyn Fn(u16) -> Option<u32> + Send + Sync>;

/// What every policy can be told.
pub(super) struct Settings {
    pub(super) dialect: Dialect,
    /// What events call a limit that was given as a bare quota.
    pub(super) default_name: Name,
    pub(super) client_address: ClientAddress,
    pub(super) observer: Option<Observer>,
    pub(super) overflow_warnings: OverflowWarnings,
    pub(super) is_shadow: bool,
    pub(super) shares_usage: bool,
    pub(super) settle: Option<CostOfStatus>,
    pub(super) json_body: &'static str,
    pub(super) write_refusal: Option<WriteRefusal>,
}

impl Settings {
    pub(super) fn new(dialect: Dialect, json_body: &'static str) -> Self {
        Self {
            dialect,
            default_name: Name::unchecked(Name::DEFAULT),
            client_address: ClientAddress::peer(),
            observer: None,
            overflow_warnings: OverflowWarnings::default(),
            is_shadow: false,
            shares_usage: false,
            settle: None,
            json_body,
            write_refusal: None,
        }
    }

    pub(super) fn set_dialect(&mut self, dialect: Dialect) {
        self.dialect = dialect;
        self.default_name = Name::unchecked(dialect.name().map_or(Name::DEFAULT, |it| it.as_str()));
    }

    #[cold]
    pub(super) fn no_client_address(&self, request: &Request<'_>) -> Reply {
        let remedy = self.client_address.remedy(&**request);
        request.tell(&Event::NoClientAddress { remedy });
        Reply::no_client_address(&**request, remedy)
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("dialect", &self.dialect)
            .field("is_shadow", &self.is_shadow)
            .field("client_address", &self.client_address)
            .finish_non_exhaustive()
    }
}

#[track_caller]
pub(super) fn media_type(content_type: &'static str) -> &'static str {
    let trimmed = content_type.trim();
    assert!(
        trimmed.contains('/') && trimmed.bytes().all(|byte| matches!(byte, b' '..=b'~')),
        "the content type must be a media type in printable ASCII, not {content_type:?}"
    );
    trimmed
}

pub(super) fn either(
    earlier: Option<OfRequest<bool>>,
    later: impl Fn(&Request<'_>) -> bool + Send + Sync + 'static,
) -> OfRequest<bool> {
    match earlier {
        Some(earlier) => Box::new(move |request| earlier(request) || later(request)),
        None => Box::new(later),
    }
}

/// The setters of a policy that has a `settings` field.
macro_rules! setters {
    () => {
        /// Chooses which rate-limit headers are sent.
        pub fn dialect(mut self, dialect: $crate::headers::Dialect) -> Self {
            self.settings.set_dialect(dialect);
            self
        }

        /// Says how to find a request's client. By default it is the socket's peer.
        pub fn client_address(mut self, client_address: $crate::policy::ClientAddress) -> Self {
            self.settings.client_address = client_address;
            self
        }

        /// Calls `observer` for every refusal and every fault, in place of any earlier observer.
        ///
        /// It runs on the request's thread, so it should not block.
        pub fn observer(
            mut self,
            observer: impl Fn(&$crate::policy::Event<'_>, &Request<'_>) + Send + Sync + 'static,
        ) -> Self {
            self.settings.observer = Some(alloc::boxed::Box::new(observer));
            self
        }

        /// Turns shadow mode on or off. In shadow mode the policy counts requests, sends headers
        /// and reports events, but refuses nobody. Use it to try out a limit.
        ///
        /// An account policy's guards then refuse nobody either.
        pub fn shadow(mut self, is_shadow: bool) -> Self {
            self.settings.is_shadow = is_shadow;
            self
        }

        /// Corrects each request's cost after the handler has run. `cost` takes the response's
        /// status, and returns the true cost.
        ///
        /// The original cost stays charged if `cost` returns `None`, or if there is no response. To
        /// count only failures, pass `|status| (status < 400).then_some(0)`.
        ///
        /// The response's headers show the count before this correction, and the response does not
        /// wait for a shared store to apply it.
        pub fn settle(mut self, cost: impl Fn(u16) -> Option<u32> + Send + Sync + 'static) -> Self {
            self.settings.settle = Some(alloc::sync::Arc::new(cost));
            self
        }

        /// Puts the [`Usage`]($crate::Usage) of each counted request into its extensions.
        ///
        /// The handler can then read the decisions and the client, and settle the cost when it
        /// knows it. This allocates, so it is done only when asked for.
        pub fn share_usage(mut self) -> Self {
            self.settings.shares_usage = true;
            self
        }

        /// Sets a function that customizes the response to a refused request. It receives the
        /// default 429, and can change its status, headers and body.
        ///
        /// It replaces any earlier such function. gRPC callers still get a gRPC refusal.
        ///
        /// ```
        /// # use ratewindow::policy::AddressPolicy;
        /// let policy = AddressPolicy::default().refusal(|reply, _decision, _request| {
        ///     reply.with_status(303).with_header("location", "/busy").with_body("text/plain", "")
        /// });
        /// ```
        pub fn refusal(
            mut self,
            write: impl Fn(
                $crate::policy::Reply,
                &$crate::Decision,
                &Request<'_>,
            ) -> $crate::policy::Reply
            + Send
            + Sync
            + 'static,
        ) -> Self {
            self.settings.write_refusal = Some(alloc::boxed::Box::new(write));
            self
        }

        /// A [`refusal`](Self::refusal) that changes only the body.
        ///
        /// # Panics
        ///
        /// If `content_type` is not a media type in printable ASCII.
        #[track_caller]
        pub fn refusal_body(
            self,
            content_type: &'static str,
            write: impl Fn(&$crate::Decision, &Request<'_>) -> alloc::string::String
            + Send
            + Sync
            + 'static,
        ) -> Self {
            let content_type = $crate::policy::settings::media_type(content_type);
            self.refusal(move |reply, decision, request| {
                reply.with_body(content_type, write(decision, request))
            })
        }
    };
}
pub(super) use setters;
