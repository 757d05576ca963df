use core::cell::Cell;
use core::fmt;
use core::ops::Deref;

use super::settings::Settings;
use super::{Client, Event, Head};
use crate::Decision;

/// The request that a policy passes to your functions. It has the methods of [`Head`], and also
/// identifies the client.
///
/// `Debug` shows the method and the path alone.
pub struct Request<'a> {
    head: &'a dyn Head,
    settings: &'a Settings,
    lookup: Cell<Lookup>,
    limit_name: Option<&'a str>,
}

/// The client is looked for on demand, and once, so that the observer hears of a fault once.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lookup {
    NotYet,
    Done(Option<Client>),
}

impl<'a> Request<'a> {
    #[inline]
    pub(super) fn new(head: &'a dyn Head, settings: &'a Settings, lookup: Lookup) -> Self {
        Self { head, settings, lookup: Cell::new(lookup), limit_name: None }
    }

    /// The same request, as one that the limit `name` has decided.
    #[inline]
    pub(super) fn decided_by(&self, name: &'a str) -> Self {
        Self { limit_name: Some(name), lookup: self.lookup.clone(), ..*self }
    }

    /// Returns the name of the limit that an event or a refusal is about, or `None` for a guard.
    ///
    /// A single quota that is not part of a plan takes the name in the policy's dialect, or else
    /// `"default"`.
    pub fn limit_name(&self) -> Option<&str> {
        self.limit_name
    }

    /// Returns the client that sent the request, as found by the policy's
    /// [`ClientAddress`](super::ClientAddress).
    pub fn client(&self) -> Option<Client> {
        self.client_in(self.head)
    }

    /// `source` may show more than this request does, which is all that the observer gets to see.
    #[inline(always)]
    pub(super) fn client_in(&self, source: &dyn Head) -> Option<Client> {
        if let Lookup::Done(client) = self.lookup.get() {
            return client;
        }
        let client = self.settings.client_address.find(source);
        self.lookup.set(Lookup::Done(client));
        if let Some(fault) = client.and_then(Client::fault) {
            self.tell(&fault.into());
        }
        client
    }

    pub(super) fn lookup(&self) -> Lookup {
        self.lookup.get()
    }

    pub(super) fn is_shadow(&self) -> bool {
        self.settings.is_shadow
    }

    pub(super) fn tell(&self, event: &Event<'_>) {
        self.announce(event, false);
    }

    /// Tells of a full table, which in a flood happens to every request.
    #[cold]
    pub(super) fn tell_overflow(&self, event: &Event<'_>, decision: &Decision) {
        self.announce(event, self.settings.overflow_warnings.is_repeat(event, decision));
    }

    fn announce(&self, event: &Event<'_>, is_repeat: bool) {
        super::telemetry::record(event, self, is_repeat);
        if let Some(observer) = &self.settings.observer {
            observer(event, self);
        }
    }
}

impl<'a> Deref for Request<'a> {
    type Target = dyn Head + 'a;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.head
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", &self.method())
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}
