//! Where the time comes from.

mod manual;
#[cfg(feature = "std")]
mod system;

pub use manual::ManualClock;
#[cfg(feature = "std")]
pub use system::SystemClock;

#[cfg(feature = "wait")]
type Sleep<'a> = core::pin::Pin<alloc::boxed::Box<dyn Future<Output = ()> + Send + 'a>>;

/// A source of wall time, for [`Builder::clock`](crate::Builder::clock).
///
/// The time may [step forwards or back](crate::guide::windows#when-the-clock-steps). Times after
/// the start of 2180 are treated as that instant.
pub trait Clock: Send + Sync + 'static {
    /// Milliseconds since the Unix epoch.
    fn unix_millis(&self) -> u64;

    /// Completes when this clock reaches `unix_millis`. [`Budget::wait`](crate::Budget::wait) uses
    /// it.
    ///
    /// By default it sleeps for the difference in real time. Override it for a clock that runs at
    /// another speed, such as one that follows tokio's paused time.
    #[cfg(feature = "wait")]
    fn sleep_until(&self, unix_millis: u64) -> Sleep<'_> {
        let left =
            core::time::Duration::from_millis(unix_millis.saturating_sub(self.unix_millis()));
        alloc::boxed::Box::pin(futures_timer::Delay::new(left))
    }
}
