use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use crossbeam_utils::atomic::AtomicCell;

use super::Budget;
use crate::decision::Summary;
use crate::plan::{Limit, Name};
use crate::policy::Client;
use crate::store::Answer;
use crate::{Decision, Receipt};

/// Each limit's decision on one request, and a handle for correcting the request's cost.
///
/// You get one from [`Budget::reserve`] or [`Budget::peek`], or from a policy on which you called
/// [`share_usage`](crate::policy::KeyPolicy::share_usage). A request can be [settled](Self::settle)
/// only once, through any clone. If all clones are dropped before that, the estimated cost stays
/// charged.
///
/// With the `serde` feature, it serializes as a map from each limit's name to that decision's
/// `limit`, `available` and `reset_unix_secs`.
#[derive(Clone)]
#[must_use = "a refused request goes through unless you look at the decision"]
pub struct Usage(Arc<Inner>);

struct Inner {
    budget: Budget,
    client: Option<Client>,
    decisions: Vec<Decision>,
    summary: Summary,
    /// One for each limit. In a box, they can be taken without a lock.
    #[expect(clippy::box_collection)]
    receipts: AtomicCell<Option<Box<Vec<Receipt>>>>,
}

impl Usage {
    pub(super) fn new(
        budget: Budget,
        client: Option<Client>,
        decisions: Vec<Decision>,
        receipts: Vec<Receipt>,
    ) -> Self {
        let summary = Summary::of(decisions.iter().copied());
        let receipts = AtomicCell::new((!receipts.is_empty()).then(|| Box::new(receipts)));
        Self(Arc::new(Inner { budget, client, decisions, summary, receipts }))
    }

    /// Returns the decision for the whole plan. That is the decision of the limit with the least
    /// remaining or, if the request was refused, of the limit with the longest wait.
    pub fn decision(&self) -> Decision {
        self.0.summary.decision
    }

    /// Each limit's name and decision, in the plan's order.
    ///
    /// If the request was refused, the limits that had room still report it as allowed, but were
    /// not charged for it.
    pub fn limits(&self) -> impl ExactSizeIterator<Item = (&str, Decision)> {
        let names = self.0.budget.plan().limits().map(|(name, _)| name);
        names.zip(self.0.decisions.iter().copied())
    }

    /// Returns the client that sent the request, if it is known.
    pub fn client(&self) -> Option<Client> {
        self.0.client
    }

    /// Replaces the estimated cost with the true `cost`. Limits that count `requests` are not
    /// changed.
    ///
    /// The rules are those of [`Limiter::settle`](crate::Limiter::settle). The change takes effect
    /// even if you drop the answer without awaiting it, so you can call this from `Drop`.
    ///
    /// The answer is `false` if any limit could not apply the change, if the request was refused or
    /// is already settled, or if this usage came from a peek.
    pub fn settle(&self, cost: u32) -> Answer<bool> {
        self.settle_on(cost, |limit| !limit.counts_requests)
    }

    /// Gives back all that was spent, for a request that was never made.
    #[cfg(feature = "wait")]
    pub(super) fn refund(&self) -> Answer<bool> {
        self.settle_on(0, |_| true)
    }

    fn settle_on(&self, cost: u32, wanted: impl Fn(&Limit) -> bool) -> Answer<bool> {
        match self.0.receipts.take() {
            Some(receipts) => self.0.budget.settle(*receipts, cost, wanted),
            None => Answer::Ready(false),
        }
    }

    /// The place in the plan of the limit that gave its decision.
    pub(crate) fn deciding_position(&self) -> usize {
        self.0.summary.position
    }

    pub(crate) fn deciding_limit(&self) -> &Name {
        self.0.budget.name(self.deciding_position())
    }
}

impl fmt::Debug for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.limits()).finish()
    }
}
