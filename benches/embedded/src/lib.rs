//! What the benchmarks share: the limiters under one trait, and the traffic.

pub mod contenders;
pub mod traffic;
