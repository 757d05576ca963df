//! Proof, without asking the kernel, that the millisecond of a precise reading has not ended.
//!
//! The kernel's precise clock takes about 20 ns, and waits for every cache miss before it. The
//! time-stamp counter of an x86-64 processor takes 8 and waits for nothing. Its rate is not known,
//! and need not be: assuming the slowest rate only means that the kernel is asked a few more times.

#![allow(dead_code, reason = "only Linux's clock gives leases")]

/// No counter that runs at a constant rate is slower than 500 MHz.
const MAX_NANOS_PER_CYCLE: u64 = 2;

/// The end of a millisecond is left to the kernel, as the counter can be read slightly out of order
/// and can differ slightly between cores.
const MARGIN_NANOS: u64 = 10_000;

const MILLI_NANOS: u64 = 1_000_000;

/// The processor has a counter that runs at a constant rate.
#[derive(Clone, Copy)]
pub(super) struct Counter(());

impl Counter {
    pub(super) fn find() -> Option<Self> {
        counter::is_steady().then_some(Self(()))
    }
}

/// The cycle up to which a millisecond is sure to last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Lease(pub(super) u64);

impl Lease {
    pub(super) const NONE: Self = Self(0);

    /// Reads Unix nanoseconds, and returns their millisecond with its lease.
    pub(super) fn take(counter: Option<Counter>, nanos: impl FnOnce() -> u64) -> (u64, Self) {
        // The counter is read first, so the millisecond lasts at least as long after it.
        let cycle = counter.map(|_| counter::read());
        let nanos = nanos();
        (nanos / MILLI_NANOS, cycle.map_or(Self::NONE, |cycle| Self::from(cycle, nanos)))
    }

    fn from(cycle: u64, nanos: u64) -> Self {
        let left = (MILLI_NANOS - nanos % MILLI_NANOS).checked_sub(MARGIN_NANOS);
        left.map_or(Self::NONE, |left| Self(cycle.wrapping_add(left / MAX_NANOS_PER_CYCLE)))
    }

    #[inline(always)]
    pub(super) fn holds(self) -> bool {
        self != Self::NONE && self.holds_at(counter::read())
    }

    /// A counter that has jumped back, as it can in a suspend, is too far from the lease's end.
    #[inline(always)]
    fn holds_at(self, cycle: u64) -> bool {
        self.0.wrapping_sub(cycle) < MILLI_NANOS / MAX_NANOS_PER_CYCLE
    }
}

#[cfg(all(feature = "std", target_arch = "x86_64", not(miri)))]
#[allow(unsafe_code)]
mod counter {
    use core::arch::x86_64::{__cpuid, _rdtsc};
    use std::sync::LazyLock;

    pub(super) fn is_steady() -> bool {
        static IS_STEADY: LazyLock<bool> = LazyLock::new(|| {
            // SAFETY: every x86-64 processor has this instruction.
            #[allow(unused_unsafe, reason = "it is safe in later versions of Rust")]
            let cpuid = |leaf| unsafe { __cpuid(leaf) };
            const POWER_LEAF: u32 = 0x8000_0007;
            const INVARIANT_COUNTER: u32 = 1 << 8;
            cpuid(0x8000_0000).eax >= POWER_LEAF && cpuid(POWER_LEAF).edx & INVARIANT_COUNTER != 0
        });
        *IS_STEADY
    }

    #[inline(always)]
    pub(super) fn read() -> u64 {
        // SAFETY: every x86-64 processor has this instruction, and it has no side effect.
        unsafe { _rdtsc() }
    }
}

#[cfg(not(all(feature = "std", target_arch = "x86_64", not(miri))))]
mod counter {
    pub(super) fn is_steady() -> bool {
        false
    }

    pub(super) fn read() -> u64 {
        unreachable!("no lease is given without a counter")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_holds_only_within_its_millisecond() {
        let (mut random, mut held) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..100_000 {
            let (cycle, nanos, mhz) =
                (random.u64(..), random.u64(1 << 60..1 << 61), random.u64(500..6_000));
            let (lease, later) = (Lease::from(cycle, nanos), random.u64(..MILLI_NANOS));
            if lease.holds_at(cycle.wrapping_add(later * mhz / 1_000)) {
                assert_eq!((nanos + later) / MILLI_NANOS, nanos / MILLI_NANOS);
                held += 1;
            }
            assert!(!lease.holds_at(cycle.wrapping_sub(1 << 20)));
        }
        assert!(held > 5_000);
    }
}
