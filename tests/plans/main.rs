//! Plans: their text, and their counts in an embedded budget.

mod budget;
mod text;
mod tiers;
