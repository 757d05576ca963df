//! Rate-limiting policies for HTTP APIs. They do no I/O, and do not depend on any framework.
//!
//! | Policy | Counts |
//! |---|---|
//! | [`AccountPolicy`] | requests for each account, behind a guard on failed authentication |
//! | [`AddressPolicy`] | requests for each client address |
//! | [`KeyPolicy`] | any cost, for any key that your function takes from the request |
//!
//! Build a policy here, and pass it to the middleware in `ratewindow-tower` or `ratewindow-actix`.
//! To support another framework, see [`adapter`].

mod account;
mod address;
mod ambiguity;
mod authentication;
mod credential;
mod event;
mod guard;
mod head;
mod keyed;
mod list;
mod reply;
mod report;
mod request;
mod ruling;
mod settings;
mod stacking;
mod telemetry;
#[cfg(test)]
mod tests;

pub use account::AccountPolicy;
pub use address::{Client, ClientAddress, InvalidAddressSetting, IpRange};
pub use authentication::{Attempt, Denial, Permit};
pub use event::Event;
pub use head::Head;
pub use keyed::{AddressPolicy, KeyPolicy};
pub use reply::Reply;
pub use request::Request;
#[cfg(feature = "metrics")]
pub(crate) use telemetry::metric_key;

/// The types for writing an adapter for a framework. Applications do not need them.
///
/// An adapter implements [`Head`] and [`ResponseHeaders`](adapter::ResponseHeaders), calls
/// [`KeyPolicy::rule`] or [`AccountPolicy::admit`], and carries out the result.
pub mod adapter {
    pub use super::report::{Report, ResponseHeaders};
}
