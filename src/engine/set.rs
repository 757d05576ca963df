//! A limiter's engines. There is one, unless a token bucket needs several [`Timescale`]s.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::RangeInclusive;

use super::smooth::Timescale;
use super::{Engine, Sizes, Source};
use crate::{Quota, Stats, Terms};

pub(crate) struct Engines {
    /// For the quota's own limit, and for every limit that is not listed in `others`.
    pub(crate) usual: Engine,
    others: Box<[(RangeInclusive<u32>, Engine)]>,
}

impl Engines {
    /// `None` if the memory cannot be had.
    pub(crate) fn new(quota: Quota, max_keys: usize, clock: &Source) -> Option<Self> {
        let sizes = Sizes::new(quota, max_keys)?;
        let (mut usual, mut others) = (None, Vec::new());
        for Timescale { length, limits } in Timescale::all(quota) {
            let engine = Engine::new(quota, length, &sizes, clock.clone())?;
            if limits.contains(&quota.limit()) {
                usual = Some(engine);
            } else {
                others.push((limits, engine));
            }
        }
        Some(Self { usual: usual?, others: others.into() })
    }

    /// A change of limit restarts a bucket, so no key's count is ever in two engines.
    #[inline(always)]
    pub(crate) fn serving(&self, limit: u32) -> &Engine {
        if limit == self.usual.quota.limit() || self.others.is_empty() {
            return &self.usual;
        }
        self.search(limit)
    }

    #[inline(always)]
    pub(crate) fn under(&self, terms: Terms) -> &Engine {
        self.serving(terms.limit_under(self.usual.quota))
    }

    #[cold]
    fn search(&self, limit: u32) -> &Engine {
        let other = self.others.iter().find(|(limits, _)| limits.contains(&limit));
        other.map_or(&self.usual, |(_, engine)| engine)
    }

    pub(crate) fn stats(&self, capacity: usize) -> Stats {
        let others = self.others.iter().map(|(_, engine)| engine.stats(capacity));
        others.fold(self.usual.stats(capacity), |sum, one| Stats {
            keys_in_use: sum.keys_in_use + one.keys_in_use,
            overflowed: sum.overflowed | one.overflowed,
            ..sum
        })
    }
}
