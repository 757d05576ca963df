use alloc::boxed::Box;
use core::fmt;
use core::ops::Deref;

use super::ambiguity::Watched;
use super::{Client, Head};
use crate::{Budget, Terms};

/// The request that your authentication function receives, after it has passed the guard.
///
/// It has the methods of [`Head`], such as `method` and `route`. `Debug` hides the credential.
pub struct Attempt<H> {
    pub(super) head: Watched<H>,
    pub(super) credential: Option<Box<str>>,
    pub(super) client: Client,
}

impl<H> Attempt<H> {
    /// Returns the credential that the guard counts. It is never empty, and has no spaces around
    /// it.
    ///
    /// Authenticate this value instead of reading the header again, so that you and the guard use
    /// the same key.
    pub fn credential(&self) -> Option<&str> {
        self.credential.as_deref()
    }

    /// Returns the client that sent the request.
    pub fn client(&self) -> Client {
        self.client
    }
}

impl<H: Head + 'static> Deref for Attempt<H> {
    type Target = dyn Head;

    fn deref(&self) -> &Self::Target {
        &self.head
    }
}

impl<H: Head> fmt::Debug for Attempt<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attempt")
            .field("method", &self.head.method())
            .field("route", &self.head.route())
            .field("client", &self.client)
            .finish_non_exhaustive()
    }
}

/// The result of successful authentication: the credential is valid, and its scope covers the
/// request.
#[must_use]
pub struct Permit<K, I> {
    pub(super) account: K,
    pub(super) identity: I,
    pub(super) terms: Terms,
    pub(super) budget: Option<Budget>,
}

impl<K, I> Permit<K, I> {
    /// Creates a permit that charges the request to `account`, and passes `identity` to the
    /// handler.
    ///
    /// The account appears in logs, so do not use the credential as the account.
    pub fn new(account: K, identity: I) -> Self {
        Self { account, identity, terms: Terms::new(), budget: None }
    }

    /// Charges the request to `budget` instead of the policy's own budget. Use it to select the
    /// account's plan.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Sets the request's cost, or gives the account its own limit and revision.
    pub fn terms(self, terms: Terms) -> Self {
        Self { terms, ..self }
    }
}

impl<K: fmt::Debug, I> fmt::Debug for Permit<K, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit")
            .field("account", &self.account)
            .field("terms", &self.terms)
            .field("budget", &self.budget)
            .finish_non_exhaustive()
    }
}

/// The result of failed authentication. Each variant holds your response, which is sent unchanged.
/// A denied request spends nothing from the account's budget.
#[derive(Debug)]
#[non_exhaustive]
pub enum Denial<R> {
    /// The credential is missing, unknown or revoked. This holds your 401, and the guard counts it
    /// as a failure.
    BadCredential(R),
    /// The credential is valid, but does not permit this request. This holds your 403, and the
    /// guard counts it as a failure.
    InsufficientScope(R),
    /// The credential could not be checked, for example because the database is down. This holds
    /// your 5xx, and is not counted.
    Internal(R),
}
