use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use actix_web::{Error, HttpMessage};
use pin_project_lite::pin_project;
use ratewindow::policy::Reply;
use ratewindow::policy::adapter::Report;

use crate::response::{self, Outcome};

pub(crate) type Boxed<B> = Pin<Box<dyn Future<Output = Outcome<B>>>>;

pin_project! {
    /// The response future of [`Limit`](crate::Limit). It is boxed only for a refusal, or when it
    /// has to wait for a shared store.
    pub struct LimitFuture<F, B> {
        #[pin]
        state: State<F, B>,
    }
}

pin_project! {
    #[project = Projected]
    enum State<F, B> {
        Passed { #[pin] future: F, report: Option<Report> },
        // actix moves the future several times, so a refusal must not make every one larger.
        Stopped { outcome: Option<Box<Outcome<B>>> },
        Waiting { future: Boxed<B> },
    }
}

impl<F, B> LimitFuture<F, B> {
    #[inline(always)]
    pub(crate) fn ruled(
        ruling: Result<Option<Report>, Reply>,
        inner: &impl Service<ServiceRequest, Future = F>,
        request: ServiceRequest,
    ) -> Self {
        let state = match ruling {
            Ok(report) => {
                share_usage(report.as_ref(), &request);
                State::Passed { future: inner.call(request), report }
            }
            Err(reply) => {
                State::Stopped { outcome: Some(Box::new(response::from_reply(reply, request))) }
            }
        };
        Self { state }
    }

    pub(crate) fn waiting(future: Boxed<B>) -> Self {
        Self { state: State::Waiting { future } }
    }
}

impl<F: Future<Output = Result<ServiceResponse<B>, Error>>, B> Future for LimitFuture<F, B> {
    type Output = Outcome<B>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().state.project() {
            Projected::Passed { future, report } => {
                future.poll(cx).map(|outcome| response::reported(outcome, report.as_ref()))
            }
            Projected::Stopped { outcome } => {
                Poll::Ready(*outcome.take().expect("polled after it finished"))
            }
            Projected::Waiting { future } => future.as_mut().poll(cx),
        }
    }
}

impl<F, B> fmt::Debug for LimitFuture<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimitFuture").finish_non_exhaustive()
    }
}

#[inline]
pub(crate) fn share_usage(report: Option<&Report>, request: &ServiceRequest) {
    if let Some(usage) = report.and_then(Report::usage) {
        request.extensions_mut().insert(usage.clone());
    }
}
