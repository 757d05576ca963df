use core::fmt;
use core::hash::Hash;

use super::{Limiter, Window};
use crate::fixed::Spent;
use crate::{Decision, Terms};

/// The right to take back what one decision spent, from [`Limiter::check_refundable`].
///
/// It cannot be cloned, so nothing is refunded twice. Drop it to leave the cost spent.
pub struct Receipt {
    /// Tells limiters apart, and stays the same when one is moved.
    issuer: u64,
    spent: Option<Spent>,
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").field("refundable", &self.spent.is_some()).finish_non_exhaustive()
    }
}

impl Limiter {
    /// As [`check_with`](Self::check_with), with a receipt for [`refund`](Self::refund).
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
        let (decision, spent) = self.claim(key, terms).charge();
        (decision, Receipt { issuer: self.issuer(), spent })
    }

    /// Gives back what the receipt's decision spent, and says whether it did.
    ///
    /// It declines if nothing was spent, if the window has ended, if the key was reset since (or 15
    /// times in this window), if the receipt is another limiter's, and always on a rolling window.
    /// If the key's limit has changed since, the units go back to the old limit's count, never to
    /// the restarted one.
    pub fn refund(&self, receipt: Receipt) -> bool {
        receipt.issuer == self.issuer() && self.give_back(receipt.spent)
    }

    pub(super) fn give_back(&self, spent: Option<Spent>) -> bool {
        match (&self.window, spent) {
            (Window::Fixed(fixed), Some(spent)) => {
                self.attempt(|moment| fixed.refund(moment, spent))
            }
            _ => false,
        }
    }

    #[inline]
    fn issuer(&self) -> u64 {
        match &self.window {
            Window::Fixed(fixed) => self.fingerprint(&fixed.table.address(), Terms::new()),
            Window::Rolling(_) => 0,
        }
    }
}
