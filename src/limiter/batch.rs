use core::hash::Hash;

use super::Limiter;
use crate::{Decision, Terms};

/// How many keys have their cache lines on the way at once.
const CHUNK: usize = 32;

impl Limiter {
    /// Checks many requests in order, with the same results as separate calls, and appends each
    /// decision to `decisions`.
    ///
    /// The memory accesses for different keys overlap, so this is faster than separate calls once
    /// the table no longer fits in the CPU cache.
    ///
    /// ```
    /// use ratewindow::{Limiter, Quota, Terms};
    ///
    /// let limiter = Limiter::new(Quota::per_minute(1).rolling());
    /// let mut decisions = Vec::new();
    /// limiter.check_batch(["ada", "bob", "ada"].map(|key| (key, Terms::new())), &mut decisions);
    /// assert!(decisions[1].is_allowed() && !decisions[2].is_allowed());
    /// ```
    #[inline]
    pub fn check_batch<K: Hash>(
        &self,
        requests: impl IntoIterator<Item = (K, Terms)>,
        decisions: &mut impl Extend<Decision>,
    ) {
        let mut requests = requests.into_iter();
        let mut chunk = [(0, Terms::new()); CHUNK];
        loop {
            let mut len = 0;
            for (place, (key, terms)) in chunk.iter_mut().zip(&mut requests) {
                *place = (self.fingerprint(&key, terms), terms);
                self.engines.under(terms).prefetch(place.0);
                len += 1;
            }
            let charge = self.engines.batch();
            decisions.extend(chunk[..len].iter().map(|&(hash, terms)| charge(hash, terms)));
            if len < CHUNK {
                return;
            }
        }
    }
}
