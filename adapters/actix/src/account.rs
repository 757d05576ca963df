use std::fmt;
use std::future::{Ready, ready};
use std::rc::Rc;
use std::sync::Arc;

use actix_web::body::EitherBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, Transform, forward_ready};
use actix_web::{Error, HttpMessage, HttpResponse};
use ratewindow::policy::adapter::Admission;
use ratewindow::policy::{self, AccountPolicy, Denial, Permit};
use ratewindow::store::{Key, Store};

use crate::future::Boxed;
use crate::{RequestHead, response};

/// What your authentication is given: the credential, and the request without its body.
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
pub struct AccountMiddleware<S, A>(Arc<(AccountPolicy<S>, A)>);

impl<S, A> AccountMiddleware<S, A> {
    /// Middleware that enforces `policy`, and calls `authenticate` for what passes the guard.
    pub fn new<F, K, I>(policy: AccountPolicy<S>, authenticate: A) -> Self
    where
        A: Fn(Attempt) -> F,
        F: Future<Output = Result<Permit<K, I>, Denial<HttpResponse>>>,
    {
        Self(Arc::new((policy, authenticate)))
    }
}

impl<S, A> Clone for AccountMiddleware<S, A> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S, A> fmt::Debug for AccountMiddleware<S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AccountMiddleware").field(&self.0.0).finish()
    }
}

impl<S, A, T> Transform<T, ServiceRequest> for AccountMiddleware<S, A>
where
    Account<S, A, T>: Service<ServiceRequest>,
{
    type Response = <Account<S, A, T> as Service<ServiceRequest>>::Response;
    type Error = <Account<S, A, T> as Service<ServiceRequest>>::Error;
    type Transform = Account<S, A, T>;
    type InitError = ();
    type Future = Ready<Result<Self::Transform, ()>>;

    fn new_transform(&self, inner: T) -> Self::Future {
        ready(Ok(Account { middleware: Rc::new(self.clone()), inner: Rc::new(inner) }))
    }
}

/// The service that [`AccountMiddleware`] makes.
pub struct Account<S, A, T> {
    /// Behind an `Rc`, so that a request does not touch the count that all workers share.
    middleware: Rc<AccountMiddleware<S, A>>,
    inner: Rc<T>,
}

impl<S, A, T> fmt::Debug for Account<S, A, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Account").field(&self.middleware).finish()
    }
}

impl<S, A, F, K, I, T, B> Service<ServiceRequest> for Account<S, A, T>
where
    S: Store,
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
            let admission = policy.admit(&RequestHead::of(&request), authenticate).await;
            match admission {
                Admission::Pass(identity, report) => {
                    request.extensions_mut().insert(identity);
                    response::reported(inner.call(request).await, report)
                }
                Admission::Denied(denial) => response::answered(denial, request),
                Admission::Stop(reply) => response::from_reply(reply, request),
            }
        })
    }
}
