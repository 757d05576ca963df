use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Request, Response};
use ratewindow::policy::{self, AccountPolicy, Denial, Permit};
use ratewindow::store::Key;
use tower_layer::Layer;
use tower_service::Service;

use crate::limit::{share_usage, take_ready};
use crate::{RequestHead, ResponseBody, response};

/// The argument of your authentication function: the credential, and the request without its body.
pub type Attempt = policy::Attempt<RequestHead>;

/// Puts an [`AccountPolicy`] and your authentication in front of a service.
///
/// The handler finds the [`Permit`]'s identity in the request's extensions. Clones, and all the
/// services that they wrap, share one set of counts.
///
/// ```
/// use axum::response::{IntoResponse, Response};
/// use axum::{Extension, Router, http::StatusCode, routing::get};
/// use ratewindow::policy::{AccountPolicy, Denial, Permit};
/// use ratewindow_tower::{AccountLayer, Attempt};
///
/// #[derive(Clone)]
/// struct User(&'static str);
///
/// async fn authenticate(attempt: Attempt) -> Result<Permit<u64, User>, Denial<Response>> {
///     match attempt.credential() {
///         Some("acme-live") => Ok(Permit::new(42, User("Ada"))),
///         _ => Err(Denial::BadCredential(StatusCode::UNAUTHORIZED.into_response())),
///     }
/// }
///
/// let app: Router = Router::new()
///     .route("/me", get(async |Extension(User(name))| name))
///     .layer(AccountLayer::new(AccountPolicy::default(), authenticate));
/// ```
pub struct AccountLayer<A>(Arc<(AccountPolicy, A)>);

impl<A> AccountLayer<A> {
    /// Creates a layer that enforces `policy`, and calls `authenticate` for each request that
    /// passes the guard.
    ///
    /// A [`Denial`] holds a response of the same type as the wrapped service's.
    pub fn new<F, K, I, Out>(policy: AccountPolicy, authenticate: A) -> Self
    where
        A: Fn(Attempt) -> F,
        F: Future<Output = Result<Permit<K, I>, Denial<Response<Out>>>>,
    {
        Self(Arc::new((policy, authenticate)))
    }
}

impl<A, T> Layer<T> for AccountLayer<A> {
    type Service = Account<A, T>;

    fn layer(&self, inner: T) -> Self::Service {
        Account { layer: self.clone(), inner }
    }
}

impl<A> Clone for AccountLayer<A> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<A> fmt::Debug for AccountLayer<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AccountLayer").field(&self.0.0).finish()
    }
}

/// The service that [`AccountLayer`] makes.
pub struct Account<A, T> {
    layer: AccountLayer<A>,
    inner: T,
}

impl<A, T: Clone> Clone for Account<A, T> {
    fn clone(&self) -> Self {
        Self { layer: self.layer.clone(), inner: self.inner.clone() }
    }
}

impl<A, T: fmt::Debug> fmt::Debug for Account<A, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account").field("layer", &self.layer).field("inner", &self.inner).finish()
    }
}

impl<A, F, K, I, T, In, Out> Service<Request<In>> for Account<A, T>
where
    A: Fn(Attempt) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Permit<K, I>, Denial<Response<Out>>>> + Send,
    K: Key + fmt::Display + Send,
    I: Clone + Send + Sync + 'static,
    T: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Send + 'static,
    Out: Send,
{
    type Response = Response<ResponseBody<Out>>;
    type Error = T::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, T::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), T::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let AccountLayer(shared) = self.layer.clone();
        let mut inner = take_ready(&mut self.inner);
        let (parts, body) = request.into_parts();
        let head = RequestHead::of(Arc::new(Request::from_parts(parts, ())));
        Box::pin(async move {
            let (policy, authenticate) = &*shared;
            let (identity, report) = match policy.admit(&head, authenticate).await {
                Ok(Ok((identity, report))) => (identity, report),
                Err(denial) => return Ok(response::reported(denial, None)),
                Ok(Err(reply)) => return Ok(response::from_reply(reply)),
            };
            let mut request = Arc::unwrap_or_clone(head.request).map(|()| body);
            request.extensions_mut().insert(identity);
            share_usage(report.as_ref(), &mut request);
            Ok(response::reported(inner.call(request).await?, report.as_ref()))
        })
    }
}
