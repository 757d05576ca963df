use alloc::boxed::Box;
use core::fmt;
use core::ops::ControlFlow::{self, Break, Continue};

use super::address::RangeSet;
use super::report::Report;
use super::request::Lookup;
use super::settings::{OfRequest, RATE_LIMITED, Settings, setters};
use super::{Head, IpRange, Reply, Request};
use crate::decision::Summary;
use crate::headers::Dialect;
use crate::plan::Name;
use crate::store::{Answer, Key};
use crate::{Budget, Terms, Usage};

const TOO_MANY_REQUESTS: &str = r#"{"message":"Too many requests. Please try again later."}"#;

/// A policy that limits requests by a key that your function takes from each request. It can
/// enforce any quota or plan.
///
/// ```
/// use ratewindow::policy::KeyPolicy;
/// use ratewindow::{Limiter, Quota, Terms};
///
/// let limiter = Limiter::new(Quota::per_hour(1_000));
/// let policy = KeyPolicy::keyed_by(limiter, |request| request.header("x-tenant").map(Vec::from))
///     .terms(|request| Terms::new().with_cost(if request.method() == "GET" { 1 } else { 5 }))
///     .skip(|request| request.path() == "/health")
///     .skip_addresses(["10.0.0.0/8".parse()?]);
/// # Ok::<(), ratewindow::policy::InvalidAddressSetting>(())
/// ```
#[must_use = "a policy does nothing until a layer holds it"]
pub struct KeyPolicy<F> {
    budget: Budget,
    pick_budget: Option<OfRequest<Option<Budget>>>,
    key: F,
    terms: Option<OfRequest<Terms>>,
    skip: Option<OfRequest<bool>>,
    skipped_addresses: RangeSet,
    settings: Settings,
}

/// A policy that limits each client address, with one count across all the routes that it wraps.
///
/// The default is 60 requests in any minute. It sends [`Dialect::RateLimitUnixTime`], and refuses
/// with `{"message":"Too many requests. Please try again later."}`. It takes every setting of a
/// [`KeyPolicy`].
pub type AddressPolicy = KeyPolicy<fn(&Request<'_>) -> Option<()>>;

impl AddressPolicy {
    /// Creates a policy that counts the requests of each [`Client`](super::Client) in `budget`.
    pub fn new(budget: impl Into<Budget>) -> Self {
        let settings = Settings::new(Dialect::RateLimitUnixTime, TOO_MANY_REQUESTS);
        Self { settings, ..Self::keyed_by(budget, |_| None) }
    }
}

#[cfg(feature = "std")]
impl Default for AddressPolicy {
    fn default() -> Self {
        Self::new(crate::Limiter::new(crate::Quota::per_minute(60).rolling()))
    }
}

impl<F, K> KeyPolicy<F>
where
    F: Fn(&Request<'_>) -> Option<K>,
    K: Key,
{
    /// Creates a policy that counts each request in `budget`, under the key that `key` returns. If
    /// that is `None`, the request is counted under the client's address.
    ///
    /// It sends the headers of the default [`Dialect`], and its refusals have the same JSON body as
    /// the account policy's.
    pub fn keyed_by(budget: impl Into<Budget>, key: F) -> Self {
        Self {
            budget: budget.into(),
            pick_budget: None,
            key,
            terms: None,
            skip: None,
            skipped_addresses: RangeSet::default(),
            settings: Settings::new(Dialect::default(), RATE_LIMITED),
        }
    }

    /// Sets a function that picks the budget for each request. Use it for tiers, or to change plans
    /// while the server runs.
    ///
    /// If `pick` returns `None`, the policy's own budget is used.
    pub fn budget(
        mut self,
        pick: impl Fn(&Request<'_>) -> Option<Budget> + Send + Sync + 'static,
    ) -> Self {
        self.pick_budget = Some(Box::new(pick));
        self
    }

    /// Sets a function that gives each request its cost, or gives its key its own limit.
    pub fn terms(mut self, terms: impl Fn(&Request<'_>) -> Terms + Send + Sync + 'static) -> Self {
        self.terms = Some(Box::new(terms));
        self
    }

    /// Lets through the requests for which `skip` returns `true`, without counting them or adding
    /// headers. If you call this more than once, a request is skipped if any of the functions
    /// returns `true`.
    pub fn skip(mut self, skip: impl Fn(&Request<'_>) -> bool + Send + Sync + 'static) -> Self {
        self.skip = Some(super::settings::either(self.skip, skip));
        self
    }

    /// Lets through the clients in `ranges`, without counting them or adding headers. Each call
    /// adds to the earlier ranges.
    ///
    /// A request with an unreadable address in its proxy header is never skipped, even though it is
    /// counted under the proxy's address.
    pub fn skip_addresses(mut self, ranges: impl IntoIterator<Item = IpRange>) -> Self {
        self.skipped_addresses.extend(ranges);
        self
    }

    setters!();

    /// For adapters: decides whether to allow one request. `Break` holds the result. `Continue`
    /// means that a shared store has yet to reply: await the answer, and pass it to
    /// [`conclude`](Self::conclude) to get the result.
    ///
    /// If the result is `Ok`, call the handler, and then [`Report::finish`] if there is a report.
    /// If it is `Err`, send the reply without reading the request's body.
    #[inline(always)]
    pub fn rule(
        &self,
        head: &impl Head,
    ) -> ControlFlow<Result<Option<Report>, Reply>, Answer<Usage>> {
        let request = Request::new(head, &self.settings, Lookup::NotYet);
        if self.skip.as_ref().is_some_and(|skip| skip(&request)) && !head.is_path_ambiguous() {
            return Break(Ok(None));
        }
        let no_address = || Break(Err(self.settings.no_client_address(&request)));
        if !self.skipped_addresses.is_empty() {
            let Some(client) = request.client() else { return no_address() };
            if client.is_within(&self.skipped_addresses) {
                return Break(Ok(None));
            }
        }
        let picked = self.pick_budget.as_ref().and_then(|pick| pick(&request));
        let budget = picked.as_ref().unwrap_or(&self.budget);
        let terms = self.terms.as_ref().map_or(Terms::new(), |terms| terms(&request));
        let key = (self.key)(&request);
        let (decision, position) = match (self.settings.sole(budget), key) {
            (Some(limiter), Some(key)) => (limiter.check_with(&key, terms), 0),
            (Some(limiter), None) => match request.client_in(head) {
                Some(client) => (limiter.check_with(&client, terms), 0),
                None => return no_address(),
            },
            (None, key) => match self.spend(budget, key, terms, &request) {
                Some(Break(Summary { decision, position })) => (decision, position),
                Some(Continue(Answer::Ready(usage))) => return Break(self.conclude(&usage, head)),
                Some(Continue(pending)) => return Continue(pending),
                None => return no_address(),
            },
        };
        let report = Report::new(self.settings.dialect, decision);
        Break(self.judge(report, || budget.name(position), &request))
    }
}

impl<F> KeyPolicy<F> {
    /// Spends from any budget, or gives `None` if that needs a client who cannot be found.
    #[inline(never)]
    fn spend(
        &self,
        budget: &Budget,
        key: Option<impl Key>,
        terms: Terms,
        request: &Request<'_>,
    ) -> Option<ControlFlow<Summary, Answer<Usage>>> {
        let needs_client = key.is_none() || budget.counts_addresses();
        let client = match request.lookup() {
            _ if needs_client || self.settings.shares_usage => request.client(),
            // The answer carries it on, so that the observer hears of a proxy's fault only once.
            Lookup::Done(client) => client,
            Lookup::NotYet => None,
        };
        Some(match (key, client) {
            (Some(key), Some(client)) => self.settings.spend(budget, &client.with_key(key), terms),
            (Some(key), None) if !needs_client => self.settings.spend(budget, &key, terms),
            (None, Some(client)) => self.settings.spend(budget, &client, terms),
            (_, None) => return None,
        })
    }

    /// For adapters: decides whether to allow a request, once the answer from [`rule`](Self::rule)
    /// has arrived.
    ///
    /// # Errors
    ///
    /// If the request is refused, the error is the reply to send.
    pub fn conclude(&self, usage: &Usage, head: &dyn Head) -> Result<Option<Report>, Reply> {
        let lookup = usage.client().map_or(Lookup::NotYet, |client| Lookup::Done(Some(client)));
        let request = Request::new(head, &self.settings, lookup);
        self.judge(Report::of_usage(usage, &self.settings), || usage.deciding_limit(), &request)
    }

    #[inline(always)]
    fn judge<'a>(
        &'a self,
        report: Report,
        limit: impl Fn() -> &'a Name,
        request: &Request<'_>,
    ) -> Result<Option<Report>, Reply> {
        if self.settings.passes_quietly(&report.decision, &limit) {
            return Ok(Some(report));
        }
        self.settings.rule_aloud(report, (limit(), None), request, &**request).map(Some)
    }
}

impl<F> fmt::Debug for KeyPolicy<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyPolicy")
            .field("budget", &self.budget)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
