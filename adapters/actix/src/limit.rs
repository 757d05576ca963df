use std::future::{Ready, ready};
use std::ops::ControlFlow::{Break, Continue};
use std::rc::Rc;
use std::sync::Arc;

use actix_web::Error;
use actix_web::body::EitherBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, Transform, forward_ready};
use ratewindow::policy::{KeyPolicy, Request};
use ratewindow::store::Key;

use crate::{LimitFuture, RequestHead};

/// Puts an [`AddressPolicy`](ratewindow::policy::AddressPolicy) or a [`KeyPolicy`] in front of an
/// app, a scope or a resource.
///
/// Clones share one set of counts. Make it once, and clone it for each worker:
///
/// ```
/// use actix_web::{App, HttpServer, web};
/// use ratewindow::policy::AddressPolicy;
/// use ratewindow_actix::LimitMiddleware;
///
/// let limit = LimitMiddleware::new(AddressPolicy::default());
/// let server = HttpServer::new(move || {
///     App::new().route("/login", web::post().to(async || "welcome")).wrap(limit.clone())
/// });
/// ```
#[derive(Debug)]
pub struct LimitMiddleware<P>(Arc<P>);

impl<F> LimitMiddleware<KeyPolicy<F>> {
    /// Middleware that enforces `policy`.
    pub fn new(policy: KeyPolicy<F>) -> Self {
        Self(Arc::new(policy))
    }
}

impl<P> Clone for LimitMiddleware<P> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<P, T> Transform<T, ServiceRequest> for LimitMiddleware<P>
where
    Limit<P, T>: Service<ServiceRequest>,
{
    type Response = <Limit<P, T> as Service<ServiceRequest>>::Response;
    type Error = <Limit<P, T> as Service<ServiceRequest>>::Error;
    type Transform = Limit<P, T>;
    type InitError = ();
    type Future = Ready<Result<Self::Transform, ()>>;

    fn new_transform(&self, inner: T) -> Self::Future {
        ready(Ok(Limit { policy: Arc::clone(&self.0), inner: Rc::new(inner) }))
    }
}

/// The service that [`LimitMiddleware`] makes.
#[derive(Debug)]
pub struct Limit<P, T> {
    policy: Arc<P>,
    inner: Rc<T>,
}

impl<F, K, T, B> Service<ServiceRequest> for Limit<KeyPolicy<F>, T>
where
    F: Fn(&Request<'_>) -> Option<K> + 'static,
    K: Key,
    T: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error> + 'static,
    B: 'static,
{
    type Response = ServiceResponse<EitherBody<B>>;
    type Error = Error;
    type Future = LimitFuture<T::Future, B>;

    forward_ready!(inner);

    #[inline(always)]
    fn call(&self, request: ServiceRequest) -> Self::Future {
        let step = self.policy.rule(&RequestHead::of(&request));
        match step {
            Break(ruling) => LimitFuture::ruled(ruling, &*self.inner, request),
            Continue(answer) => {
                let (policy, inner) = (Arc::clone(&self.policy), Rc::clone(&self.inner));
                LimitFuture::waiting(Box::pin(async move {
                    let usage = answer.await;
                    let ruling = policy.conclude(&usage, &RequestHead::of(&request));
                    LimitFuture::ruled(ruling, &*inner, request).await
                }))
            }
        }
    }
}
