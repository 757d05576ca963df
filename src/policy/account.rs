use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;
use core::ops::ControlFlow::{Break, Continue};

use super::ambiguity::{PathWatch, Watched};
use super::credential::{FindCredential, Redacted, bearer, is_in_path};
use super::guard::{Caller, Cleared, Guard};
use super::report::Report;
use super::request::Lookup;
use super::settings::{OfRequest, RATE_LIMITED, Settings, either, setters};
use super::{Attempt, Client, Denial, Event, Head, Permit, Reply, Request};
use crate::decision::Summary;
use crate::headers::Dialect;
use crate::store::Key;
use crate::{Budget, Builder, ConfigError, Limiter};

/// A policy that limits each account's requests, and also limits failed authentication.
///
/// Each request goes through the guard, your authentication and scope check, the budget, and then
/// the handler. The policy calls your authentication function itself, so the steps always run in
/// that order.
///
/// - The **budget** is shared by all of an account's keys. The default is 60 a minute, and
///   [`Permit::budget`] picks another plan for an account.
/// - The **guard** counts bad credentials and scope refusals, for each credential or, where none is
///   sent, each client address. At its limit, 30 a minute by default, it answers 429 without
///   calling your authentication. Requests already in flight can take the failures past that.
///
/// Until a request has authenticated, the observer sees it without its credential, its query, its
/// cookies and its framework's own data.
///
/// ```
/// use ratewindow::policy::AccountPolicy;
///
/// let policy = AccountPolicy::default()
///     .exempt(|request| request.path() == "/api/v1/events/stream")
///     .observer(|event, request| eprintln!("{} on {:?}", event.name(), request.path()));
/// ```
#[must_use = "a policy does nothing until a layer holds it"]
pub struct AccountPolicy {
    budget: Budget,
    guard: Guard,
    credential: FindCredential,
    exempt: Option<OfRequest<bool>>,
    settings: Settings,
}

#[cfg(feature = "std")]
impl Default for AccountPolicy {
    fn default() -> Self {
        Self::new(Limiter::new(crate::Quota::per_minute(60)))
    }
}

impl AccountPolicy {
    /// Creates a policy that counts each account's requests in `budget`. Its guard allows 30
    /// authentication failures a minute.
    #[cfg(feature = "std")]
    pub fn new(budget: impl Into<Budget>) -> Self {
        Self::with_guard(budget, Limiter::new(crate::Quota::per_minute(30)))
    }

    /// Creates a policy that counts each account's requests in `budget`, and authentication
    /// failures in `guard`.
    ///
    /// The guard always counts in this process, so that a flood of bad keys never reaches a shared
    /// store.
    pub fn with_guard(budget: impl Into<Budget>, guard: Limiter) -> Self {
        Self {
            budget: budget.into(),
            guard: Guard::new(guard),
            credential: Box::new(bearer),
            exempt: None,
            settings: Settings::new(Dialect::default(), RATE_LIMITED),
        }
    }

    /// Sets the function that reads a request's credential. By default, the credential is the token
    /// in `Authorization: Bearer`.
    ///
    /// If the credential is part of the path, the observer and the logs see the route's pattern
    /// instead of the path.
    ///
    /// ```
    /// # use ratewindow::policy::AccountPolicy;
    /// let policy = AccountPolicy::default().credential(|head| head.header("x-api-key"));
    /// ```
    pub fn credential(
        mut self,
        find: impl Fn(&dyn Head) -> Option<&[u8]> + Send + Sync + 'static,
    ) -> Self {
        self.credential = Box::new(find);
        self
    }

    /// Exempts the requests for which `exempt` returns `true`. They spend nothing from the budget,
    /// and get no rate-limit headers. If you call this more than once, a request is exempt if any
    /// of the functions returns `true`.
    ///
    /// The guard, authentication and the scope check still apply to them.
    pub fn exempt(mut self, exempt: impl Fn(&Request<'_>) -> bool + Send + Sync + 'static) -> Self {
        self.exempt = Some(either(self.exempt, exempt));
        self
    }

    /// Adds a limit on each client address's authentication failures, to stop a caller who makes up
    /// a new key for every request.
    ///
    /// Once an address reaches that limit, only credentials that have authenticated in the last 15
    /// minutes get through from it. Any other is refused even if it is valid, which is why this is
    /// off by default.
    ///
    /// # Errors
    ///
    /// Fails if [`Builder::build`] does. Two tables are built: one of addresses, and one of
    /// recently authenticated credentials.
    pub fn address_guard(mut self, failures: Builder) -> Result<Self, ConfigError> {
        self.guard.limit_addresses(failures)?;
        Ok(self)
    }

    setters!();

    /// For adapters: takes one request through the guard, `authenticate` and the budget.
    ///
    /// The inner result has the same meaning as that of
    /// [`KeyPolicy::rule`](super::KeyPolicy::rule), and for an allowed request it also holds the
    /// identity to pass to the handler. If the future is dropped during authentication, nothing is
    /// counted.
    ///
    /// # Errors
    ///
    /// If `authenticate` returns a [`Denial`], the error is the response inside it. Send that
    /// unchanged.
    pub async fn admit<H, A, K, I, R>(
        &self,
        head: &H,
        authenticate: impl FnOnce(Attempt<H>) -> A,
    ) -> Result<Result<(I, Option<Report>), Reply>, R>
    where
        H: Head + Clone,
        A: Future<Output = Result<Permit<K, I>, Denial<R>>>,
        K: Key + fmt::Display,
    {
        let credential = self.credential_of(head);
        let (client, cleared) = match self.screen(head, credential.as_deref()) {
            Ok(passed) => passed,
            Err(reply) => return Ok(Err(reply)),
        };
        let caller = Caller { credential: credential.as_deref(), client };

        let watch = PathWatch::on(head);
        let watched = Watched { head: head.clone(), watch: watch.clone() };
        let attempt =
            Attempt { head: watched, credential: caller.credential.map(Box::from), client };
        let Permit { account, identity, terms, budget } = match authenticate(attempt).await {
            Ok(permit) => permit,
            Err(denial) => return Err(self.count(denial, caller, cleared)),
        };
        self.guard.remember(caller, cleared);

        let request = || Request::new(head, &self.settings, Lookup::Done(Some(client)));
        if self.exempt.as_ref().is_some_and(|exempt| exempt(&request()))
            && !head.is_path_ambiguous()
        {
            return Ok(Ok((identity, None)));
        }
        let budget = budget.as_ref().unwrap_or(&self.budget);
        let dialect = self.settings.dialect;
        let (mut report, limit) = match self.settings.sole(budget) {
            Some(limiter) => (Report::new(dialect, limiter.check_with(&account, terms)), 0),
            None => {
                let spent = self.settings.spend(budget, &client.with_key(&account), terms);
                match spent {
                    Break(Summary { position, decision }) => {
                        (Report::new(dialect, decision), position)
                    }
                    Continue(answer) => {
                        let usage = answer.await;
                        (Report::of_usage(&usage, &self.settings), usage.deciding_position())
                    }
                }
            }
        };
        if !self.settings.passes_quietly(&report.decision, || budget.name(limit)) {
            let about = (budget.name(limit), Some(&account as &dyn fmt::Display));
            let rule =
                |request: &Request<'_>| self.settings.rule_aloud(report, about, request, head);
            report = match self.with_logged(head, caller, rule) {
                Ok(report) => report,
                Err(reply) => return Ok(Err(reply)),
            };
        }
        if watch.saw_ambiguous_read() {
            self.with_logged(head, caller, |request| request.tell(&Event::AmbiguousPath));
            return Ok(Err(Reply::ambiguous_path(head, report)));
        }
        Ok(Ok((identity, Some(report))))
    }

    /// Lends `read` an authenticated request as the observer may see it.
    fn with_logged<T>(
        &self,
        head: &dyn Head,
        caller: Caller<'_>,
        read: impl FnOnce(&Request<'_>) -> T,
    ) -> T {
        // Logs name the path, so a credential there stays hidden even after it has authenticated.
        let redacted = Redacted { head, credential: caller.credential, find: &self.credential };
        let shown = if is_in_path(&self.credential, head) { &redacted } else { head };
        read(&Request::new(shown, &self.settings, Lookup::Done(Some(caller.client))))
    }

    fn credential_of<'a>(&self, head: &'a dyn Head) -> Option<Cow<'a, str>> {
        let bytes = (self.credential)(head)?.trim_ascii();
        (!bytes.is_empty()).then(|| match core::str::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(_) => String::from_utf8_lossy(bytes),
        })
    }

    fn screen(
        &self,
        head: &dyn Head,
        credential: Option<&str>,
    ) -> Result<(Client, Cleared), Reply> {
        let redacted = Redacted { head, credential, find: &self.credential };
        let request = Request::new(&redacted, &self.settings, Lookup::NotYet);
        let Some(client) = request.client_in(head) else {
            return Err(self.settings.no_client_address(&request));
        };
        match self.guard.screen(Caller { credential, client }, &request) {
            Ok(cleared) => Ok((client, cleared)),
            Err(decision) => {
                let report = Report::new(self.settings.dialect, decision);
                Err(self.settings.refusal(report, &request, head))
            }
        }
    }

    fn count<R>(&self, denial: Denial<R>, caller: Caller<'_>, cleared: Cleared) -> R {
        match denial {
            Denial::BadCredential(response) => {
                self.guard.count_failure(caller);
                response
            }
            Denial::InsufficientScope(response) => {
                self.guard.count_failure(caller);
                self.guard.remember(caller, cleared);
                response
            }
            Denial::Internal(response) => response,
        }
    }
}

impl fmt::Debug for AccountPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccountPolicy")
            .field("budget", &self.budget)
            .field("guard", &self.guard)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
