use std::fmt;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Extensions, Request, Response};
use ratewindow::Usage;
use ratewindow::policy::adapter::Report;
use ratewindow::policy::{self, KeyPolicy};
use ratewindow::store::Key;
use tower_layer::Layer;
use tower_service::Service;

use crate::{LimitFuture, RequestHead, ResponseBody};

/// Puts an [`AddressPolicy`](policy::AddressPolicy) or a [`KeyPolicy`] in front of a service.
///
/// Clones, and all the services that they wrap, share one set of counts.
///
/// ```
/// use axum::{Router, routing::post};
/// use ratewindow::policy::AddressPolicy;
/// use ratewindow_tower::LimitLayer;
///
/// let app: Router = Router::new()
///     .route("/login", post(async || "welcome"))
///     .layer(LimitLayer::new(AddressPolicy::default()));
/// ```
pub struct LimitLayer<P>(Arc<P>);

impl<F> LimitLayer<KeyPolicy<F>> {
    /// A layer that enforces `policy`.
    pub fn new(policy: KeyPolicy<F>) -> Self {
        Self(Arc::new(policy))
    }
}

impl<P, T> Layer<T> for LimitLayer<P> {
    type Service = Limit<P, T>;

    fn layer(&self, inner: T) -> Self::Service {
        Limit { layer: self.clone(), inner }
    }
}

impl<P> Clone for LimitLayer<P> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<P: fmt::Debug> fmt::Debug for LimitLayer<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LimitLayer").field(&self.0).finish()
    }
}

/// The service that [`LimitLayer`] makes.
#[derive(Debug)]
pub struct Limit<P, T> {
    layer: LimitLayer<P>,
    inner: T,
}

impl<P, T: Clone> Clone for Limit<P, T> {
    fn clone(&self) -> Self {
        Self { layer: self.layer.clone(), inner: self.inner.clone() }
    }
}

impl<F, K, T, In, Out> Service<Request<In>> for Limit<KeyPolicy<F>, T>
where
    F: Fn(&policy::Request<'_>) -> Option<K>,
    K: Key,
    T: Service<Request<In>, Response = Response<Out>> + Clone,
{
    type Response = Response<ResponseBody<Out>>;
    type Error = T::Error;
    type Future = LimitFuture<KeyPolicy<F>, T, In>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), T::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline(always)]
    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        let step = self.layer.0.rule(&RequestHead::of(&request));
        match step {
            Break(Ok(report)) => {
                share_usage(report.as_ref(), &mut request);
                LimitFuture::passed(report, &mut self.inner, request)
            }
            Break(Err(reply)) => {
                // Only a call or a drop frees what `poll_ready` reserved, such as a permit.
                drop(take_ready(&mut self.inner));
                LimitFuture::stopped(reply)
            }
            Continue(answer) => {
                let policy = Arc::clone(&self.layer.0);
                LimitFuture::waiting(answer, policy, take_ready(&mut self.inner), request)
            }
        }
    }
}

/// Only the instance that was polled is ready, so that one goes and its clone stays.
pub(crate) fn take_ready<T: Clone>(service: &mut T) -> T {
    std::mem::replace(service, service.clone())
}

#[inline]
pub(crate) fn share_usage<In>(report: Option<&Report>, request: &mut Request<In>) {
    if let Some(usage) = report.and_then(Report::usage) {
        insert(usage, request.extensions_mut());
    }
}

#[inline(never)]
fn insert(usage: &Usage, extensions: &mut Extensions) {
    extensions.insert(usage.clone());
}
