//! Plans: their text, and their counts in an embedded budget or a store.

mod budget;
mod store;
mod text;
mod tiers;
