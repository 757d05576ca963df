//! Where counts are kept: in this process, or on a server that many share.
//!
//! The policies and the framework adapters work with any [`Store`].

mod key;

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll};

pub use key::Key;

use crate::{Decision, Limiter, Terms};

/// Something that counts requests against a quota.
///
/// A store always decides. One that can fail falls back by itself, and reports its own outages.
pub trait Store: Send + Sync + 'static {
    /// Spends the cost in `terms` from the budget of `key`, if it fits.
    fn decide<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Answer;
}

impl Store for Limiter {
    #[inline(always)]
    fn decide<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Answer {
        Answer::Ready(self.check_with(key, terms))
    }
}

/// Lets you keep a handle to a store that a policy uses, to peek or reset.
impl<S: Store> Store for Arc<S> {
    #[inline]
    fn decide<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Answer {
        S::decide(self, key, terms)
    }
}

/// A store's decision, now or later. Await it, or match on it to spare the ready case a future.
#[must_use = "a refused request goes through unless you look at the decision"]
pub enum Answer {
    /// The store decided without I/O.
    Ready(Decision),
    /// The store is asking its server.
    Pending(Pin<Box<dyn Future<Output = Decision> + Send>>),
}

impl Future for Answer {
    type Output = Decision;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Decision> {
        match self.get_mut() {
            Self::Ready(decision) => Poll::Ready(*decision),
            Self::Pending(future) => future.as_mut().poll(cx),
        }
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready(decision) => f.debug_tuple("Ready").field(decision).finish(),
            Self::Pending(_) => f.write_str("Pending"),
        }
    }
}
