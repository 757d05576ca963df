use alloc::boxed::Box;
use core::any::Any;
use core::cmp::Ordering;
use core::fmt;
use core::hash::Hash;

use super::Limiter;
use crate::engine::Spent;
use crate::{Decision, Terms};

/// A record of what one check spent, which lets you refund or correct it. It comes from
/// [`Limiter::check_refundable`].
///
/// It cannot be cloned, so nothing is settled twice. Drop it to leave the cost spent.
pub struct Receipt(Issued);

enum Issued {
    /// `issuer` tells limiters apart, and stays the same when one is moved. A refusal spent nothing.
    Embedded {
        issuer: u64,
        spent: Option<Spent>,
    },
    Shared(Box<dyn Any + Send + Sync>),
}

impl Receipt {
    /// Creates a receipt in a [`Store`](crate::store::Store) implementation. `record` holds
    /// whatever the store needs to settle the request later.
    pub fn new(record: impl Any + Send + Sync) -> Self {
        Self(Issued::Shared(Box::new(record)))
    }

    /// Returns the record that a [`Store`](crate::store::Store) passed to [`new`](Self::new), or
    /// `None` if the receipt does not hold a `T`.
    pub fn into_record<T: Any>(self) -> Option<T> {
        match self.0 {
            Issued::Shared(record) => record.downcast().ok().map(|record| *record),
            Issued::Embedded { .. } => None,
        }
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

impl Limiter {
    /// Works like [`check_with`](Self::check_with), and also returns a receipt for
    /// [`refund`](Self::refund) or [`settle`](Self::settle).
    ///
    /// # Count only the logins that fail
    ///
    /// ```
    /// # use ratewindow::{Limiter, ManualClock, Quota, Terms};
    /// # let limiter = Limiter::builder(Quota::per_minute(5)).clock(ManualClock::at_unix_millis(0)).build()?;
    /// # let password_is_right = true;
    /// let (decision, receipt) = limiter.check_refundable("ada", Terms::new());
    /// if decision.is_allowed() && password_is_right {
    ///     limiter.refund(receipt);
    /// }
    /// assert_eq!(limiter.peek("ada", Terms::new()).remaining(), 5);
    /// # Ok::<(), ratewindow::ConfigError>(())
    /// ```
    #[inline]
    pub fn check_refundable<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> (Decision, Receipt) {
        let (decision, spent) =
            self.engines.under(terms).charge_refundable(self.fingerprint(key, terms), terms);
        (decision, self.receipt(decision.is_allowed().then_some(spent)))
    }

    /// Refunds the units that the receipt's check spent, and returns whether it did.
    ///
    /// It returns `false` if nothing was spent, if the units have expired, if the key has been
    /// reset since, or if the receipt came from another limiter. If the key's limit has changed
    /// since, the units go back to the old limit's count, and never to the restarted one.
    ///
    /// A token bucket refills units in the order in which they were spent, and refunds only those
    /// that have not refilled yet. If many refunds to one key overlap, it can refund less than
    /// that.
    pub fn refund(&self, receipt: Receipt) -> bool {
        self.spent_on(&receipt).is_some_and(|spent| spent.cost() > 0) && self.settle(receipt, 0)
    }

    /// Replaces the cost of the receipt's check with the true `cost`, and returns whether it did.
    ///
    /// If the true cost is lower, the difference is returned as by [`refund`](Self::refund). If it
    /// is higher, the difference is charged at the current time, even if that exceeds the limit. A
    /// token bucket's debt is capped at one burst, and anything beyond that is not charged.
    ///
    /// # Reserve tokens from an estimate
    ///
    /// ```
    /// # use ratewindow::{Limiter, ManualClock, Quota, Terms};
    /// # let limiter = Limiter::builder(Quota::per_minute(10_000)).clock(ManualClock::at_unix_millis(0)).build()?;
    /// let (decision, receipt) = limiter.check_refundable("ada", Terms::new().with_cost(4_000));
    /// assert!(decision.is_allowed() && limiter.settle(receipt, 512));
    /// assert_eq!(limiter.peek("ada", Terms::new()).remaining(), 9_488);
    /// # Ok::<(), ratewindow::ConfigError>(())
    /// ```
    pub fn settle(&self, receipt: Receipt, cost: u32) -> bool {
        let Some(spent) = self.spent_on(&receipt) else {
            return false;
        };
        let engine = self.engines.serving(spent.limit());
        match cost.cmp(&spent.cost()) {
            Ordering::Less => return engine.refund(spent, spent.cost() - cost),
            Ordering::Greater => engine.overdraw(spent, cost - spent.cost()),
            Ordering::Equal => {}
        }
        true
    }

    #[inline]
    pub(super) fn receipt(&self, spent: Option<Spent>) -> Receipt {
        Receipt(Issued::Embedded { issuer: self.issuer(), spent })
    }

    #[inline]
    fn spent_on(&self, receipt: &Receipt) -> Option<Spent> {
        match receipt.0 {
            Issued::Embedded { issuer, spent } if issuer == self.issuer() => spent,
            _ => None,
        }
    }

    #[inline]
    fn issuer(&self) -> u64 {
        self.fingerprint(&self.engines.usual.address(), Terms::new())
    }
}
