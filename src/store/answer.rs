use alloc::boxed::Box;
use core::pin::Pin;
use core::task::{Context, Poll};
use core::{fmt, future, mem};

use crate::Decision;

/// A result that is either available now or still waiting for a server's reply.
///
/// Await it to get the value. An in-process budget always returns [`Ready`](Self::Ready), so
/// synchronous code can match on that instead.
pub enum Answer<T = Decision> {
    /// The result is available now, because no I/O was needed.
    Ready(T),
    /// The store is waiting for its server to reply.
    Pending(Pin<Box<dyn Future<Output = T> + Send>>),
}

impl<T: 'static> Answer<T> {
    /// Applies `change` to the result, either now or when the result arrives.
    pub fn map<U>(self, change: impl FnOnce(T) -> U + Send + 'static) -> Answer<U> {
        match self {
            Self::Ready(result) => Answer::Ready(change(result)),
            Self::Pending(future) => Answer::Pending(Box::pin(async { change(future.await) })),
        }
    }
}

impl<T> Unpin for Answer<T> {}

impl<T: 'static> Future for Answer<T> {
    type Output = T;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        if let Self::Pending(future) = &mut *self {
            return future.as_mut().poll(cx);
        }
        // That future has no size, so boxing it allocates nothing.
        match mem::replace(&mut *self, Self::Pending(Box::pin(future::pending()))) {
            Self::Ready(result) => Poll::Ready(result),
            Self::Pending(_) => Poll::Pending,
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Answer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready(result) => f.debug_tuple("Ready").field(result).finish(),
            Self::Pending(_) => f.write_str("Pending"),
        }
    }
}
