//! Gives back the part of a decision's cost that is sure not to have refilled.
//!
//! Units refill in the order in which they were spent. Two amounts are sure to be left, and the
//! larger one counts:
//!
//! - the cost, less all refill since the decision;
//! - the debt just after the decision, less that refill and what earlier decisions got back since.

use super::{INEXACT, Now, Smooth};
use crate::engine::Retry;
use crate::engine::charge::Spent;
use crate::engine::kind::Refund;
use crate::engine::table::Cell;
use crate::engine::time::Moment;

/// A refund tells earlier decisions from later ones to this part of a burst's refill time.
const SLICES_PER_REFILL: u64 = 32;

impl Smooth {
    /// Runs `charge`, which fills in `spent`, and adds what the key had been credited before it.
    #[inline(always)]
    pub(in crate::engine) fn noting_credit<T>(
        &self,
        spent: &mut Spent,
        charge: impl FnOnce(&mut Spent) -> T,
    ) -> T {
        let ledger = self.credits.ledger(spent.hash);
        // The slice is known only after the swap, when later refunds may be in its counter already.
        let total = ledger.total();
        let outcome = charge(spent);
        if let Some(place) = spent.place.filter(|_| total != 0) {
            let slice = place.mark.millis / self.slice_millis(spent.limit);
            spent.credited = ledger.counter_as_of(slice, total);
        }
        outcome
    }

    pub(super) fn give_back(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        refund: &Refund,
    ) -> Result<bool, Retry> {
        let (debt, _) = self.debt(cell.state, cell.shared, refund.limit, moment)?;
        if debt.inexact != refund.mark & INEXACT {
            return Ok(false);
        }
        let (rate, slice_millis) = (debt.rate, self.slice_millis(refund.limit));
        let asked = u64::from(refund.units) * rate.unit;
        let pending = self.credits.ledger(refund.hash).announce(asked);
        // Other calls can bring the word back to the value in `cell`. Each of their refunds has
        // either seen the announcement, or is in the time and the ledger as they are read now.
        let now = Now::read(moment, rate)?;
        let slice = refund.spent_at / slice_millis;
        let given = || pending.given_since(slice, refund.credited);

        let refilled = rate.ticks(now.millis - refund.spent_at) + rate.slack;
        let of_cost = (u64::from(refund.cost) * rate.unit).saturating_sub(refilled);
        let was_full_at = (refund.mark & !INEXACT).saturating_sub(refund.age * rate.per_window);
        let of_debt = match debt.inexact {
            0 => was_full_at.saturating_sub(now.tick + rate.slack).saturating_sub(given()),
            // The other keys of a shared bucket have other ledgers.
            _ => 0,
        };
        let credit = of_cost.max(of_debt).min(asked).min(debt.lacking(now));
        if credit == 0 {
            return Ok(false);
        }
        debt.write(cell, debt.full_at - credit, moment)?;

        // Only later decisions in an exact bucket need to know of this refund.
        let was_last = debt.full_at == was_full_at && given() == 0;
        if !was_last && debt.inexact == 0 {
            // Since `now` was read, a decision may have been made in a later slice and then offset.
            let last = Now::read(moment, rate).map_or(u64::MAX, |now| now.millis / slice_millis);
            pending.record(credit, slice, last);
        }
        Ok(true)
    }

    fn slice_millis(&self, limit: u32) -> u64 {
        let per_limit = self.quota.window_millis().div_ceil(SLICES_PER_REFILL);
        (u64::from(self.quota.burst_at(limit)) * per_limit / u64::from(limit.max(1))).max(1)
    }
}
