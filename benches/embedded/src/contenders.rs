//! Each limiter, set up for the same work.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::num::NonZeroU32;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use governor::clock::{Clock, QuantaClock, QuantaUpkeepClock};
use governor::middleware::StateInformationMiddleware;
use governor::state::keyed::DashMapStateStore;
use rate_net::{Algorithm, CoarseClock, Eviction};
use ratewindow::{Decision, Limiter, Quota};
use rustix::time::{ClockId, clock_gettime};

use crate::traffic::Key;

const TICK: Duration = Duration::from_millis(1);

/// A limiter under test.
pub trait Contender<K>: Sync {
    /// Decides, and computes as much of the response headers as the limiter can.
    fn decide(&self, key: &K) -> bool;
}

/// Ours, with its default clock and hasher.
pub fn ratewindow(quota: Quota, keys: usize) -> Limiter {
    Limiter::builder(quota).max_keys(keys.max(1 << 20)).build().unwrap()
}

/// Computes every header value of a decision.
#[inline(always)]
pub fn consume(decision: Decision) -> bool {
    black_box(decision.remaining());
    black_box(decision.reset_unix_secs());
    black_box(decision.retry_after_secs().unwrap_or(0));
    decision.is_allowed()
}

impl<K: Key> Contender<K> for Limiter {
    #[inline(always)]
    fn decide(&self, key: &K) -> bool {
        consume(self.check(key))
    }
}

type Governor<K, S, C> =
    governor::RateLimiter<K, DashMapStateStore<K, S>, C, StateInformationMiddleware>;

fn governor_quota(quota: Quota) -> governor::Quota {
    let burst = NonZeroU32::new(quota.limit()).unwrap();
    governor::Quota::with_period((quota.window() / burst.get()).max(Duration::from_nanos(1)))
        .unwrap()
        .allow_burst(burst)
}

/// governor with its default hasher and clock.
pub fn governor<K: Key>(quota: Quota) -> Governor<K, std::hash::RandomState, QuantaClock> {
    governor::RateLimiter::keyed(governor_quota(quota)).with_middleware()
}

/// governor with ahash, and a clock that a thread updates every millisecond.
pub fn governor_tuned<K: Key>(quota: Quota) -> Governor<K, ahash::RandomState, QuantaUpkeepClock> {
    // A process can have only one upkeep thread.
    static CLOCK: LazyLock<QuantaUpkeepClock> = LazyLock::new(|| {
        let clock = QuantaUpkeepClock::from_interval(TICK).unwrap();
        std::thread::sleep(10 * TICK);
        clock
    });
    Governor::new(governor_quota(quota), DashMapStateStore::default(), CLOCK.clone())
}

impl<K: Key, S: BuildHasher + Clone + Send + Sync, C: Clock + Sync> Contender<K>
    for Governor<K, S, C>
{
    #[inline(always)]
    fn decide(&self, key: &K) -> bool {
        let outcome = self.check_key(key);
        match &outcome {
            Ok(state) => black_box(u64::from(state.remaining_burst_capacity())),
            Err(refusal) => black_box(refusal.wait_time_from(self.clock().now()).as_secs()),
        };
        outcome.is_ok()
    }
}

/// rate-net on its coarse clock and with no eviction: its fixed window, or its exact sliding log.
pub fn rate_net(quota: Quota) -> rate_net::RateLimiter<CoarseClock> {
    rate_net::RateLimiter::builder()
        .algorithm(match quota.is_rolling() {
            true => Algorithm::SlidingWindowLog,
            false => Algorithm::FixedWindow,
        })
        .quota(quota.limit(), quota.window())
        .eviction(Eviction::unbounded())
        .clock(CoarseClock::spawn(TICK).unwrap())
        .try_build()
        .unwrap()
}

/// Its check does not yield Remaining, and is not charged for the second call that would.
impl<K: Key> Contender<K> for rate_net::RateLimiter<CoarseClock> {
    #[inline(always)]
    fn decide(&self, key: &K) -> bool {
        let decision = key.check_rate_net(self);
        black_box(decision.retry_after_secs().unwrap_or(0));
        decision.is_allow()
    }
}

/// pingora-limits at its default size. It estimates, so it is a reference and not a peer.
#[expect(missing_debug_implementations, reason = "`Rate` has none")]
pub struct Pingora {
    rate: pingora_limits::rate::Rate,
    limit: i64,
}

/// Sets up [`Pingora`].
pub fn pingora(quota: Quota) -> Pingora {
    Pingora { rate: pingora_limits::rate::Rate::new(quota.window()), limit: quota.limit().into() }
}

impl<K: Key> Contender<K> for Pingora {
    #[inline(always)]
    fn decide(&self, key: &K) -> bool {
        black_box(self.limit - self.rate.observe(key, 1) as i64) >= 0
    }
}

/// Not a limiter, but the least that any exact one does: a hash, a clock reading and one swap in a
/// table of our size.
#[derive(Debug)]
pub struct Floor {
    hasher: ahash::RandomState,
    words: Vec<AtomicU64>,
    clock: ClockId,
    limit: u64,
}

/// Sets up [`Floor`], with the precise clock for a rolling window.
pub fn floor(quota: Quota, keys: usize) -> Floor {
    let (clock, limit) = match quota.is_rolling() {
        true => (ClockId::Realtime, u64::MAX),
        false => (ClockId::RealtimeCoarse, quota.limit().into()),
    };
    let words = bytemuck::zeroed_vec((keys * 8 / 3).max(1 << 16));
    Floor { hasher: ahash::RandomState::new(), words, clock, limit }
}

impl<K: Key> Contender<K> for Floor {
    #[inline(always)]
    fn decide(&self, key: &K) -> bool {
        let place = (u128::from(self.hasher.hash_one(key)) * self.words.len() as u128) >> 64;
        black_box(clock_gettime(self.clock).tv_nsec);
        let spend = |count| (count < self.limit).then_some(count + 1);
        self.words[place as usize].fetch_update(SeqCst, SeqCst, spend).is_ok()
    }
}
