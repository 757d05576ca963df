//! Guides, by task. This module holds no code.
//!
//! Start with [`windows`] to choose a quota, and with [`policies`] to put it in front of an API.
//!
//! # Guides in other crates
//!
//! Each companion crate has its guide in its own `guide` module. To read one, add the crate to your
//! project and run `cargo doc --open -p` with its name.
//!
//! | Crate | Guide |
//! |---|---|
//! | `ratewindow-tower` | Limiting an axum, tonic or other tower server |
//! | `ratewindow-actix` | Limiting an actix-web server |
//! | `ratewindow-redis` | Sharing a limit through Redis or Valkey |
//! | `ratewindow-reqwest` | Keeping a client within a server's limit |
//!
//! # Pages in the source
//!
//! The `docs` folder of this crate's source has all of these guides as Markdown. It also has the full
//! benchmark results in `benchmark.md`, and the design notes in `design.md`.

// The examples use crates that depend on this one, so the crates in `testing/` run them as doctests.
macro_rules! guides {
    ($($(#[$summary:meta])* $name:ident,)*) => {$(
        $(#[$summary])*
        #[cfg_attr(
            all(doc, not(doctest)),
            doc = concat!(
                "\n",
                include_str!("guide-links.md"),
                include_str!(concat!("../docs/", stringify!($name), ".md")),
            )
        )]
        pub mod $name {}
    )*};
}

guides! {
    /// Translating code that uses governor or tower_governor.
    governor,
    /// The rate-limit headers, in each of their conventions.
    headers,
    /// Writing an adapter for another framework, with plain hyper as the example.
    hyper,
    /// Measurements of speed, latency, memory and accuracy.
    performance,
    /// Several limits on a request, tiers, and costs that are known afterwards.
    plans,
    /// Limiting an HTTP API by address, by account or by any other key.
    policies,
    /// Delaying your own work until a limit has room.
    waiting,
    /// Choosing between a fixed window, a rolling window and a token bucket.
    windows,
}
