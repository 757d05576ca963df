//! Waiting until a budget admits a key.
//!
//! Only the first waiter in a key's line asks the store or holds a timer, so the work for each
//! admission does not grow with the line.

mod attempt;
mod background;
mod lines;

use core::time::Duration;
use std::time::Instant;

use futures_timer::Delay;

use self::attempt::Attempt;
pub(super) use self::lines::Lines;
use super::{Budget, Counts, Usage};
use crate::decision::Verdict;
use crate::plan::Scope;
use crate::store::Key;
use crate::{Decision, SystemClock, Terms};

/// A refund or a reset, perhaps in another process, can make room sooner than a refusal said.
const LONGEST_SLEEP_MILLIS: u64 = 1_000;

impl Budget {
    /// Waits until every limit has room, and then spends as [`reserve`](Self::reserve) does.
    ///
    /// The result is a refusal only if the cost [can never fit](Decision::can_never_fit), in which
    /// case the call does not wait. This method needs the `wait` feature, and works on any async
    /// runtime.
    ///
    /// Callers that wait on the same key, through this budget or its clones, are served in the
    /// order in which they were first polled. Plain checks, other budgets and other processes do
    /// not join that queue, so they can get ahead of it.
    ///
    /// Drop the future to cancel the wait. If a call to a shared store is in flight, whatever it
    /// spends is refunded before the next waiter is tried.
    ///
    /// # Make a call every 20 ms
    ///
    /// ```
    /// use ratewindow::{Budget, Terms};
    ///
    /// # futures_executor::block_on(async {
    /// let budget = Budget::new("50/s smooth burst 1".parse()?)?;
    /// for page in 1..=3 {
    ///     assert!(budget.wait("geocoder", Terms::new()).await.decision().is_allowed());
    ///     println!("fetching page {page}");
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub async fn wait<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Usage {
        if self.can_never_fit(terms) {
            return self.reserve(key, terms).await;
        }
        let mut place = self.0.lines.join(self.line_of(key));
        place.until_first().await;
        loop {
            let asked_at = Instant::now();
            let usage;
            (usage, place) = Attempt::new(self.reserve(key, terms), place).await;
            let decision = usage.decision();
            if decision.verdict != Verdict::FitsLater {
                return usage;
            }
            self.sleep_after(decision, asked_at).await;
        }
    }

    fn can_never_fit(&self, terms: Terms) -> bool {
        self.plan().limits.iter().enumerate().any(|(at, limit)| {
            let terms = limit.terms(at, terms);
            Verdict::of(0, terms.cost(), terms.burst_under(limit.quota)) == Verdict::NeverFits
        })
    }

    /// A plan that does not count each key has a line for each client, or one for the whole site.
    fn line_of<K: Key + ?Sized>(&self, key: &K) -> u64 {
        let counts = |scope| self.plan().limits.iter().any(|limit| limit.scope == scope);
        let lines = &self.0.lines;
        match (counts(Scope::Key), counts(Scope::Address), key.sender()) {
            (false, false, _) => lines.name(&()),
            (false, true, Some(client)) => lines.name(&client),
            _ => lines.name(key),
        }
    }

    /// A full bucket stops refilling, so with a burst of 1 every late wake-up lowers the rate.
    async fn sleep_after(&self, refusal: Decision, asked_at: Instant) {
        let millis = refusal.wait_millis().min(LONGEST_SLEEP_MILLIS);
        let end = refusal.now.saturating_add(millis);
        match &self.0.counts {
            // The refusal may have read a coarse clock, which makes its wait too long but not its end.
            Counts::Embedded(embedded) => embedded.clock().sleep_until(end).await,
            Counts::Shared(_) => {
                // The next question takes as long to reach the server as this one did.
                let left = Duration::from_millis(millis).saturating_sub(asked_at.elapsed());
                // That is up to a millisecond too long. Our clock is exact if it agrees with the
                // server's, and costs one more question if it is ahead.
                Delay::new(left.min(SystemClock.time_until(end).unwrap_or(left))).await;
            }
        }
    }
}
