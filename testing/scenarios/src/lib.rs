//! Compiles the examples in the guides. The scenarios are under `tests/`.

#![cfg(doctest)]

#[doc = include_str!("../../../docs/actix.md")]
mod actix {}
#[doc = include_str!("../../../docs/headers.md")]
mod headers {}
#[doc = include_str!("../../../docs/hyper.md")]
mod hyper {}
#[doc = include_str!("../../../docs/plans.md")]
mod plans {}
#[doc = include_str!("../../../docs/policies.md")]
mod policies {}
#[doc = include_str!("../../../docs/tower.md")]
mod tower {}
#[doc = include_str!("../../../docs/waiting.md")]
mod waiting {}
#[doc = include_str!("../../../docs/windows.md")]
mod windows {}
