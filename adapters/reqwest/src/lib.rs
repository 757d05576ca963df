#![doc = "[guide]: crate::guide\n"]
#![doc = include_str!("../README.md")]

mod budget;
mod budgets;
mod error;
mod middleware;

pub use error::WaitTooLong;
pub use middleware::Paced;
pub use ratewindow::pacer::{Cost, Pacing};

/// The guide to keeping a client within a server's limit.
#[cfg_attr(doc, doc = concat!("\n", include_str!("guide-links.md"), include_str!("../GUIDE.md")))]
pub mod guide {}
