//! Cache lines: zeroed ones that the system commits lazily, and hints to fetch one. This is the
//! crate's only `unsafe`.
//!
//! Safe Rust has no fallible zeroed allocation, and writing the zeroes ourselves would make the
//! whole table resident at once. Nor has it a prefetch.

#![allow(unsafe_code)]

use crate::atomic::Word;

pub(crate) const WORDS_PER_LINE: usize = 8;

/// One cache line of words.
pub(crate) type Line = [Word; WORDS_PER_LINE];

macro_rules! hint {
    ($word:ident, $x86_64:literal, $aarch64:literal) => {
        let _ = $word;
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: a prefetch changes no memory, register or flag.
        unsafe {
            core::arch::asm!($x86_64, in(reg) $word, options(nostack, preserves_flags, readonly));
        }
        #[cfg(all(target_arch = "aarch64", not(miri)))]
        // SAFETY: as above.
        unsafe {
            core::arch::asm!($aarch64, in(reg) $word, options(nostack, preserves_flags, readonly));
        }
    };
}

/// Starts fetching a word's line.
#[inline(always)]
pub(crate) fn prefetch(word: &Word) {
    hint!(word, "prefetcht0 [{}]", "prfm pldl1keep, [{}]");
}

/// Starts fetching a word's line as its owner, which saves a second trip when another core has it.
#[inline(always)]
pub(crate) fn prefetch_for_write(word: &Word) {
    hint!(word, "prefetchw [{}]", "prfm pstl1keep, [{}]");
}

#[cfg(not(ratewindow_loom))]
pub(crate) use lazy::Lines;

#[cfg(not(ratewindow_loom))]
mod lazy {
    use alloc::alloc::{Layout, alloc_zeroed, dealloc};
    use core::ptr::NonNull;

    use super::Line;

    /// An owned `[Line]`.
    pub(crate) struct Lines {
        lines: NonNull<[Line]>,
        block: NonNull<u8>,
        layout: Layout,
    }

    impl Lines {
        pub(crate) fn zeroed(len: usize) -> Option<Self> {
            // Asked for more than its usual alignment, the system allocator writes the zeroes
            // itself. So we take plain bytes with a line to spare, and align within them.
            let size = len.checked_add(1)?.checked_mul(size_of::<Line>())?;
            let layout = Layout::array::<u8>(size).ok()?;
            // SAFETY: the layout is at least a line long.
            let block = NonNull::new(unsafe { alloc_zeroed(layout) })?;
            let padding = block.as_ptr().addr().wrapping_neg() % size_of::<Line>();
            // SAFETY: the padding is shorter than the spare line.
            let first = unsafe { block.add(padding) }.cast::<Line>();
            Some(Self { lines: NonNull::slice_from_raw_parts(first, len), block, layout })
        }
    }

    impl core::ops::Deref for Lines {
        type Target = [Line];

        #[inline(always)]
        fn deref(&self) -> &[Line] {
            // SAFETY: the slice is aligned and lies within the block, which lives as long as
            // `self`. A `Line` is atomic integers, for which zeroes are valid.
            unsafe { self.lines.as_ref() }
        }
    }

    impl Drop for Lines {
        fn drop(&mut self) {
            // SAFETY: the block came from `alloc_zeroed` with this layout.
            unsafe { dealloc(self.block.as_ptr(), self.layout) }
        }
    }

    // SAFETY: `Lines` owns its block, as a `Box<[Line]>` would, and atomics are `Send`.
    unsafe impl Send for Lines {}
    // SAFETY: it hands out only shared references to atomics.
    unsafe impl Sync for Lines {}
}

#[cfg(ratewindow_loom)]
pub(crate) use modelled::Lines;

/// loom's atomics have to be constructed.
#[cfg(ratewindow_loom)]
mod modelled {
    use super::Line;

    pub(crate) struct Lines(alloc::vec::Vec<Line>);

    impl Lines {
        pub(crate) fn zeroed(len: usize) -> Option<Self> {
            Some(Self((0..len).map(|_| Line::default()).collect()))
        }
    }

    impl core::ops::Deref for Lines {
        type Target = [Line];

        fn deref(&self) -> &[Line] {
            &self.0
        }
    }
}
