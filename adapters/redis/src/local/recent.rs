use std::mem;

use ahash::{HashMap, HashMapExt};

/// As many as a hash table holds before it doubles again.
const KEYS_IN_A_GENERATION: usize = 114_688;

/// A map that keeps the keys that were written last, and forgets older ones to bound its memory.
pub(super) struct Recent<T> {
    young: HashMap<u64, T>,
    old: HashMap<u64, T>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { young: HashMap::new(), old: HashMap::new() }
    }
}

impl<T> Recent<T> {
    pub(super) fn get(&self, key: u64) -> Option<&T> {
        self.young.get(&key).or_else(|| self.old.get(&key))
    }

    pub(super) fn insert(&mut self, key: u64, value: T) {
        if self.young.len() == KEYS_IN_A_GENERATION {
            mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(key, value);
    }

    pub(super) fn remove(&mut self, key: u64) {
        self.young.remove(&key);
        self.old.remove(&key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_leaves_the_latest_keys_and_no_more_than_two_generations() {
        let (mut recent, keys) = (Recent::default(), 3 * KEYS_IN_A_GENERATION as u64 + 5);
        (0..keys).for_each(|key| recent.insert(key, key));
        assert!((keys - 100_000..keys).all(|key| recent.get(key) == Some(&key)));
        assert_eq!(recent.young.len() + recent.old.len(), KEYS_IN_A_GENERATION + 5);
    }
}
