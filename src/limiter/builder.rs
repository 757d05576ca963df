use alloc::sync::Arc;
use core::fmt;

use super::Limiter;
use crate::engine::{Engines, Fingerprinter, Source};
use crate::{Budget, Clock, ConfigError, Plan, Quota};

const DEFAULT_MAX_KEYS: usize = 1 << 20;
const MAX_MAX_KEYS: usize = 1 << 30;

/// The settings of a [`Limiter`], from [`Limiter::builder`], or of a [`Budget`], from
/// [`Budget::builder`].
#[derive(Clone)]
#[must_use]
pub struct Builder<T = Quota> {
    limits: T,
    max_keys: usize,
    clock: Option<Arc<dyn Clock>>,
    seed: Option<[u8; 32]>,
}

impl<T> Builder<T> {
    pub(crate) fn new(limits: T) -> Self {
        Self { limits, max_keys: DEFAULT_MAX_KEYS, clock: None, seed: None }
    }

    /// Sets how many keys can be in use at once and still be counted exactly. The default is
    /// 1,048,576.
    ///
    /// This determines the limiter's maximum memory. All of it is reserved when the limiter is
    /// built, but on systems that commit pages lazily it becomes resident only as keys arrive. Keys
    /// beyond the maximum share counters.
    pub fn max_keys(self, max_keys: usize) -> Self {
        Self { max_keys, ..self }
    }

    /// Reads the time from `clock`, not from the system. Required without `std`.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// Hashes keys with `seed` instead of a random seed. Required without `std`.
    ///
    /// Take it from a source of randomness and keep it secret: whoever knows it can make keys
    /// collide.
    pub fn seed(self, seed: [u8; 32]) -> Self {
        Self { seed: Some(seed), ..self }
    }

    fn limiter(&self, quota: Quota) -> Result<Limiter, ConfigError> {
        // A platform without a clock may have no randomness either, and panic when asked for it.
        let source = self.source().ok_or(ConfigError::MissingClock)?;
        self.limiter_on(quota, Some(source), Fingerprinter::new(self.seed))
    }

    fn limiter_on(
        &self,
        quota: Quota,
        source: Option<Source>,
        fingerprinter: Option<Fingerprinter>,
    ) -> Result<Limiter, ConfigError> {
        let max_keys = self.max_keys;
        quota.validate()?;
        if !(1..=MAX_MAX_KEYS).contains(&max_keys) {
            return Err(ConfigError::MaxKeys(max_keys));
        }
        let source = source.ok_or(ConfigError::MissingClock)?;
        let fingerprinter = fingerprinter.ok_or(ConfigError::MissingSeed)?;
        let engines =
            Engines::new(quota, max_keys, &source).ok_or(ConfigError::OutOfMemory(max_keys))?;
        Ok(Limiter { quota, max_keys, clock: self.clock.clone(), fingerprinter, engines })
    }

    fn source(&self) -> Option<Source> {
        self.clock.clone().map(Source::Precise).or_else(Source::system)
    }
}

impl Builder {
    /// The same settings for a second limiter.
    pub(crate) fn with_quota(self, quota: Quota) -> Self {
        Self { limits: quota, ..self }
    }

    /// Builds the limiter, and reserves the memory for its table.
    ///
    /// # Errors
    ///
    /// If the quota is not [valid](Quota::validate), if `max_keys` is not from 1 to 2^30, if its
    /// memory cannot be reserved, or if there is no system clock or random seed and none was given.
    pub fn build(self) -> Result<Limiter, ConfigError> {
        self.limiter(self.limits)
    }
}

impl Builder<Plan> {
    /// Builds the budget, and reserves the memory for each limit's table.
    ///
    /// # Errors
    ///
    /// Fails for the same reasons as building a [`Limiter`].
    pub fn build(self) -> Result<Budget, ConfigError> {
        let first = self.limiter(self.limits.limits[0].quota)?;
        Budget::embedded(Arc::new(first), self.limits)
    }
}

impl Limiter {
    /// A limiter for another quota, with the same capacity, clock and seed.
    pub(crate) fn sibling(&self, quota: Quota) -> Result<Self, ConfigError> {
        let builder =
            Builder { clock: self.clock.clone(), ..Builder::new(quota).max_keys(self.max_keys) };
        builder.limiter_on(quota, builder.source(), Some(self.fingerprinter.clone()))
    }
}

impl<T: fmt::Debug> fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Builder");
        fields
            .field("limits", &self.limits)
            .field("max_keys", &self.max_keys)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use core::time::Duration;

    use super::*;
    use crate::engine::Lag;
    use crate::{Decision, ManualClock, Terms};

    fn headers(decision: Decision) -> (bool, u32, u64, u64) {
        let reset = decision.reset_unix_secs();
        (decision.is_allowed(), decision.available(), reset, decision.reset_after_secs())
    }

    #[test]
    fn a_coarse_clock_gives_the_headers_that_a_precise_one_would() {
        const LAG: u64 = 32;
        let mut random = fastrand::Rng::with_seed(5);
        let quotas =
            [100, 1_000, 2_345].map(|ms| Quota::new(4, Duration::from_millis(ms)).unwrap());
        for quota in quotas.into_iter().flat_map(|quota| [quota, quota.rolling(), quota.smooth()]) {
            let [coarse, precise] = [0; 2].map(ManualClock::at_unix_millis);
            let builder = Builder::new(quota).max_keys(10).seed([0; 32]).clock(precise.clone());
            let pair = Source::Pair(coarse.clone(), precise.clone(), Lag::from_millis(LAG));
            let lagging =
                builder.limiter_on(quota, Some(pair), Fingerprinter::new(builder.seed)).unwrap();
            let (exact, mut now) = (builder.build().unwrap(), 1_750_000_020_000);
            for _ in 0..20_000 {
                now += random.u64(..20);
                precise.set_unix_millis(now);
                coarse.set_unix_millis(now - if random.bool() { LAG } else { random.u64(..LAG) });
                let (key, terms) = (random.bool(), Terms::new().with_cost(random.u32(..8) / 7 + 1));
                let call = if random.u8(..8) == 0 { Limiter::peek } else { Limiter::check_with };
                assert_eq!(
                    headers(call(&lagging, &key, terms)),
                    headers(call(&exact, &key, terms))
                );
            }
        }
    }
}
