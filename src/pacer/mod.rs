//! Keeps an HTTP client within a server's rate limit, by following the server's headers.
//!
//! A [`Pacer`] does no I/O and reads no clock. Poll it before each request, and record each
//! response in it. For reqwest, the `ratewindow-reqwest` crate does both, and its guide describes
//! the pacer's rules. The `read-headers` feature adds `Reply::read`, which parses every
//! [`Dialect`](crate::headers::Dialect).
//!
//! ```
//! use ratewindow::pacer::{Pacer, Pacing, Reply, Step};
//! use std::time::Duration;
//!
//! let mut pacer = Pacer::new(Pacing::new());
//! let now = Duration::ZERO;
//! let Step::Send(ticket) = pacer.poll(now) else { unreachable!() };
//!
//! let mut reply = Reply::default();
//! reply.remaining = Some(0);
//! reply.reset = Some(Duration::from_secs(12));
//! pacer.record(ticket, &reply, now);
//!
//! assert_eq!(pacer.poll(now), Step::Wait(Duration::from_secs(12)));
//! ```

mod backoff;
mod cost;
mod estimate;
mod history;
mod limit;
mod limits;
mod machine;
mod name;
mod pacing;
#[cfg(feature = "read-headers")]
mod read;
mod readings;
mod reply;
mod spending;
mod step;
mod ticket;

pub use cost::Cost;
pub use machine::Pacer;
pub use pacing::Pacing;
pub use reply::Reply;
pub use step::Step;
pub use ticket::Ticket;
