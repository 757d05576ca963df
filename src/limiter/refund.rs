use alloc::boxed::Box;
use core::any::Any;
use core::cmp::Ordering;
use core::fmt;
use core::hash::Hash;

use super::Limiter;
use crate::engine::Spent;
use crate::{Decision, Terms};

/// The right to take back or correct what one decision spent, from [`Limiter::check_refundable`].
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
    /// For a [`Store`](crate::store::Store): a receipt that holds what it needs in order to settle.
    pub fn new(record: impl Any + Send + Sync) -> Self {
        Self(Issued::Shared(Box::new(record)))
    }

    /// For a [`Store`](crate::store::Store): the record, unless the receipt holds anything else.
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
    /// As [`check_with`](Self::check_with), with a receipt for [`refund`](Self::refund) or
    /// [`settle`](Self::settle).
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
        let (decision, spent) = self.engine.charge_refundable(self.fingerprint(key, terms), terms);
        (decision, self.receipt(decision.is_allowed().then_some(spent)))
    }

    /// Gives back what the receipt's decision spent, and says whether it did.
    ///
    /// It declines if nothing was spent, if the units no longer count, if the key was reset since,
    /// or if the receipt is another limiter's. If the key's limit has changed since, the units go
    /// back to the old limit's count, never to the restarted one.
    ///
    /// A token bucket refills units in the order in which they were spent, and gives back what it
    /// has not refilled yet. Where many refunds to one key overlap, it can give back less.
    pub fn refund(&self, receipt: Receipt) -> bool {
        self.spent_on(&receipt).is_some_and(|spent| spent.cost() > 0) && self.settle(receipt, 0)
    }

    /// Replaces the cost of the receipt's decision with the true `cost`, and says whether it did.
    ///
    /// A lower cost gives the difference back, as [`refund`](Self::refund) would. A higher one is
    /// always charged, at the present time and even past the limit. A token bucket forgives what
    /// would take it more than one burst below empty.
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
        match cost.cmp(&spent.cost()) {
            Ordering::Less => return self.engine.refund(spent, spent.cost() - cost),
            Ordering::Greater => self.engine.overdraw(spent, cost - spent.cost()),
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
        self.fingerprint(&self.engine.address(), Terms::new())
    }
}
