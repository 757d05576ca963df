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

/// What each limit of a plan said to one request, and the right to settle its cost.
///
/// It comes from [`Budget::reserve`] or [`Budget::peek`], or from a policy that was told to
/// [`share_usage`](crate::policy::KeyPolicy::share_usage). Clones share the one right to settle.
/// Dropping them all leaves the estimate spent.
///
/// With the `serde` feature it is written as a map from each limit's name to that decision's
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

    /// The plan's decision: that of the limit with least left or, on a refusal, the longest wait.
    pub fn decision(&self) -> Decision {
        self.0.summary.decision
    }

    /// Each limit's name and decision, in the plan's order.
    ///
    /// After a refusal, the limits that had room say that they allow it, and show nothing spent.
    pub fn limits(&self) -> impl ExactSizeIterator<Item = (&str, Decision)> {
        let names = self.0.budget.plan().limits().map(|(name, _)| name);
        names.zip(self.0.decisions.iter().copied())
    }

    /// Who sent the request, if that is known.
    pub fn client(&self) -> Option<Client> {
        self.0.client
    }

    /// Replaces the estimate with the true `cost`, on every limit but those that count requests.
    ///
    /// It follows [`Limiter::settle`](crate::Limiter::settle), and takes effect even if the answer
    /// is dropped, so it can be called from `Drop`. The answer is `false` if a limit declined, and
    /// after a refusal, a peek or an earlier settlement.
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
