//! What the engine asks of each kind of quota.
//!
//! The table finds a key's word and the timeline gives the time. A kind says what the word's
//! payload means. A payload of zero must mean that nothing is counted.

use super::Retry;
use super::table::{Cell, State};
use super::time::{Moment, Period};
use crate::Tally;
use crate::decision::Verdict;

pub(super) trait Kind {
    /// For how many windows after the current one a write can matter: 0, 1 or 2.
    const SPAN: u64;

    /// Spends the cost, which is not zero, if the demand admits it. The state's stamp never falls.
    fn charge(&self, cell: Cell<'_>, moment: Moment<'_>, demand: Demand) -> Result<Charge, Retry>;

    /// The same for the usual call, in as few instructions as can be. Any other fails, and then goes
    /// to [`charge`](Self::charge).
    fn charge_usual(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        demand: Demand,
    ) -> Result<Charge, Retry>;

    /// What stands against a key in `state`. The period was confirmed after that was loaded.
    fn peek(&self, state: State, moment: Moment<'_>, demand: Demand) -> Result<Tally, Retry>;

    /// Gives units back, and says whether it did. It must not ask for a retry once it has.
    fn refund(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        refund: &mut Refund,
    ) -> Result<bool, Retry>;

    /// Whether a state that has not expired is worth counting in the statistics.
    fn is_in_use(&self, _state: State, _moment: Moment<'_>) -> bool {
        true
    }

    /// Scrubs the stamped words that the kind keeps outside the table.
    fn scrub(&self, _period: Period<'_>) -> Result<(), Retry> {
        Ok(())
    }
}

/// One call's cost, under its key's limit.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) cost: u32,
    pub(super) limit: u32,
    /// The most that can be counted, which is the limit for a window.
    pub(super) burst: u32,
    /// The cost has been incurred already, so it is charged even past the limit.
    pub(super) forced: bool,
}

impl Demand {
    /// A demand on a window, whose burst is its limit.
    #[inline(always)]
    pub(super) const fn on_window(cost: u32, limit: u32) -> Self {
        Self { cost, limit, burst: limit, forced: false }
    }

    #[inline(always)]
    pub(super) fn can_spend(self) -> bool {
        (1..=self.burst).contains(&self.cost)
    }

    #[inline(always)]
    pub(super) fn can_never_fit(self) -> bool {
        Verdict::of(0, self.cost, self.burst) == Verdict::NeverFits
    }

    /// Whether the cost is to be charged on top of `counted` units.
    #[inline(always)]
    pub(super) fn admits(self, counted: u64) -> bool {
        self.forced || counted + u64::from(self.cost) <= self.burst.into()
    }

    /// The units to add to `counted`. Only a forced cost can reach the top, and it stops there.
    #[inline(always)]
    pub(super) fn units_above(self, counted: u32) -> u32 {
        if self.forced { self.cost.min(u32::MAX - counted) } else { self.cost }
    }

    /// How many of the `counted` units come back before the one that Reset waits for. That one is
    /// the oldest, or else the last that is in the way of the cost.
    #[inline(always)]
    pub(super) fn units_before_reset(self, counted: u64) -> u64 {
        (counted + u64::from(self.cost.max(1))).saturating_sub(u64::from(self.burst) + 1)
    }
}

/// The outcome of [`Kind::charge`].
pub(super) struct Charge {
    pub(super) tally: Tally,
    /// `None` unless the cost was spent.
    pub(super) mark: Option<Mark>,
}

/// Whatever a kind needs to find a cost again for a refund.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) position: u64,
    /// When a token bucket counted it, in Unix milliseconds.
    pub(super) millis: u64,
}

impl Mark {
    #[inline(always)]
    pub(super) fn at(position: u64) -> Self {
        Self { position, millis: 0 }
    }
}

/// Units to give back.
pub(super) struct Refund {
    pub(super) units: u32,
    pub(super) limit: u32,
    pub(super) hash: u64,
    /// All that the decision spent.
    pub(super) cost: u32,
    /// The two parts of its [`Mark`].
    pub(super) mark: u64,
    pub(super) spent_at: u64,
    /// What a token bucket's refunds had given back before the decision.
    pub(super) credited: u64,
    /// How many windows ago they were spent, up to [`Kind::SPAN`].
    pub(super) age: u64,
    /// How far earlier tries got, for a kind that has several words to change.
    pub(super) progress: Option<usize>,
}
