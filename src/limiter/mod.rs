//! The public face of the engine.

mod batch;
mod builder;
mod refund;
pub(crate) mod several;
mod stats;

use alloc::sync::Arc;
use core::fmt;
use core::hash::Hash;

pub use self::builder::Builder;
pub use self::refund::Receipt;
pub use self::several::Claim;
pub use self::stats::Stats;
use crate::engine::{Engines, Fingerprinter};
use crate::{Clock, Decision, Quota, Terms};

/// Counts requests for each key, exactly, from any number of threads.
///
/// A check takes no lock, waits for no other thread and does not allocate. Share a limiter by
/// reference, in an `Arc` or in a `static`.
///
/// A key is identified by the bytes that it writes to a [`Hasher`](core::hash::Hasher), and only a
/// hash of those is stored. So `"a"` and `String::from("a")` are the same key, and `1u32` and
/// `1u64` may be too. To keep different kinds of key apart in one limiter, wrap them in an enum.
pub struct Limiter {
    quota: Quota,
    max_keys: usize,
    /// `None` for the system's.
    clock: Option<Arc<dyn Clock>>,
    fingerprinter: Fingerprinter,
    engines: Engines,
}

impl Limiter {
    /// Creates a limiter that uses the system clock, and has room for 1,048,576 keys at once.
    ///
    /// # Panics
    ///
    /// Panics if [`Builder::build`] would return an error.
    #[cfg(feature = "std")]
    #[must_use]
    pub fn new(quota: Quota) -> Self {
        Self::builder(quota).build().unwrap_or_else(|error| panic!("{error}"))
    }

    /// Returns a builder, to set the limiter's capacity, clock or seed.
    pub fn builder(quota: Quota) -> Builder {
        Builder::new(quota)
    }

    /// The quota that it was built with.
    #[inline]
    pub fn quota(&self) -> Quota {
        self.quota
    }

    /// Spends one unit of `key`'s budget, if there is one left.
    #[inline]
    pub fn check<K: Hash + ?Sized>(&self, key: &K) -> Decision {
        self.check_with(key, Terms::new())
    }

    /// Works like [`check`](Self::check), but `terms` can set the request's cost or give the key
    /// its own limit.
    #[inline(always)]
    pub fn check_with<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> Decision {
        self.engines.under(terms).charge(self.fingerprint(key, terms), terms)
    }

    /// Reports whether a check would be allowed, and how much is left now. It spends nothing, and
    /// does not add the key to the table.
    #[inline]
    pub fn peek<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> Decision {
        self.claim(key, terms).peek()
    }

    /// Clears the count of `key`. If the key has its own limit, pass the same limit and revision in
    /// `terms`.
    ///
    /// Returns `false`, and does nothing, if the table is full and the key shares its counter.
    pub fn reset<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> bool {
        self.claim(key, terms).reset()
    }

    /// Reports how full the table is. This scans the table, so call it for monitoring and not for
    /// each request.
    pub fn stats(&self) -> Stats {
        self.engines.stats(self.max_keys)
    }

    #[cfg(feature = "wait")]
    pub(crate) fn clock(&self) -> &dyn Clock {
        self.clock.as_deref().unwrap_or(&crate::SystemClock)
    }

    #[inline(always)]
    fn fingerprint<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> u64 {
        self.hash(key) ^ self.salt(terms)
    }

    /// The part of a fingerprint that is the same for all keys.
    #[inline(always)]
    pub(crate) fn salt(&self, terms: Terms) -> u64 {
        self.fingerprinter.salt(terms, self.quota)
    }

    /// The part of a fingerprint that is the same for all terms, and for every sibling.
    #[inline(always)]
    pub(crate) fn hash<K: Hash + ?Sized>(&self, key: &K) -> u64 {
        self.fingerprinter.hash(key)
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Limiter");
        fields.field("quota", &self.quota).field("max_keys", &self.max_keys).finish_non_exhaustive()
    }
}
