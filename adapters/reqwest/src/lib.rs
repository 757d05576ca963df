#![doc = include_str!("../README.md")]

mod admit;
mod error;
mod host;
mod hosts;
mod middleware;

pub use admit::admit;
pub use error::WaitTooLong;
pub use middleware::Paced;
pub use ratewindow::pacer::Pacing;

#[cfg(doctest)]
#[doc = include_str!("../GUIDE.md")]
struct Guide;
