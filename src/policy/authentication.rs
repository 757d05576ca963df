use alloc::boxed::Box;
use core::fmt;
use core::ops::Deref;

use super::ambiguity::Watched;
use super::{Client, Head};
use crate::{Budget, Terms};

/// A request that has passed the guard, for your authentication to judge.
///
/// It has the methods of [`Head`], such as `method` and `route`. `Debug` hides the credential.
pub struct Attempt<H> {
    pub(super) head: Watched<H>,
    pub(super) credential: Option<Box<str>>,
    pub(super) client: Client,
}

impl<H> Attempt<H> {
    /// The credential that the guard counts: never empty, and without spaces around it.
    ///
    /// Look this up, and do not read the header again, so that both mean the same key.
    pub fn credential(&self) -> Option<&str> {
        self.credential.as_deref()
    }

    /// Who sent the request.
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

/// Authentication's yes: the credential is good, and its scope covers the request.
#[must_use]
pub struct Permit<K, I> {
    pub(super) account: K,
    pub(super) identity: I,
    pub(super) terms: Terms,
    pub(super) budget: Option<Budget>,
}

impl<K, I> Permit<K, I> {
    /// Spends from the budget of `account`, and gives `identity` to the handler.
    ///
    /// The account is named in logs, so it must not be the credential.
    pub fn new(account: K, identity: I) -> Self {
        Self { account, identity, terms: Terms::new(), budget: None }
    }

    /// Picks the account's plan: `budget` is spent in place of the policy's own.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Brings the account's own limit and its revision, or the request's cost.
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

/// Authentication's no, with your own response, which is sent as it is. None spends budget.
#[derive(Debug)]
#[non_exhaustive]
pub enum Denial<R> {
    /// The credential is missing, unknown or revoked: your 401. The guard counts it.
    BadCredential(R),
    /// The credential is good, but not for this request: your 403. The guard counts it.
    InsufficientScope(R),
    /// You could not tell, as when the database is down: your 5xx. Nothing counts it.
    Internal(R),
}
