//! Support for keeping a [`Budget`](crate::Budget)'s counts on a server that many processes share.
//!
//! Most applications need only [`Key`] and [`Answer`]. [`Store`] is the trait for backends, which
//! `ratewindow-redis` implements.

mod answer;
mod key;

use alloc::vec::Vec;

pub use answer::Answer;
pub use key::Key;

use crate::{ConfigError, Decision, Quota, Receipt, Terms};

/// A backend that keeps counts outside the process. Pass one to
/// [`Budget::in_store`](crate::Budget::in_store).
///
/// A call passes one *claim* for each limit involved, and the store returns its results in the same
/// order. A claim is a tuple of a table number from [`open`](Self::open), the bytes of a [`Key`],
/// and the terms. No two claims in a call have the same table number.
///
/// Calls on claims and receipts cannot return errors. If the server can fail, the store must decide
/// requests without it, and report the outage itself.
pub trait Store: Send + Sync + 'static {
    /// Prepares a table of counts for a limit, and returns the number that identifies it in claims.
    ///
    /// The name is 1 to 64 lower-case ASCII letters, digits, `-`, `_` or `.`. Limits that differ
    /// only in size share a table, and each claim's terms say which size applies.
    ///
    /// # Errors
    ///
    /// If the store cannot count that quota.
    fn open(&self, name: &str, quota: Quota) -> Result<usize, ConfigError>;

    /// Charges every claim if all of them are allowed, and otherwise charges none. On a refusal, it
    /// returns the decisions that [`peek`](Self::peek) would.
    ///
    /// If the request is allowed and `wants_receipts` is true, it also returns a receipt for each
    /// claim.
    ///
    /// If a `Budget::wait` is cancelled during this call, the answer is polled to completion and
    /// then settled at a cost of 0. Both happen on a thread that has no async runtime.
    fn check(
        &self,
        claims: &[(usize, &[u8], Terms)],
        wants_receipts: bool,
    ) -> Answer<(Vec<Decision>, Vec<Receipt>)>;

    /// Says whether each claim would pass, and spends nothing.
    fn peek(&self, claims: &[(usize, &[u8], Terms)]) -> Answer<Vec<Decision>>;

    /// Settles each receipt at its true cost, and says whether all were settled.
    ///
    /// It takes effect even if the answer is dropped.
    fn settle(&self, costs: Vec<(Receipt, u32)>) -> Answer<bool>;

    /// Clears each claim's count, and returns whether all of them were cleared.
    ///
    /// It takes effect even if the answer is dropped.
    fn reset(&self, claims: &[(usize, &[u8], Terms)]) -> Answer<bool>;
}
