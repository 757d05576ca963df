use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use actix_web::Error;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use pin_project_lite::pin_project;
use ratewindow::policy::adapter::{Report, Ruling};

use crate::response::{self, Outcome};

pub(crate) type Boxed<B> = Pin<Box<dyn Future<Output = Outcome<B>>>>;

pin_project! {
    /// The response of a [`Limit`](crate::Limit). It allocates only while a shared store is asked.
    pub struct LimitFuture<F, B> {
        #[pin]
        state: State<F, B>,
    }
}

pin_project! {
    #[project = Projected]
    enum State<F, B> {
        Passed { #[pin] future: F, report: Option<Report> },
        Stopped { outcome: Option<Outcome<B>> },
        Waiting { future: Boxed<B> },
    }
}

impl<F, B> LimitFuture<F, B> {
    #[inline]
    pub(crate) fn ruled(
        ruling: Ruling,
        inner: &impl Service<ServiceRequest, Future = F>,
        request: ServiceRequest,
    ) -> Self {
        let state = match ruling {
            Ruling::Pass(report) => State::Passed { future: inner.call(request), report },
            Ruling::Stop(reply) => {
                State::Stopped { outcome: Some(response::from_reply(reply, request)) }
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

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().state.project() {
            Projected::Passed { future, report } => {
                future.poll(cx).map(|outcome| response::reported(outcome, *report))
            }
            Projected::Stopped { outcome } => {
                Poll::Ready(outcome.take().expect("polled after it finished"))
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
