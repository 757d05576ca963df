//! An exact, lock-free rate limiter for HTTP APIs.

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod atomic;
mod clock;
mod decision;
mod epoch;
mod error;
mod fingerprint;
mod fixed;
pub mod headers;
mod limiter;
mod lines;
pub mod pacer;
mod period;
pub mod policy;
mod quota;
mod rolling;
pub mod store;
mod table;
mod tally;
mod terms;
mod timeline;

#[cfg(feature = "std")]
pub use clock::SystemClock;
pub use clock::{Clock, ManualClock};
pub use decision::Decision;
pub use error::ConfigError;
pub use limiter::{Builder, Claim, Limiter, Receipt, Stats};
pub use quota::Quota;
pub use tally::Tally;
pub use terms::Terms;
