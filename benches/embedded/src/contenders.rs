//! Each limiter, set up for the same work.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::num::NonZeroU32;
use std::sync::LazyLock;
use std::time::Duration;

use governor::clock::{Clock, QuantaClock, QuantaUpkeepClock};
use governor::middleware::StateInformationMiddleware;
use governor::state::keyed::DashMapStateStore;
use rate_net::{Algorithm, CoarseClock, Eviction};
use ratewindow::{Decision, Limiter, Quota, Terms};

use crate::floor::Floor;
use crate::traffic::Key;

const TICK: Duration = Duration::from_millis(1);
const BATCH: usize = 32;

// A process can have only one upkeep thread.
static GOVERNOR_CLOCK: LazyLock<QuantaUpkeepClock> = LazyLock::new(|| {
    let clock = QuantaUpkeepClock::from_interval(TICK).unwrap();
    std::thread::sleep(10 * TICK);
    clock
});
static RATE_NET_CLOCK: LazyLock<CoarseClock> = LazyLock::new(|| CoarseClock::spawn(TICK).unwrap());

/// Starts the peers' clock threads, so that no limiter is charged for them.
pub fn start_clocks() {
    LazyLock::force(&RATE_NET_CLOCK);
    LazyLock::force(&GOVERNOR_CLOCK);
}

/// What a limiter answered.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    /// Whether the request may go on.
    pub admitted: bool,
    /// A header value computed from the key's state: what remains, or else the wait.
    pub header: u64,
}

/// A limiter under test. Each loop is compiled for each limiter, so `dyn` costs one call a pass.
pub trait Contender<K>: Sync {
    /// Decides, and computes as much of the response headers as the limiter can.
    fn decide(&self, key: &K) -> Verdict;

    /// Drops idle keys, if the limiter leaves that to its user.
    fn evict(&self) {}

    /// Decides each request, and counts those admitted.
    fn admit_each(&self, requests: &[K]) -> usize {
        requests.iter().filter(|key| self.decide(key).admitted).count()
    }

    /// As `admit_each`, but a key cannot be loaded until the last decision is known.
    fn admit_chained(&self, requests: &[K]) -> usize {
        // The processor would predict `admitted` and run ahead. It has to wait for a number.
        let zero = black_box(0);
        let (mut next, mut admitted) = (0, 0);
        while let Some(key) = requests.get(next) {
            let verdict = self.decide(key);
            admitted += usize::from(verdict.admitted);
            next += 1 + (verdict.header as usize & zero);
        }
        admitted
    }

    /// As `admit_each`, in batches of 32 if the limiter has batches.
    fn admit_batches(&self, requests: &[K]) -> usize {
        self.admit_each(requests)
    }
}

/// A limiter to set up, by its name in the results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each has a constructor that describes it")]
pub enum Entrant {
    Ours,
    Floor,
    RefusingFloor,
    GovernorTuned,
    Governor,
    RateNet,
    Pingora,
}

impl Entrant {
    /// Its name in the results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ours => "ratewindow",
            Self::Floor | Self::RefusingFloor => "floor",
            Self::GovernorTuned => "governor-tuned",
            Self::Governor => "governor",
            Self::RateNet => "rate-net",
            Self::Pingora => "pingora",
        }
    }

    /// An empty limiter that can hold `keys`.
    pub fn build<K: Key>(self, quota: Quota, keys: usize) -> Box<dyn Contender<K>> {
        match self {
            Self::Ours => Box::new(ratewindow(quota, keys)),
            Self::Floor | Self::RefusingFloor => {
                Box::new(Floor::new(quota, keys, self == Self::RefusingFloor))
            }
            Self::GovernorTuned => Box::new(governor_tuned::<K>(quota)),
            Self::Governor => Box::new(governor::<K>(quota)),
            Self::RateNet => Box::new(rate_net(quota)),
            Self::Pingora => Box::new(pingora(quota)),
        }
    }
}

/// Ours, with its default clock and hasher.
pub fn ratewindow(quota: Quota, keys: usize) -> Limiter {
    Limiter::builder(quota).max_keys(keys.max(1 << 20)).build().unwrap()
}

/// Computes every header value of a decision.
#[inline(always)]
pub(crate) fn consume(decision: Decision) -> Verdict {
    let header = u64::from(decision.remaining());
    black_box(header);
    black_box(decision.reset_unix_secs());
    black_box(decision.retry_after_secs().unwrap_or(0));
    Verdict { admitted: decision.is_allowed(), header }
}

impl<K: Key> Contender<K> for Limiter {
    #[inline(always)]
    fn decide(&self, key: &K) -> Verdict {
        consume(self.check(key))
    }

    fn admit_batches(&self, requests: &[K]) -> usize {
        let (mut admitted, mut decisions) = (0, Vec::with_capacity(BATCH));
        for batch in requests.chunks(BATCH) {
            self.check_batch(batch.iter().map(|key| (key, Terms::new())), &mut decisions);
            admitted += decisions.drain(..).filter(|&decision| consume(decision).admitted).count();
        }
        admitted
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
fn governor<K: Key>(quota: Quota) -> Governor<K, std::hash::RandomState, QuantaClock> {
    governor::RateLimiter::keyed(governor_quota(quota)).with_middleware()
}

/// governor with ahash, and a clock that a thread updates every millisecond.
pub fn governor_tuned<K: Key>(quota: Quota) -> Governor<K, ahash::RandomState, QuantaUpkeepClock> {
    Governor::new(governor_quota(quota), DashMapStateStore::default(), GOVERNOR_CLOCK.clone())
}

impl<K: Key, S: BuildHasher + Clone + Send + Sync, C: Clock + Sync> Contender<K>
    for Governor<K, S, C>
{
    #[inline(always)]
    fn decide(&self, key: &K) -> Verdict {
        let outcome = self.check_key(key);
        let header = match &outcome {
            Ok(state) => u64::from(state.remaining_burst_capacity()),
            Err(refusal) => refusal.wait_time_from(self.clock().now()).as_secs(),
        };
        black_box(header);
        Verdict { admitted: outcome.is_ok(), header }
    }

    fn evict(&self) {
        self.retain_recent();
    }
}

/// rate-net on its coarse clock and evicting only when told: its fixed window, or its exact sliding log.
fn rate_net(quota: Quota) -> rate_net::RateLimiter<CoarseClock> {
    rate_net::RateLimiter::builder()
        .algorithm(match quota.is_rolling() {
            true => Algorithm::SlidingWindowLog,
            false => Algorithm::FixedWindow,
        })
        .quota(quota.limit(), quota.window())
        .eviction(Eviction::unbounded())
        .clock(RATE_NET_CLOCK.clone())
        .try_build()
        .unwrap()
}

/// Its check does not yield Remaining, and is not charged for the second call that would.
impl<K: Key> Contender<K> for rate_net::RateLimiter<CoarseClock> {
    #[inline(always)]
    fn decide(&self, key: &K) -> Verdict {
        let decision = key.check_rate_net(self);
        let header = decision.retry_after_secs().unwrap_or(0);
        black_box(header);
        Verdict { admitted: decision.is_allow(), header }
    }

    fn evict(&self) {
        self.retain_recent();
    }
}

/// pingora-limits at its default size. It estimates, so it is a reference and not a peer.
struct Pingora {
    rate: pingora_limits::rate::Rate,
    limit: i64,
}

/// Sets up [`Pingora`].
fn pingora(quota: Quota) -> Pingora {
    Pingora { rate: pingora_limits::rate::Rate::new(quota.window()), limit: quota.limit().into() }
}

impl<K: Key> Contender<K> for Pingora {
    #[inline(always)]
    fn decide(&self, key: &K) -> Verdict {
        let remaining = black_box(self.limit - self.rate.observe(key, 1) as i64);
        Verdict { admitted: remaining >= 0, header: remaining as u64 }
    }
}
