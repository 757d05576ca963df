//! The one atomic type of the core. The loom models swap it, and so run the shipped code.

#[cfg(ratewindow_loom)]
use loom::sync::atomic::AtomicU64;
#[cfg(not(ratewindow_loom))]
use portable_atomic::AtomicU64;
use portable_atomic::Ordering::SeqCst;

/// A word that is only loaded and swapped, both sequentially consistent.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Word(AtomicU64);

impl Word {
    pub(crate) fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    #[inline(always)]
    pub(crate) fn load(&self) -> u64 {
        // loom weakens SeqCst loads, and tries only some of their orders. A swap it models in full.
        #[cfg(ratewindow_loom)]
        return self.0.fetch_add(0, SeqCst);
        #[cfg(not(ratewindow_loom))]
        self.0.load(SeqCst)
    }

    /// Writes `new` if the word still holds `seen`, and says whether it did.
    #[inline(always)]
    #[must_use]
    pub(crate) fn swap_from(&self, seen: u64, new: u64) -> bool {
        self.0.compare_exchange(seen, new, SeqCst, SeqCst).is_ok()
    }
}
