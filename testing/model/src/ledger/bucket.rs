//! A token bucket in exact fractions.
//!
//! Time is counted in ticks of 1/limit ms, so a unit refills in as many ticks as the window has
//! milliseconds.

use std::collections::HashMap;

use super::Ledger;
use crate::time::Time;

/// A store orders admissions by slices of a burst's refill time, and tells only so many apart.
const SLICES_PER_REFILL: u128 = 32;
const DISTINCT_SLICES: u64 = 14;

pub(super) struct Bucket {
    ticks_per_milli: u128,
    ticks_per_unit: u128,
    burst: u128,
    full_at: u128,
    slice_millis: u64,
    admissions: HashMap<usize, Admission>,
}

struct Admission {
    millis: u64,
    ticks: u128,
    /// What `full_at` was just after it.
    full_after: u128,
    /// The refunds since then that a store takes for those of earlier admissions.
    given_ahead: u128,
}

impl Bucket {
    pub(super) fn new(limit: u32, burst: u32, window_millis: u128) -> Self {
        let slice_millis = u128::from(burst) * window_millis.div_ceil(SLICES_PER_REFILL)
            / u128::from(limit.max(1));
        Self {
            ticks_per_milli: limit.into(),
            ticks_per_unit: window_millis,
            burst: burst.into(),
            full_at: 0,
            slice_millis: slice_millis.max(1) as u64,
            admissions: HashMap::new(),
        }
    }

    fn ticks(&self, millis: u64) -> u128 {
        u128::from(millis) * self.ticks_per_milli
    }

    fn refundable_ticks(&self, id: usize, now: u64) -> u128 {
        let Some(admission) = self.admissions.get(&id) else { return 0 };
        let if_first_in_line = self.ticks(admission.millis) + admission.ticks;
        let owed_until =
            admission.full_after.saturating_sub(admission.given_ahead).max(if_first_in_line);
        owed_until.min(self.full_at).saturating_sub(self.ticks(now))
    }
}

impl Ledger for Bucket {
    fn counted(&self, now: u64) -> u64 {
        self.full_at.saturating_sub(self.ticks(now)).div_ceil(self.ticks_per_unit) as u64
    }

    fn falls_to(&self, units: u64) -> u64 {
        let tick = self.full_at - u128::from(units) * self.ticks_per_unit;
        tick.div_ceil(self.ticks_per_milli) as u64
    }

    fn spend(&mut self, id: usize, units: u32, time: &Time) {
        let now = self.ticks(time.latest);
        let ticks = u128::from(units) * self.ticks_per_unit;
        let full_at = self.full_at.max(now) + ticks;
        self.full_at = full_at.min(now + 2 * self.burst * self.ticks_per_unit);
        let admission =
            Admission { millis: time.latest, ticks, full_after: self.full_at, given_ahead: 0 };
        self.admissions.insert(id, admission);
    }

    fn can_refund(&self, id: usize, now: u64) -> bool {
        self.refundable_ticks(id, now) > 0
    }

    fn refund(&mut self, id: usize, units: u32, now: u64) {
        let credit = self.refundable_ticks(id, now).min(u128::from(units) * self.ticks_per_unit);
        let Some(refunded) = self.admissions.remove(&id) else { return };
        let was_last = refunded.full_after == self.full_at && refunded.given_ahead == 0;
        self.full_at -= credit;
        if was_last {
            return;
        }
        let slices = refunded.millis / self.slice_millis..=now / self.slice_millis;
        for other in self.admissions.values_mut() {
            let turn = other.millis / self.slice_millis % DISTINCT_SLICES;
            if slices.clone().any(|slice| slice % DISTINCT_SLICES == turn) {
                other.given_ahead += credit;
            }
        }
    }
}
