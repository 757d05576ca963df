//! An exact, lock-free rate limiter for HTTP APIs.

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod clock;
mod decision;
mod error;
pub mod headers;
mod quota;
pub mod store;
mod tally;
mod terms;

pub use clock::{Clock, ManualClock};
pub use decision::Decision;
pub use error::ConfigError;
pub use quota::Quota;
pub use tally::Tally;
pub use terms::Terms;
