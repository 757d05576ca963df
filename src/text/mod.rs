//! Quotas and plans as people write them.

mod error;
mod plan;
mod quota;
mod reader;
#[cfg(feature = "serde")]
mod serde;

pub use error::InvalidLimit;
