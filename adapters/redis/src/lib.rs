#![doc = "[guide]: crate::guide\n"]
#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod builder;
mod call;
mod counter;
mod error;
mod event;
mod limiter;
mod local;
mod script;
mod server;
mod store;
mod tables;

pub use builder::{Builder, builder, connect};
pub use error::Error;
pub use event::Event;
pub use limiter::RedisLimiter;
pub use local::Fallback;
#[doc(no_inline)]
pub use ratewindow::Receipt;
/// The client library whose types [`Builder::connection`] and [`Builder::credentials`] take.
pub use redis;

/// The guide to sharing a limit through Redis or Valkey.
#[cfg_attr(doc, doc = concat!("\n", include_str!("guide-links.md"), include_str!("../GUIDE.md")))]
pub mod guide {}
