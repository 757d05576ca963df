use crate::Quota;

/// The options of one check: its cost, and a limit for this key that replaces the quota's.
///
/// ```
/// use ratewindow::{Limiter, Quota, Terms};
///
/// let limiter = Limiter::new(Quota::per_minute(60));
/// let export = Terms::new().with_cost(5).with_limit(120, 1);
/// assert_eq!(limiter.check_with("acme", export).remaining(), 115);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Terms {
    cost: u32,
    limit: Option<u32>,
    revision: u64,
}

impl Terms {
    /// The terms of a plain check: a cost of 1, against the quota's limit at revision 0.
    #[inline]
    pub const fn new() -> Self {
        Self { cost: 1, limit: None, revision: 0 }
    }

    /// Sets the cost. A check spends all of it or nothing. A cost of 0 passes unless the limit is
    /// 0.
    #[inline]
    pub const fn with_cost(self, cost: u32) -> Self {
        Self { cost, ..self }
    }

    /// Uses the key's own limit in place of the quota's.
    ///
    /// `revision` is any number that changes when the limit does, and only then, such as a count of
    /// changes or the time of the last one. Each pair of limit and revision has its own count.
    /// Changing the limit therefore starts a new count, and a worker with a stale record cannot
    /// restart it again. To carry the count over, see [`Quota::keep_count`].
    #[inline]
    pub const fn with_limit(self, limit: u32, revision: u64) -> Self {
        Self { limit: Some(limit), revision, ..self }
    }

    /// The units that the call spends.
    #[inline]
    pub const fn cost(&self) -> u32 {
        self.cost
    }

    /// The key's own limit if it has one, and otherwise the limit of `quota`.
    #[inline]
    pub const fn limit_under(&self, quota: Quota) -> u32 {
        match self.limit {
            Some(limit) => limit,
            None => quota.limit(),
        }
    }

    /// The most that the key can spend at once under `quota`.
    /// [`Decision::limit`](crate::Decision::limit) reports this value.
    ///
    /// It equals the key's limit, unless the quota has a burst. The burst is then scaled in
    /// proportion to the key's limit and rounded down, but never below the smallest burst that can
    /// reach that rate. The result is capped at `u32::MAX`. If it would be over 256 times that, a
    /// [`Limiter`](crate::Limiter)'s bucket refills too slowly.
    #[inline]
    pub const fn burst_under(&self, quota: Quota) -> u32 {
        match self.limit {
            Some(limit) => quota.burst_at(limit),
            None => quota.burst(),
        }
    }

    #[inline]
    pub(crate) const fn has_own_limit(&self) -> bool {
        self.limit.is_some()
    }

    /// The revision of the limit.
    #[inline]
    pub const fn revision(&self) -> u64 {
        self.revision
    }
}

impl Default for Terms {
    fn default() -> Self {
        Self::new()
    }
}
