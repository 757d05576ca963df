//! An exact, lock-free rate limiter for HTTP APIs.
//!
//! A [`Limiter`] counts requests for each key under a [`Quota`]. A quota is a fixed window, a
//! [rolling](Quota::rolling) window or a [token bucket](Quota::smooth). Each [`Decision`] has the exact
//! Remaining, Reset and Retry-After. A limiter does no I/O, starts no thread, needs no clean-up, and
//! has a ceiling on its memory.
//!
//! # Limit each account
//!
//! ```
//! use ratewindow::{Limiter, Quota};
//!
//! let limiter = Limiter::new(Quota::per_minute(60));
//! let decision = limiter.check("account-42");
//! match decision.retry_after_secs() {
//!     None => println!("{} left until {}", decision.remaining(), decision.reset_unix_secs()),
//!     Some(secs) => println!("429: try again in {secs} s"),
//! }
//! ```
//!
//! # Test a limit without waiting
//!
//! ```
//! use ratewindow::{Limiter, ManualClock, Quota};
//! use std::time::Duration;
//!
//! let clock = ManualClock::at_unix_millis(1_750_000_020_000);
//! let quota = Quota::new(1, Duration::from_secs(10))?.rolling();
//! let limiter = Limiter::builder(quota).clock(clock.clone()).build()?;
//!
//! assert!(limiter.check("ada").is_allowed());
//! clock.advance(Duration::from_millis(9_999));
//! assert_eq!(limiter.check("ada").retry_after_secs(), Some(1));
//! clock.advance(Duration::from_millis(1));
//! assert!(limiter.check("ada").is_allowed());
//! # Ok::<(), ratewindow::ConfigError>(())
//! ```
//!
//! # Where to find the rest
//!
//! The [`guide`] module has a guide for each task.
//!
//! | To | See |
//! |---|---|
//! | charge a cost, or give a key its own limit | [`Terms`] |
//! | apply several limits to one request | [`Plan`] and [`Budget`] |
//! | give accounts plans from a file, and reload it | [`Tiers`] |
//! | refund a request, or correct its cost | [`Limiter::check_refundable`] |
//! | wait until a limit has room, first come first served | `Budget::wait`, with the `wait` feature |
//! | write the response headers | [`headers`] |
//! | limit an API by account or by address | [`policy`], with `ratewindow-tower` or `ratewindow-actix` |
//! | share a budget between machines | [`Budget`], with `ratewindow-redis` |
//! | keep a client within a server's limit | [`pacer`], with `ratewindow-reqwest` |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `std` (default) | The system clock and a random seed. Without it the crate needs only `alloc`, and you give the [`Builder`] a clock and a seed. |
//! | `read-headers` | Reading a response's headers for the pacer. |
//! | `wait` | `Budget::wait`, on any async runtime. Its timer runs on a thread of its own. |
//! | `serde` | Reading and writing a [`Quota`] or a [`Plan`] as a string in a config file, and serializing a [`Usage`] for a status response. |
//! | `tracing`, `metrics` | Logging or counting the events of each policy with those crates. |
//!
//! # Targets
//!
//! | Target | What to know |
//! |---|---|
//! | Bare metal with compare-and-swap, such as a Cortex-M3 or M4 (`thumbv7m`, `thumbv7em`) or `riscv32imac` | Turn `std` off. 64-bit atomics are emulated with locks there, so a check is not lock-free, and must not interrupt another. |
//! | Bare metal without it, such as a Cortex-M0 (`thumbv6m`) | The crate does not build, as it needs `Arc`. |
//! | `wasm32-wasip1` | The system clock and the random seed both work. |
//! | `wasm32-unknown-unknown` | There is no system clock, so give the [`Builder`] one, or it returns [`ConfigError::MissingClock`]. With `std`, the module needs `wasm-bindgen` and a JavaScript host for its random seed. Without `std` it imports nothing. |
//!
//! On a 32-bit target, a rolling limiter has room for about 12 million admissions in each window,
//! and reserves up to 300 MB of address space at the default [`Builder::max_keys`].

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod budget;
mod clock;
mod decision;
mod engine;
mod error;
pub mod guide;
pub mod headers;
mod limiter;
pub mod pacer;
mod plan;
pub mod policy;
mod quota;
pub mod store;
mod tally;
mod terms;
mod text;

#[cfg(feature = "std")]
pub use budget::Tiers;
pub use budget::{Budget, Usage};
#[cfg(feature = "std")]
pub use clock::SystemClock;
pub use clock::{Clock, ManualClock};
pub use decision::Decision;
pub use error::ConfigError;
pub use limiter::{Builder, Claim, Limiter, Receipt, Stats};
pub use plan::Plan;
pub use quota::Quota;
pub use tally::Tally;
pub use terms::Terms;
pub use text::InvalidLimit;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
