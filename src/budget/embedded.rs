//! A plan's counts in this process: a [`Limiter`] for each limit.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::tables::Tables;
use crate::decision::Summary;
use crate::limiter::several::{self, Claim};
use crate::plan::Scope;
use crate::store::Key;
use crate::{ConfigError, Decision, Limiter, Plan, Receipt, Terms};

pub(super) struct Embedded {
    all: Arc<Tables<Arc<Limiter>>>,
    /// One for each limit. They share a seed, so a key is hashed once for all of them.
    limiters: Box<[Arc<Limiter>]>,
}

impl Embedded {
    pub(super) fn new(first: Arc<Limiter>, plan: &Plan) -> Result<Self, ConfigError> {
        let all = Arc::new(Tables::new());
        all.find(&plan.limits[0], |_| Ok(Arc::clone(&first)))?;
        Self { all, limiters: Box::new([first]) }.with_plan(plan)
    }

    pub(super) fn with_plan(&self, plan: &Plan) -> Result<Self, ConfigError> {
        let limiters =
            self.all.of(plan, |limit| self.limiters[0].sibling(limit.quota).map(Arc::new))?;
        Ok(Self { all: Arc::clone(&self.all), limiters })
    }

    /// The claim of the limit at each position.
    #[inline(always)]
    fn claims<'a, K: Key + ?Sized>(
        &'a self,
        plan: &'a Plan,
        key: &K,
        terms: Terms,
    ) -> impl Fn(usize) -> Claim<'a> + Copy + use<'a, K> {
        let (limits, limiters) = (&*plan.limits, &self.limiters[..plan.limits.len()]);
        let hash = limiters[0].hash(key);
        let address = key.sender().map_or(hash, |client| limiters[0].hash(&client));
        #[inline(always)]
        move |at| {
            let (limit, limiter) = (&limits[at], &*limiters[at]);
            let owner = match limit.scope {
                Scope::Key => hash,
                Scope::Address => address,
                // The site's table has one key, and any number will do for it.
                Scope::Site => 0,
            };
            limiter.claim_hashed(owner, limit.terms(at, terms))
        }
    }

    #[cfg(feature = "wait")]
    pub(super) fn clock(&self) -> &dyn crate::Clock {
        self.limiters[0].clock()
    }

    /// The limiter, if a call on it is the same as a call on the plan.
    pub(super) fn sole(&self, plan: &Plan) -> Option<Arc<Limiter>> {
        let ([limit], [limiter]) = (&*plan.limits, &*self.limiters) else { return None };
        let is_plain = limit.scope == Scope::Key && !limit.counts_requests && limit.revision == 0;
        (is_plain && limit.quota == limiter.quota()).then(|| Arc::clone(limiter))
    }

    #[inline(never)]
    pub(super) fn check<K: Key + ?Sized>(&self, plan: &Plan, key: &K, terms: Terms) -> Summary {
        several::check(self.limiters.len(), self.claims(plan, key, terms))
    }

    pub(super) fn reserve<K: Key + ?Sized>(
        &self,
        plan: &Plan,
        key: &K,
        terms: Terms,
        wants_receipts: bool,
    ) -> (Vec<Decision>, Vec<Receipt>) {
        several::reserve(self.limiters.len(), self.claims(plan, key, terms), wants_receipts)
    }

    pub(super) fn peek<K: Key + ?Sized>(
        &self,
        plan: &Plan,
        key: &K,
        terms: Terms,
    ) -> Vec<Decision> {
        let claims = (0..self.limiters.len()).map(self.claims(plan, key, terms));
        claims.map(|claim| claim.peek()).collect()
    }

    pub(super) fn reset<K: Key + ?Sized>(
        &self,
        plan: &Plan,
        key: &K,
        terms: Terms,
        wanted: impl Fn(Scope) -> bool,
    ) -> bool {
        let positions = (0..self.limiters.len()).filter(|&at| wanted(plan.limits[at].scope));
        positions.map(self.claims(plan, key, terms)).filter(|claim| !claim.reset()).count() == 0
    }

    pub(super) fn settle(&self, due: impl Iterator<Item = (usize, Receipt)>, cost: u32) -> bool {
        due.fold(true, |all, (at, receipt)| self.limiters[at].settle(receipt, cost) & all)
    }
}
