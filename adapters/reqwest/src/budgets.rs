use std::collections::HashMap;
use std::sync::Arc;

use ratewindow::pacer::Pacing;
use tokio::time::Instant;

use crate::budget::Budget;

/// Up to this many budgets, none is forgotten.
const ALWAYS_KEPT: usize = 1_024;
/// A sweep keeps at most this many budgets that are only waiting. Otherwise servers that ask for
/// long waits could fill memory.
const MOST_KEPT: usize = 65_536;

/// The budgets in use, by a hash of their names. Idle ones are dropped each time that their number
/// has doubled.
#[derive(Default)]
pub(crate) struct Budgets {
    by_key: HashMap<u64, Arc<Budget>>,
    kept_by_last_sweep: usize,
}

impl Budgets {
    pub(crate) fn get(&mut self, key: u64, pacing: Pacing) -> Arc<Budget> {
        if let Some(budget) = self.by_key.get(&key) {
            return Arc::clone(budget);
        }
        if self.by_key.len() >= ALWAYS_KEPT.max(2 * self.kept_by_last_sweep) {
            self.sweep();
        }
        Arc::clone(self.by_key.entry(key).or_insert(Arc::new(Budget::new(pacing))))
    }

    fn sweep(&mut self) {
        let (now, mut room) = (Instant::now(), MOST_KEPT);
        self.by_key.retain(|_, budget| {
            let has_requests = Arc::strong_count(budget) > 1;
            let keep = has_requests || (room > 0 && !budget.is_idle(now));
            room = room.saturating_sub(keep.into());
            keep
        });
        self.kept_by_last_sweep = self.by_key.len();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use ratewindow::pacer::{Cost, Reply};

    use super::*;

    const CLOSED: u64 = u64::MAX;
    const HELD: u64 = u64::MAX - 1;

    fn closed_for_a_day() -> Reply {
        let mut refusal = Reply::default();
        (refusal.refused, refusal.retry_after) = (true, Some(Duration::from_secs(86_400)));
        refusal
    }

    async fn exchange(budgets: &mut Budgets, key: u64, reply: &Reply) {
        budgets.get(key, Pacing::new()).turn(&Cost::default()).await.unwrap().record(reply, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_crawl_forgets_idle_budgets_and_no_others() {
        let mut budgets = Budgets::default();
        exchange(&mut budgets, CLOSED, &closed_for_a_day()).await;
        let held = budgets.get(HELD, Pacing::new());

        for key in 0..10_000 {
            exchange(&mut budgets, key, &Reply::default()).await;
            tokio::time::advance(Duration::from_secs(1)).await;
            assert!(budgets.by_key.len() <= ALWAYS_KEPT);
        }

        assert!(budgets.get(CLOSED, Pacing::new()).turn(&Cost::default()).await.is_err());
        assert!(Arc::ptr_eq(&held, &budgets.get(HELD, Pacing::new())));
    }

    #[tokio::test(start_paused = true)]
    async fn long_waits_cannot_fill_memory() {
        let mut budgets = Budgets::default();
        let held = budgets.get(HELD, Pacing::new());
        for key in 0..2 * MOST_KEPT as u64 + 10 {
            exchange(&mut budgets, key, &closed_for_a_day()).await;
        }
        assert!((MOST_KEPT..MOST_KEPT + 20).contains(&budgets.by_key.len()));
        assert!(Arc::ptr_eq(&held, &budgets.get(HELD, Pacing::new())));
    }
}
