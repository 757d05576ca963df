use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http::{Request, Response};
use pin_project_lite::pin_project;
use ratewindow::Usage;
use ratewindow::policy::adapter::Report;
use ratewindow::policy::{KeyPolicy, Reply};
use ratewindow::store::Answer;
use tower_service::Service;

use crate::limit::share_usage;
use crate::{RequestHead, ResponseBody, response};

const FINISHED: &str = "polled after it finished";

pin_project! {
    /// The response future of [`Limit`](crate::Limit). It is boxed only when it has to wait for a
    /// shared store.
    pub struct LimitFuture<P, T, In> where T: Service<Request<In>> {
        #[pin]
        state: State<T::Future, Parked<P, T, In>>,
    }
}

pin_project! {
    #[project = Projected]
    enum State<F, W> {
        Passed { #[pin] future: F, report: Option<Report> },
        Stopped { reply: Option<Reply> },
        Waiting { parked: Option<Box<W>> },
    }
}

struct Parked<P, T, In> {
    answer: Answer<Usage>,
    policy: Arc<P>,
    inner: T,
    request: Request<In>,
}

impl<P, T: Service<Request<In>>, In> LimitFuture<P, T, In> {
    #[inline]
    pub(crate) fn passed(report: Option<Report>, inner: &mut T, request: Request<In>) -> Self {
        Self { state: State::Passed { future: inner.call(request), report } }
    }

    #[inline]
    pub(crate) fn stopped(reply: Reply) -> Self {
        Self { state: State::Stopped { reply: Some(reply) } }
    }

    pub(crate) fn waiting(
        answer: Answer<Usage>,
        policy: Arc<P>,
        inner: T,
        request: Request<In>,
    ) -> Self {
        let parked = Some(Box::new(Parked { answer, policy, inner, request }));
        Self { state: State::Waiting { parked } }
    }
}

impl<F, T, In, Out> Future for LimitFuture<KeyPolicy<F>, T, In>
where
    T: Service<Request<In>, Response = Response<Out>>,
{
    type Output = Result<Response<ResponseBody<Out>>, T::Error>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if matches!(self.state, State::Waiting { .. }) {
            ready!(self.as_mut().poll_store(cx));
        }
        match self.project().state.project() {
            Projected::Passed { future, report } => {
                let response = ready!(future.poll(cx))?;
                Poll::Ready(Ok(response::reported(response, report.as_ref())))
            }
            Projected::Stopped { reply } => {
                Poll::Ready(Ok(response::from_reply(reply.take().expect(FINISHED))))
            }
            Projected::Waiting { .. } => unreachable!("the store has answered"),
        }
    }
}

impl<F, T: Service<Request<In>>, In> LimitFuture<KeyPolicy<F>, T, In> {
    /// Leaves the waiting state once the store has answered. Keeping this out of `poll` lets a
    /// router inline that, and so move the response fewer times.
    #[inline(never)]
    fn poll_store(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if let Projected::Waiting { parked } = self.as_mut().project().state.project() {
            let answer = &mut parked.as_deref_mut().expect(FINISHED).answer;
            let usage = ready!(Pin::new(answer).poll(cx));
            let Parked { policy, mut inner, mut request, .. } = *parked.take().expect(FINISHED);
            let ruling = policy.conclude(&usage, &RequestHead::of(&request));
            self.set(match ruling {
                Ok(report) => {
                    share_usage(report.as_ref(), &mut request);
                    Self::passed(report, &mut inner, request)
                }
                Err(reply) => Self::stopped(reply),
            });
        }
        Poll::Ready(())
    }
}

impl<P, T: Service<Request<In>>, In> fmt::Debug for LimitFuture<P, T, In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimitFuture").finish_non_exhaustive()
    }
}
