//! Atomic words, and the memory that holds them. This is the only module that knows of loom.

#[cfg(not(ratewindow_loom))]
mod block;
#[cfg_attr(ratewindow_loom, path = "modelled.rs")]
mod platform;
mod prefetch;

use portable_atomic::Ordering::SeqCst;

pub(super) use self::platform::Lines;
pub(super) use self::prefetch::{prefetch, prefetch_for_write};
use super::Retry;

pub(super) const WORDS_PER_LINE: usize = 8;

/// One cache line of words.
pub(crate) type Line = [Word; WORDS_PER_LINE];

/// A word of shared state. Loads and swaps are sequentially consistent: docs/design.md says why.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Word(platform::AtomicU64);

impl Word {
    #[inline(always)]
    pub(super) fn load(&self) -> u64 {
        #[cfg(all(test, not(ratewindow_loom)))]
        super::stalls::step();
        platform::load(&self.0)
    }

    /// Writes `new` if the word still holds `seen`.
    #[inline(always)]
    pub(super) fn compare_and_swap(&self, seen: u64, new: u64) -> Result<(), Retry> {
        #[cfg(all(test, not(ratewindow_loom)))]
        super::stalls::step();
        self.0.compare_exchange(seen, new, SeqCst, SeqCst).map(drop).map_err(|_| Retry)
    }

    /// A release store, for a word that this thread has reserved or where any value will do.
    #[inline(always)]
    pub(super) fn store(&self, value: u64) {
        platform::store(&self.0, value);
    }

    /// Adds one, and returns the value before.
    pub(super) fn increment(&self) -> u64 {
        self.0.fetch_add(1, SeqCst)
    }

    /// Wraps.
    pub(super) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, SeqCst);
    }

    #[inline(always)]
    pub(super) fn set_bits(&self, bits: u64) {
        self.0.fetch_or(bits, SeqCst);
    }

    /// Makes the word's page resident. A page that is first read and then written faults twice.
    pub(super) fn touch(&self) {
        let _fails_if_in_use = self.compare_and_swap(0, 0);
    }
}
