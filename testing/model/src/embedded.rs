//! The embedded limiter as a subject.

use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use ratewindow::{Decision, Limiter, ManualClock, Quota, Receipt, Terms};

use crate::Subject;

/// Enough for a table to grow, and few enough for a crowd to overflow it quickly.
const MAX_KEYS: usize = 9_300;

/// The most keys that a scenario uses beside its crowds.
const OWN_KEYS: usize = 16;

/// A small [`Limiter`] on a manual clock.
#[derive(Debug)]
pub struct Embedded {
    limiter: Limiter,
    clock: ManualClock,
    crowd: usize,
    /// For each of a bucket's keys, limits and revisions, its alias and the low byte of its hash.
    aliases: HashMap<(u8, u32, u64), (u32, u8)>,
}

/// A key that learns its own hash.
struct Probe<K>(K, Cell<u64>);

impl<K: Hash> Hash for Probe<K> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
        self.1.set(hasher.finish());
    }
}

impl Embedded {
    /// A limiter that has seen no key.
    pub fn new(quota: Quota) -> Self {
        let clock = ManualClock::at_unix_millis(0);
        let builder = Limiter::builder(quota).max_keys(MAX_KEYS).seed([3; 32]);
        Self {
            limiter: builder.clock(clock.clone()).build().unwrap(),
            clock,
            crowd: 0,
            aliases: HashMap::new(),
        }
    }

    /// The key to give the limiter. Buckets whose hashes end alike can lower each other's refunds,
    /// which the model does not allow for, so each gets a name with an ending of its own.
    fn alias(&mut self, key: u8, terms: Terms) -> u32 {
        let quota = self.limiter.quota();
        let (limit, revision) = (terms.limit_under(quota), terms.revision());
        if !quota.is_smooth() {
            return key.into();
        }
        if let Some(&(alias, _)) = self.aliases.get(&(key, limit, revision)) {
            return alias;
        }
        let is_plain = limit == quota.limit() && revision == 0;
        let mut candidates = (u32::from(key)..).step_by(256).map(|alias| {
            let plain = self.hash(alias);
            (alias, if is_plain { plain } else { self.hash((plain, limit, revision)) } as u8)
        });
        let is_free = |ending| self.aliases.values().all(|taken| taken.1 != ending);
        let found = candidates.find(|&(_, ending)| is_free(ending)).expect("keys are few");
        self.aliases.insert((key, limit, revision), found);
        found.0
    }

    fn hash(&self, key: impl Hash) -> u64 {
        let probe = Probe(key, Cell::new(0));
        let _ = self.limiter.peek(&probe, Terms::new());
        probe.1.get()
    }
}

impl Subject for Embedded {
    type Receipt = Receipt;

    const SHARES_TIME: bool = true;

    fn set_clock(&mut self, unix_millis: u64) {
        self.clock.set_unix_millis(unix_millis);
        // A bucket's keys can be on several timelines, depending on their limits.
        for limit in (0..u32::BITS).step_by(4).map(|bits| 1 << bits).chain([u32::MAX]) {
            let _shows_it_the_time = self.limiter.peek("nobody", Terms::new().with_limit(limit, 0));
        }
    }

    fn check(&mut self, key: u8, terms: Terms) -> Decision {
        let key = self.alias(key, terms);
        self.limiter.check_with(&key, terms)
    }

    fn check_refundable(&mut self, key: u8, terms: Terms) -> (Decision, Receipt) {
        let key = self.alias(key, terms);
        self.limiter.check_refundable(&key, terms)
    }

    fn peek(&mut self, key: u8, terms: Terms) -> Decision {
        let key = self.alias(key, terms);
        self.limiter.peek(&key, terms)
    }

    fn reset(&mut self, key: u8, terms: Terms) -> bool {
        let key = self.alias(key, terms);
        self.limiter.reset(&key, terms)
    }

    fn refund(&mut self, receipt: Receipt) -> bool {
        self.limiter.refund(receipt)
    }

    fn settle(&mut self, receipt: Receipt, cost: u32) -> bool {
        self.limiter.settle(receipt, cost)
    }

    fn crowd(&mut self, keys: u16) {
        for _ in 0..keys {
            self.crowd += 1;
            let _ = self.limiter.check(&("crowd", self.crowd));
        }
    }

    fn may_overflow(&self) -> bool {
        self.crowd + OWN_KEYS > MAX_KEYS
    }

    fn rounding_millis(&self, terms: Terms) -> u64 {
        let quota = self.limiter.quota();
        if quota.is_rolling() && quota.window() > Duration::from_secs(86_400) {
            return 999;
        }
        let (limit, window) = (u128::from(terms.limit_under(quota)), quota.window().as_millis());
        if !quota.is_smooth() || limit == 0 {
            return 0;
        }
        if u128::from(terms.burst_under(quota)) * window < 1 << 32 {
            return 0;
        }
        let windows = u128::from(quota.burst().div_ceil(quota.limit().max(1)).max(1));
        u64::from(limit * window * windows / gcd(limit, window) > 1 << 40)
    }
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
