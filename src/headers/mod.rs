//! Renders a [`Decision`](crate::Decision) as response headers, without allocating.
//!
//! ```
//! use ratewindow::headers::Dialect;
//! use ratewindow::{Quota, Tally, Terms};
//!
//! let tally = Tally::new(2, 1_750_000_068_000, 1_750_000_080_000);
//! let decision = tally.check(Quota::per_minute(60), Terms::new());
//!
//! let mut head = String::new();
//! Dialect::default().render(&decision, |field, value| {
//!     head += &format!("{}: {value}\n", field.name());
//! });
//! assert_eq!(
//!     head,
//!     "x-ratelimit-limit: 60\nx-ratelimit-remaining: 57\nx-ratelimit-reset: 1750000080\n"
//! );
//! ```

mod dialect;
mod field;
mod numerals;
mod policy_name;
#[cfg(test)]
mod tests;
mod value;

pub use dialect::Dialect;
pub use field::Field;
pub use policy_name::{InvalidPolicyName, PolicyName};
pub use value::Value;
