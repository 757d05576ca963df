//! Turns a key into the only form in which it is kept.

use core::hash::{BuildHasher, Hash, Hasher};

use ahash::RandomState;

use crate::{Quota, Terms};

/// A hash function under one limiter's secret seed.
#[derive(Clone)]
pub(crate) struct Fingerprinter(RandomState);

impl Fingerprinter {
    /// Without a seed it draws one, where there is a source of randomness.
    pub(crate) fn new(seed: Option<[u8; 32]>) -> Option<Self> {
        let Some(seed) = seed else {
            return cfg!(feature = "std").then(|| Self(RandomState::new()));
        };
        let word = |at: usize| u64::from_le_bytes(core::array::from_fn(|i| seed[at * 8 + i]));
        Some(Self(RandomState::with_seeds(word(0), word(1), word(2), word(3))))
    }

    /// What to mix into a key's hash, so that changing its limit or revision starts a new count.
    #[inline(always)]
    pub(crate) fn salt(&self, terms: Terms, quota: Quota) -> u64 {
        let (limit, revision) = (terms.limit_under(quota), terms.revision());
        if limit == quota.limit() && revision == 0 || quota.keeps_count() {
            0
        } else {
            // Without the turn, a key that is the same pair of numbers would cancel it.
            self.hash(&(limit, revision)).rotate_left(u32::BITS - 1)
        }
    }

    #[inline(always)]
    #[expect(clippy::manual_hash_one, reason = "on nightly, `hash_one` varies with the key's type")]
    pub(crate) fn hash<K: Hash + ?Sized>(&self, key: &K) -> u64 {
        let mut hasher = self.0.build_hasher();
        key.hash(&mut hasher);
        hasher.finish()
    }
}
