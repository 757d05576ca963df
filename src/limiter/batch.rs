use core::hash::Hash;

use super::Limiter;
use crate::{Decision, Terms};

/// How many keys have their cache lines on the way at once.
const CHUNK: usize = 32;

impl Limiter {
    /// Decides many requests in order, as single calls would, and hands each decision to `decided`.
    ///
    /// It overlaps the keys' cache misses, which pays once the table has outgrown the cache.
    ///
    /// ```
    /// use ratewindow::{Limiter, Quota, Terms};
    ///
    /// let limiter = Limiter::new(Quota::per_minute(1).rolling());
    /// let mut allowed = Vec::new();
    /// let requests = ["ada", "bob", "ada"].map(|sender| (sender, Terms::new()));
    /// limiter.check_batch(requests, |decision| allowed.push(decision.is_allowed()));
    /// assert_eq!(allowed, [true, true, false]);
    /// ```
    #[inline]
    pub fn check_batch<K: Hash>(
        &self,
        requests: impl IntoIterator<Item = (K, Terms)>,
        mut decided: impl FnMut(Decision),
    ) {
        let mut requests = requests.into_iter();
        let mut chunk = [(0, Terms::new()); CHUNK];
        loop {
            let table = self.table(self.timeline.epoch());
            let mut len = 0;
            for (place, (key, terms)) in chunk.iter_mut().zip(&mut requests) {
                *place = (self.fingerprint(&key, terms), terms);
                table.prefetch(place.0);
                len += 1;
            }
            for &(hash, terms) in &chunk[..len] {
                decided(self.charge(hash, terms).0);
            }
            if len < CHUNK {
                return;
            }
        }
    }
}
