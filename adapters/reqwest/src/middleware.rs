use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use http::Extensions;
use ratewindow::pacer::{Cost, Pacing, Reply};
use reqwest_middleware::reqwest::{Request, Response, Url};
use reqwest_middleware::{Error, Middleware, Next, Result};

use crate::budget::Budget;
use crate::budgets::Budgets;

/// Hashes the name that a user's function gives to a request's budget.
type HashBudgetName = dyn Fn(&Request, &RandomState) -> u64 + Send + Sync;

/// Middleware that delays each request until its host has room for it, and retries a 429, or a 403
/// with `Retry-After`.
///
/// It keeps one budget for each host and port, which clones share. Use a separate `Paced` for each
/// account, and add it after any other middleware. It learns what requests cost, or you can pass a
/// [`Cost`] to a request's `with_extension`.
///
/// A request that would wait longer than the maximum fails with
/// [`WaitTooLong`](crate::WaitTooLong). The guide says [when a refusal is returned to
/// you](crate::guide#retries-and-long-waits) and not retried.
#[derive(Clone, Default)]
pub struct Paced {
    pacing: Pacing,
    budgets: Arc<Mutex<Budgets>>,
    hasher: RandomState,
    hash_budget_name: Option<Arc<HashBudgetName>>,
}

impl Paced {
    /// Creates the middleware with these settings.
    pub fn new(pacing: Pacing) -> Self {
        Self { pacing, ..Self::default() }
    }

    /// Splits each host's requests among several budgets, for a server that limits each route
    /// separately.
    ///
    /// Requests to one host share a budget if `name_of` gives them equal names. Only a hash of the
    /// name is kept, so it may be a credential.
    ///
    /// ```
    /// use ratewindow_reqwest::Paced;
    ///
    /// let paced = Paced::default().with_budget_by(|request| request.url().path().starts_with("/search/"));
    /// ```
    #[must_use]
    pub fn with_budget_by<N: Hash>(
        self,
        name_of: impl Fn(&Request) -> N + Send + Sync + 'static,
    ) -> Self {
        let hash = move |request: &Request, hasher: &RandomState| hasher.hash_one(name_of(request));
        Self { hash_budget_name: Some(Arc::new(hash)), ..self }
    }

    fn budget(&self, host: &str, request: &Request) -> Arc<Budget> {
        let name = self.hash_budget_name.as_ref().map(|hash| hash(request, &self.hasher));
        let key = self.hasher.hash_one((host, name));
        self.budgets.lock().unwrap_or_else(PoisonError::into_inner).get(key, self.pacing)
    }
}

#[async_trait::async_trait]
impl Middleware for Paced {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let host = host_of(request.url()).to_owned();
        let budget = self.budget(&host, &request);
        let cost = extensions.get::<Cost>().cloned().unwrap_or_default();
        let mut retries_made = 0;
        loop {
            let turn = budget.turn(&cost).await.map_err(Error::middleware)?;
            let spare = request.try_clone();
            let response = next.clone().run(request, extensions).await?;
            let retry = turn.record(&reply_of(&host, &response), retries_made);
            match spare {
                Some(spare) if retry && is_safe_to_repeat(&spare, &response) => request = spare,
                _ => return Ok(response),
            }
            retries_made += 1;
        }
    }
}

/// The host and any port but the scheme's own, so that `http` and `https` share a budget.
fn host_of(url: &Url) -> &str {
    url.authority().rsplit('@').next().unwrap_or_default()
}

fn reply_of(host: &str, response: &Response) -> Reply {
    if host_of(response.url()) != host {
        return Reply::default();
    }
    Reply::read(response.status().as_u16(), response.headers(), SystemTime::now())
}

/// After a redirect, the refusal is for a later request, and the first may have been carried out.
fn is_safe_to_repeat(request: &Request, response: &Response) -> bool {
    let (asked, answered) = (request.url(), response.url());
    request.method().is_idempotent()
        || (asked.path(), asked.query()) == (answered.path(), answered.query())
}

impl fmt::Debug for Paced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Paced").field("pacing", &self.pacing).finish_non_exhaustive()
    }
}
