//! Where a limiter's time comes from.

use alloc::sync::Arc;

use super::Lag;
use super::kernel::Kernel;
use super::lease::Lease;
use crate::Clock;
use crate::quota::LAST_UNIX_MILLIS;

#[derive(Clone)]
pub(crate) enum Source {
    Kernel(Kernel),
    Precise(Arc<dyn Clock>),
    /// A coarse clock and a precise one that a test sets by hand.
    #[cfg(test)]
    Pair(crate::ManualClock, crate::ManualClock, Lag),
}

impl Source {
    /// The default clock, where there is one.
    pub(crate) fn system() -> Option<Self> {
        let kernel = Kernel::new().map(Self::Kernel);
        // On bare WebAssembly, the standard library panics when it is asked for the time.
        #[cfg(all(feature = "std", not(all(target_family = "wasm", target_os = "unknown"))))]
        let kernel = kernel.or_else(|| Some(Self::Precise(Arc::new(crate::SystemClock))));
        kernel
    }

    /// How far behind a cheap reading may be.
    #[inline(always)]
    pub(super) fn lag(&self) -> Lag {
        match self {
            Self::Kernel(kernel) => kernel.lag(),
            Self::Precise(_) => Lag::NONE,
            #[cfg(test)]
            Self::Pair(.., lag) => *lag,
        }
    }

    /// The cheapest reading. It is not saturated.
    #[inline(always)]
    pub(super) fn cheap(&self) -> u64 {
        match self {
            Self::Kernel(kernel) => kernel.coarse(),
            Self::Precise(_) => self.precise(),
            #[cfg(test)]
            Self::Pair(coarse, ..) => coarse.unix_millis(),
        }
    }

    /// A precise reading, and for how long it is sure to stay right.
    #[inline(always)]
    pub(super) fn leased(&self) -> (u64, Lease) {
        let Self::Kernel(kernel) = self else { return (self.precise(), Lease::NONE) };
        let (now, lease) = kernel.leased();
        (now.min(LAST_UNIX_MILLIS), lease)
    }

    /// A precise reading that comes after every earlier load.
    #[inline(never)]
    pub(super) fn precise(&self) -> u64 {
        let now = match self {
            Self::Kernel(kernel) => kernel.precise(),
            Self::Precise(clock) => clock.unix_millis(),
            #[cfg(test)]
            Self::Pair(_, precise, _) => precise.unix_millis(),
        };
        now.min(LAST_UNIX_MILLIS)
    }
}
