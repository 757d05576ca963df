use std::fmt;
use std::future::{Ready, ready};
use std::rc::Rc;
use std::sync::Arc;

use actix_web::body::EitherBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, Transform, forward_ready};
use actix_web::{Error, HttpMessage, HttpResponse};
use ratewindow::policy::{self, AccountPolicy, Denial, Permit};
use ratewindow::store::Key;

use crate::future::{Boxed, share_usage};
use crate::{RequestHead, response};

/// The argument of your authentication function: the credential, and the request without its body.
pub type Attempt = policy::Attempt<RequestHead>;

/// Puts an [`AccountPolicy`] and your authentication in front of an app, a scope or a resource.
///
/// The handler takes the [`Permit`]'s identity as `web::ReqData`. Clones share one set of counts.
/// Make it once, and clone it for each worker:
///
/// ```
/// use actix_web::{App, HttpResponse, HttpServer, web};
/// use ratewindow::policy::{AccountPolicy, Denial, Permit};
/// use ratewindow_actix::{AccountMiddleware, Attempt};
///
/// #[derive(Clone)]
/// struct User(&'static str);
///
/// async fn authenticate(attempt: Attempt) -> Result<Permit<u64, User>, Denial<HttpResponse>> {
///     match attempt.credential() {
///         Some("acme-live") => Ok(Permit::new(42, User("Ada"))),
///         _ => Err(Denial::BadCredential(HttpResponse::Unauthorized().finish())),
///     }
/// }
///
/// let accounts = AccountMiddleware::new(AccountPolicy::default(), authenticate);
/// let server = HttpServer::new(move || {
///     let me = web::get().to(async |user: web::ReqData<User>| user.0);
///     App::new().route("/me", me).wrap(accounts.clone())
/// });
/// ```
pub struct AccountMiddleware<A>(Arc<(AccountPolicy, A)>);

impl<A> AccountMiddleware<A> {
    /// Creates middleware that enforces `policy`, and calls `authenticate` for each request that
    /// passes the guard.
    pub fn new<F, K, I>(policy: AccountPolicy, authenticate: A) -> Self
    where
        A: Fn(Attempt) -> F,
        F: Future<Output = Result<Permit<K, I>, Denial<HttpResponse>>>,
    {
        Self(Arc::new((policy, authenticate)))
    }
}

impl<A> Clone for AccountMiddleware<A> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<A> fmt::Debug for AccountMiddleware<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AccountMiddleware").field(&self.0.0).finish()
    }
}

impl<A, T> Transform<T, ServiceRequest> for AccountMiddleware<A>
where
    Account<A, T>: Service<ServiceRequest>,
{
    type Response = <Account<A, T> as Service<ServiceRequest>>::Response;
    type Error = <Account<A, T> as Service<ServiceRequest>>::Error;
    type Transform = Account<A, T>;
    type InitError = ();
    type Future = Ready<Result<Self::Transform, ()>>;

    fn new_transform(&self, inner: T) -> Self::Future {
        ready(Ok(Account { middleware: Rc::new(self.clone()), inner: Rc::new(inner) }))
    }
}

/// The service that [`AccountMiddleware`] makes.
pub struct Account<A, T> {
    /// Behind an `Rc`, so that a request does not touch the count that all workers share.
    middleware: Rc<AccountMiddleware<A>>,
    inner: Rc<T>,
}

impl<A, T> fmt::Debug for Account<A, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Account").field(&self.middleware).finish()
    }
}

impl<A, F, K, I, T, B> Service<ServiceRequest> for Account<A, T>
where
    A: Fn(Attempt) -> F + 'static,
    F: Future<Output = Result<Permit<K, I>, Denial<HttpResponse>>>,
    K: Key + fmt::Display,
    I: 'static,
    T: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error> + 'static,
{
    type Response = ServiceResponse<EitherBody<B>>;
    type Error = Error;
    type Future = Boxed<B>;

    forward_ready!(inner);

    fn call(&self, request: ServiceRequest) -> Self::Future {
        let (middleware, inner) = (Rc::clone(&self.middleware), Rc::clone(&self.inner));
        Box::pin(async move {
            let (policy, authenticate) = &*middleware.0;
            let ruling = policy.admit(&RequestHead::of(&request), authenticate).await;
            match ruling {
                Ok(Ok((identity, report))) => {
                    request.extensions_mut().insert(identity);
                    share_usage(report.as_ref(), &request);
                    response::reported(inner.call(request).await, report.as_ref())
                }
                Err(denial) => response::answered(denial, request),
                Ok(Err(reply)) => response::from_reply(reply, request),
            }
        })
    }
}
