//! Linux's two wall clocks. Elsewhere there is no `Kernel`, and the standard library's clock is used.

pub(crate) use platform::Kernel;

#[cfg(all(feature = "std", any(target_os = "linux", target_os = "android")))]
mod platform {
    use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

    use crate::engine::time::Lag;
    use crate::engine::time::lease::{Counter, Lease};

    /// The coarse clock trails by up to two ticks, and the kernel lets five more pass before
    /// another CPU takes over from a stalled timekeeper.
    const LAG_TICKS: u64 = 8;

    #[derive(Clone)]
    pub(crate) struct Kernel {
        lag_millis: u64,
        counter: Option<Counter>,
    }

    // Linux keeps wall time from 1970 to 2262, so these neither wrap nor go negative.
    #[inline(always)]
    fn millis(time: Timespec) -> u64 {
        time.tv_sec as u64 * 1_000 + u64::from(time.tv_nsec as u32 / 1_000_000)
    }

    impl Kernel {
        pub(crate) fn new() -> Option<Self> {
            let tick = millis(clock_getres(ClockId::RealtimeCoarse));
            Some(Self {
                lag_millis: (LAG_TICKS * tick).clamp(LAG_TICKS, 999),
                counter: Counter::find(),
            })
        }

        #[inline(always)]
        pub(crate) fn lag(&self) -> Lag {
            Lag::from_millis(self.lag_millis)
        }

        #[inline(always)]
        pub(crate) fn coarse(&self) -> u64 {
            millis(clock_gettime(ClockId::RealtimeCoarse))
        }

        pub(crate) fn precise(&self) -> u64 {
            millis(clock_gettime(ClockId::Realtime))
        }

        #[inline(always)]
        pub(in crate::engine::time) fn leased(&self) -> (u64, Lease) {
            Lease::take(self.counter, || {
                let time = clock_gettime(ClockId::Realtime);
                time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
            })
        }
    }
}

#[cfg(not(all(feature = "std", any(target_os = "linux", target_os = "android"))))]
mod platform {
    use crate::engine::time::Lag;
    use crate::engine::time::lease::Lease;

    #[derive(Clone)]
    pub(crate) enum Kernel {}

    impl Kernel {
        pub(crate) fn new() -> Option<Self> {
            None
        }

        pub(crate) fn lag(&self) -> Lag {
            match *self {}
        }

        pub(crate) fn coarse(&self) -> u64 {
            match *self {}
        }

        pub(crate) fn precise(&self) -> u64 {
            match *self {}
        }

        pub(in crate::engine::time) fn leased(&self) -> (u64, Lease) {
            match *self {}
        }
    }
}
