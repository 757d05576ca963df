//! Where the time comes from.

mod manual;

pub use manual::ManualClock;

/// A source of wall time, for [`Builder::clock`](crate::Builder::clock).
///
/// It may step in either direction. Readings after the start of 2180 count as that instant.
pub trait Clock: Send + Sync + 'static {
    /// Milliseconds since the Unix epoch.
    fn unix_millis(&self) -> u64;
}
