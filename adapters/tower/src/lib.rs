#![doc = "[guide]: crate::guide\n"]
#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod account;
mod future;
mod head;
mod headers;
mod limit;
#[cfg(feature = "axum")]
mod nesting;
mod path;
mod response;

pub use account::{Account, AccountLayer, Attempt};
pub use future::LimitFuture;
pub use head::RequestHead;
pub use limit::{Limit, LimitLayer};
pub use response::{ResponseBody, refusal};

/// The guide to limiting an axum, tonic or other tower server.
// `testing/scenarios` runs the examples, as it has the crates that they use.
#[cfg_attr(
    all(doc, not(doctest)),
    doc = concat!("\n", include_str!("guide-links.md"), include_str!("../GUIDE.md"))
)]
pub mod guide {}
