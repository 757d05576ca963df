//! Which levels are in use.

use core::ops::Range;

use super::shape::MAX_LEVELS;
use crate::epoch::{Epoch, Stamped};

/// Stamped, with the payload `| base: 4 | top: 4 |`.
///
/// New slots are taken in level `top`, which never falls. If the table grew during this epoch, the
/// levels from `base` up hold keys too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Extent(pub(super) Stamped);

impl Extent {
    #[inline(always)]
    pub(super) const fn top(self) -> usize {
        self.0.payload() as usize % MAX_LEVELS
    }

    /// The levels under the top that hold keys of the extent's epoch.
    #[inline(always)]
    pub(super) const fn outgrown(self) -> Range<usize> {
        self.0.payload() as usize / MAX_LEVELS..self.top()
    }

    /// The levels that hold keys of `epoch`, from the smallest.
    #[inline]
    pub(super) fn levels_in(self, epoch: Epoch) -> Range<usize> {
        if self.0.is_live_in(epoch) { self.outgrown().start..self.top() + 1 } else { 0..0 }
    }

    pub(super) const fn starting(self, epoch: Epoch) -> Self {
        Self(Stamped::new(epoch, (self.top() * MAX_LEVELS + self.top()) as u64))
    }

    pub(super) const fn grown(self) -> Self {
        Self(self.0.plus(1))
    }
}
