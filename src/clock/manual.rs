use alloc::sync::Arc;
use core::time::Duration;

use portable_atomic::{AtomicU64, Ordering::SeqCst};

use super::Clock;

/// A clock that moves only when told to, for tests and replays. Clones share one time.
///
/// ```
/// use ratewindow::{Limiter, ManualClock, Quota};
/// use std::time::Duration;
///
/// let clock = ManualClock::at_unix_millis(1_750_000_020_000);
/// let limiter = Limiter::builder(Quota::per_minute(1)).clock(clock.clone()).build()?;
/// assert!(limiter.check("acme").is_allowed());
/// clock.advance(Duration::from_secs(48));
/// assert_eq!(limiter.check("acme").retry_after_secs(), Some(12));
/// # Ok::<(), ratewindow::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Time>);

#[derive(Debug)]
struct Time {
    millis: AtomicU64,
    #[cfg(feature = "wait")]
    moved: event_listener::Event,
}

impl ManualClock {
    /// A clock set to `millis` milliseconds since the Unix epoch.
    pub fn at_unix_millis(millis: u64) -> Self {
        Self(Arc::new(Time {
            millis: AtomicU64::new(millis),
            #[cfg(feature = "wait")]
            moved: event_listener::Event::new(),
        }))
    }

    /// Moves the clock, forwards or back.
    pub fn set_unix_millis(&self, millis: u64) {
        self.change(|_| millis);
    }

    /// Moves the clock forwards by the whole milliseconds of `step`.
    pub fn advance(&self, step: Duration) {
        let step = u64::try_from(step.as_millis()).unwrap_or(u64::MAX);
        self.change(|now| now.saturating_add(step));
    }

    fn change(&self, to: impl Fn(u64) -> u64) {
        let _always_ok = self.0.millis.fetch_update(SeqCst, SeqCst, |now| Some(to(now)));
        #[cfg(feature = "wait")]
        self.0.moved.notify(usize::MAX);
    }
}

impl Clock for ManualClock {
    #[inline]
    fn unix_millis(&self) -> u64 {
        self.0.millis.load(SeqCst)
    }

    /// Completes only when the clock is moved to that time or later.
    #[cfg(feature = "wait")]
    fn sleep_until(&self, unix_millis: u64) -> super::Sleep<'_> {
        alloc::boxed::Box::pin(async move {
            loop {
                let moved = self.0.moved.listen();
                if self.unix_millis() >= unix_millis {
                    return;
                }
                moved.await;
            }
        })
    }
}
