#![doc = include_str!("../README.md")]

mod builder;
mod call;
mod counter;
mod error;
mod event;
mod limiter;
mod local;
mod script;
mod server;

pub use builder::Builder;
pub use error::Error;
pub use event::Event;
pub use limiter::{Receipt, RedisLimiter};
pub use local::Fallback;

#[cfg(doctest)]
#[doc = include_str!("../GUIDE.md")]
struct Guide;
