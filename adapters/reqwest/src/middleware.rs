use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use http::Extensions;
use ratewindow::pacer::{Pacing, Reply};
use reqwest_middleware::reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next, Result};

use crate::host::Host;
use crate::hosts::{Hosts, host_of};

/// Holds each request until its host has room for it, and retries a 429.
///
/// It keeps one budget for each host and port, and clones share them. Give each account a `Paced`
/// of its own. Add it after the middleware that sets an `Idempotency-Key`, so that a retry has the
/// same key, and after any that retries, so that those retries are paced.
///
/// You get the 429 itself when the retries are used up, when its wait is above the maximum, when
/// the body is a stream, which cannot be sent twice, or when a POST or PATCH was redirected, and so
/// may have been carried out. A request that would have to wait above the maximum fails with
/// [`WaitTooLong`](crate::WaitTooLong). A response that was redirected to another host is passed on
/// unread.
#[derive(Clone, Default)]
pub struct Paced {
    pacing: Pacing,
    hosts: Arc<Mutex<Hosts>>,
}

impl Paced {
    /// A middleware with other settings than the default ones.
    pub fn new(pacing: Pacing) -> Self {
        Self { pacing, hosts: Arc::default() }
    }

    fn host(&self, name: &str) -> Arc<Host> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner).get(name, self.pacing)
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
        let name = host_of(request.url()).to_owned();
        let host = self.host(&name);
        let mut retries_made = 0;
        loop {
            let flight = host.turn().await.map_err(Error::middleware)?;
            let spare = request.try_clone();
            let response = next.clone().run(request, extensions).await?;
            let retry = flight.land(&reply_of(&name, &response), retries_made);
            match spare {
                Some(spare) if retry && is_safe_to_repeat(&spare, &response) => request = spare,
                _ => return Ok(response),
            }
            retries_made += 1;
        }
    }
}

fn reply_of(host: &str, response: &Response) -> Reply {
    if host_of(response.url()) != host {
        return Reply::default();
    }
    Reply::read(response.status().as_u16(), response.headers(), SystemTime::now())
}

/// After a redirect the 429 answers a later request, and the first may have been carried out.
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
