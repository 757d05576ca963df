//! The public face of the table and the two windows.

mod batch;
mod builder;
mod refund;
mod several;
mod stats;

use alloc::boxed::Box;
use core::fmt;
use core::hash::Hash;

pub use self::builder::Builder;
pub use self::refund::Receipt;
pub use self::several::Claim;
pub use self::stats::Stats;
use crate::epoch::Epoch;
use crate::fingerprint::Fingerprinter;
use crate::fixed::{Fixed, Spent};
use crate::period::Stale;
use crate::rolling::Rolling;
use crate::table::Table;
use crate::timeline::{Moment, Timeline};
use crate::{Decision, Quota, Tally, Terms};

/// Counts requests for each key, exactly, from any number of threads.
///
/// A check takes no lock, waits for no other thread and does not allocate. Share a limiter by
/// reference, in an `Arc` or in a `static`.
///
/// Keys are told apart by what they write to a [`Hasher`](core::hash::Hasher), and only a
/// fingerprint of that is kept. So `"a"` and `String::from("a")` are one key, and `1u32` and `1u64`
/// may be: to keep kinds of key apart in one limiter, wrap them in an enum.
pub struct Limiter {
    quota: Quota,
    max_keys: usize,
    fingerprinter: Fingerprinter,
    timeline: Timeline,
    window: Window,
}

#[expect(clippy::large_enum_variant, reason = "a box would cost the fixed window a load")]
enum Window {
    Fixed(Fixed),
    Rolling(Box<Rolling>),
}

impl Limiter {
    /// A limiter on the system clock, for 1,048,576 keys at once.
    ///
    /// # Panics
    ///
    /// If the table's memory cannot be reserved. [`Builder::build`] returns that as an error.
    #[cfg(feature = "std")]
    #[must_use]
    pub fn new(quota: Quota) -> Self {
        Self::builder(quota).build().unwrap_or_else(|error| panic!("{error}"))
    }

    /// Starts a limiter with another capacity, clock or seed.
    pub fn builder(quota: Quota) -> Builder {
        Builder::new(quota)
    }

    /// The quota that it was built with.
    #[inline]
    pub fn quota(&self) -> Quota {
        self.quota
    }

    /// Spends one unit of `key`'s budget, if there is one left.
    #[inline]
    pub fn check<K: Hash + ?Sized>(&self, key: &K) -> Decision {
        self.check_with(key, Terms::new())
    }

    /// As [`check`](Self::check), with another cost or the key's own limit.
    #[inline(always)]
    pub fn check_with<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> Decision {
        self.decide(self.fingerprint(key, terms), terms, || self.timeline.glance()).0
    }

    /// Says whether a check would pass, and what is left before it. It spends nothing, and takes no
    /// room in the table.
    #[inline]
    pub fn peek<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> Decision {
        self.claim(key, terms).peek()
    }

    /// Gives `key` its whole budget back, at the limit and revision of `terms`.
    ///
    /// Returns `false`, and does nothing, if the table is full and the key shares its counter.
    pub fn reset<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> bool {
        let hash = self.fingerprint(key, terms);
        self.attempt(|moment| match &self.window {
            Window::Fixed(fixed) => fixed.reset(moment, hash),
            Window::Rolling(rolling) => rolling.reset(moment, hash),
        })
    }

    /// How full the table is. This scans it, so call it for monitoring and not for each request.
    pub fn stats(&self) -> Stats {
        self.attempt(|moment| match &self.window {
            Window::Fixed(fixed) => Ok(fixed.stats(moment, self.max_keys)),
            Window::Rolling(rolling) => rolling.stats(moment, self.max_keys),
        })
    }

    #[inline(always)]
    fn fingerprint<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> u64 {
        self.fingerprinter.of(key, terms, self.quota)
    }

    /// One try, kept short so that it inlines and the next call's cache miss can overlap this one's.
    #[inline(always)]
    fn decide<'a>(
        &'a self,
        hash: u64,
        terms: Terms,
        glance: impl FnOnce() -> Option<Moment<'a>>,
    ) -> (Decision, Option<Spent>) {
        // A copy, which the compiler need not load again after each atomic access.
        let quota = self.quota;
        let (cost, limit) = (terms.cost(), terms.limit_under(quota));
        let decided = |(tally, spent): (Tally, _)| (tally.check(quota, terms), spent);
        match &self.window {
            // There is nothing to spend, so the key needs no slot.
            _ if !(1..=limit).contains(&cost) => {
                return decided((self.look(hash, cost, limit), None));
            }
            Window::Fixed(fixed) => {
                let home = fixed.table.home(hash);
                if let Some(Ok(charged)) =
                    glance().map(|moment| fixed.charge(home, moment, cost, limit))
                {
                    return decided(charged);
                }
            }
            Window::Rolling(rolling) => {
                if let Some(tally) = rolling.charge_once(&self.timeline, hash, cost, limit) {
                    return decided((tally, None));
                }
            }
        }
        decided(self.charge(hash, cost, limit))
    }

    #[inline(never)]
    fn charge(&self, hash: u64, cost: u32, limit: u32) -> (Tally, Option<Spent>) {
        self.attempt(|moment| match &self.window {
            Window::Fixed(fixed) => fixed.charge(fixed.table.home(hash), moment, cost, limit),
            Window::Rolling(rolling) => Ok((rolling.charge(moment, hash, cost, limit)?, None)),
        })
    }

    #[inline(never)]
    fn look(&self, hash: u64, cost: u32, limit: u32) -> Tally {
        self.attempt(
            #[inline(always)]
            |moment| match &self.window {
                Window::Fixed(fixed) => fixed.peek(moment, hash),
                Window::Rolling(rolling) => rolling.peek(moment, hash, cost, limit),
            },
        )
    }

    /// Runs `operation` until nothing changes under it.
    #[inline(always)]
    fn attempt<T>(&self, operation: impl Fn(Moment<'_>) -> Result<T, Stale>) -> T {
        if let Some(moment) = self.timeline.glance() {
            if let Ok(done) = operation(moment) {
                return done;
            }
        }
        self.attempt_precisely(operation)
    }

    #[cold]
    #[inline(never)]
    fn attempt_precisely<T>(&self, operation: impl Fn(Moment<'_>) -> Result<T, Stale>) -> T {
        loop {
            if let Ok(done) = operation(self.settle()) {
                return done;
            }
        }
    }

    #[inline(never)]
    fn settle(&self) -> Moment<'_> {
        self.timeline.settle(|opened| match &self.window {
            Window::Fixed(fixed) => fixed.table.scrub(opened),
            Window::Rolling(rolling) => rolling.scrub(opened),
        })
    }

    #[inline(always)]
    fn table(&self, epoch: Epoch) -> &Table {
        match &self.window {
            Window::Fixed(fixed) => &fixed.table,
            Window::Rolling(rolling) => rolling.table(epoch),
        }
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Limiter");
        fields.field("quota", &self.quota).field("max_keys", &self.max_keys).finish_non_exhaustive()
    }
}
