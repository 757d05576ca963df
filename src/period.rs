//! One window as a thread saw it, and how that thread may touch words that later windows reuse.

use crate::atomic::Word;
use crate::epoch::{Epoch, Stamped};

/// Something changed under an attempt, which has to start again.
#[derive(Debug)]
pub(crate) struct Stale;

/// The age in epochs at which words are scrubbed. Younger ones are likely to be reused first.
pub(crate) const OLD: u32 = 4_096;

#[derive(Clone, Copy)]
pub(crate) struct Period<'a> {
    current: &'a Word,
    /// The window's index since 1970, and its epoch.
    pub(crate) id: Stamped,
}

impl<'a> Period<'a> {
    #[inline(always)]
    pub(crate) fn load(current: &'a Word) -> Self {
        Self { current, id: Stamped(current.load()) }
    }

    #[inline(always)]
    pub(crate) fn index(self) -> u64 {
        self.id.payload()
    }

    #[inline(always)]
    pub(crate) fn epoch(self) -> Epoch {
        self.id.epoch()
    }

    /// Makes the window `index` current, unless another thread has rolled over first.
    pub(crate) fn roll_to(self, index: u64) -> Option<Self> {
        // Skipping an epoch keeps an ancient window from passing for the previous one.
        let rollovers = if index == self.index() + 1 { 1 } else { 2 };
        let id = Stamped::new(self.epoch().offset(rollovers), index);
        self.current.swap_from(self.id.0, id.0).then_some(Self { id, ..self })
    }

    /// Succeeds only if no later epoch wrote anything that was loaded before this call.
    #[inline(always)]
    pub(crate) fn confirm(self) -> Result<(), Stale> {
        if self.current.load() == self.id.0 { Ok(()) } else { Err(Stale) }
    }

    /// Loads a stamped word, for a later swap, and its payload in this epoch.
    #[inline(always)]
    pub(crate) fn read(self, word: &Word) -> Result<(u64, u64), Stale> {
        let seen = Stamped(word.load());
        if let Some(payload) = seen.payload_in(self.epoch()) {
            return Ok((seen.0, payload));
        }
        // Epochs wrap, so only the timeline can tell an older one from a newer one.
        self.confirm()?;
        Ok((seen.0, 0))
    }

    /// Swaps `payload` into a stamped word that still holds `seen`.
    #[inline(always)]
    #[must_use]
    pub(crate) fn write(self, word: &Word, seen: u64, payload: u64) -> bool {
        word.swap_from(seen, Stamped::new(self.epoch(), payload).0)
    }

    /// Whether a stamped word was written so long ago that it has to be scrubbed.
    pub(crate) fn finds_old(self, word: u64) -> bool {
        word != 0 && self.epoch().since(Stamped(word).epoch()) >= OLD
    }

    /// Empties an old stamped word, so that it cannot look current when the epochs wrap.
    pub(crate) fn scrub(self, word: &Word) -> Result<(), Stale> {
        // Not zero, so that a swap prepared before the word's first use still fails.
        let empty = Stamped::new(self.epoch().offset(-2), 0);
        self.update(word, |seen| if self.finds_old(seen) { empty.0 } else { seen }).map(drop)
    }

    /// Applies `change` to a word that a later epoch may reuse, and returns the result.
    #[inline(always)]
    pub(crate) fn update(self, word: &Word, change: impl Fn(u64) -> u64) -> Result<u64, Stale> {
        loop {
            let seen = word.load();
            let new = change(seen);
            self.confirm()?;
            if new == seen || word.swap_from(seen, new) {
                return Ok(new);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scrubbing_empties_only_old_words_and_stops_at_a_rollover() {
        let current = Word::new(Stamped::new(Epoch::FIRST.offset(10_000), 0).0);
        let period = Period::load(&current);
        let aged = |age: u32| Stamped::new(period.epoch().offset(-(age as i32)), 7).0;
        let empty = Stamped::new(period.epoch().offset(-2), 0).0;
        for (before, after) in
            [(0, 0), (aged(0), aged(0)), (aged(OLD - 1), aged(OLD - 1)), (aged(OLD), empty)]
        {
            let word = Word::new(before);
            period.scrub(&word).unwrap();
            assert_eq!(word.load(), after);
        }
        let next = period.roll_to(1).unwrap();
        let newer = Word::new(Stamped::new(next.epoch(), 7).0);
        assert!(period.scrub(&newer).is_err() && period.read(&newer).is_err());
        assert_eq!(next.read(&newer).unwrap().1, 7);
    }
}
