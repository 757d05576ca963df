#![doc = "[guide]: crate::guide\n"]
#![doc = include_str!("../README.md")]

mod account;
mod future;
mod head;
mod headers;
mod limit;
mod response;

pub use account::{Account, AccountMiddleware, Attempt};
pub use future::LimitFuture;
pub use head::RequestHead;
pub use limit::{Limit, LimitMiddleware};
pub use response::refusal;

/// The guide to limiting an actix-web server.
// `testing/scenarios` runs the examples, as it has the crates that they use.
#[cfg_attr(
    all(doc, not(doctest)),
    doc = concat!("\n", include_str!("guide-links.md"), include_str!("../GUIDE.md"))
)]
pub mod guide {}
