//! A plan's counts in this process: a [`Limiter`] for each limit.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::tables::Tables;
use crate::decision::Summary;
use crate::limiter::several;
use crate::plan::{Limit, Scope};
use crate::store::Key;
use crate::{Claim, ConfigError, Decision, Limiter, Plan, Receipt, Terms};

pub(super) struct Embedded {
    all: Arc<Tables<Arc<Limiter>>>,
    /// Their limiters share a seed, so a key is hashed once for all of them.
    parts: Box<[Part]>,
}

/// One limit of the plan, with all that a check needs of it.
struct Part {
    limiter: Arc<Limiter>,
    limit: Limit,
    salt: u64,
}

impl Part {
    fn new(limiter: Arc<Limiter>, limit: &Limit) -> Self {
        Self { salt: limiter.salt(limit.plain_terms(1)), limiter, limit: limit.clone() }
    }
}

impl Embedded {
    pub(super) fn new(first: Arc<Limiter>, plan: &Plan) -> Result<Self, ConfigError> {
        let all = Arc::new(Tables::new());
        all.find(&plan.limits[0], |_| Ok(Arc::clone(&first)))?;
        Self { all, parts: Box::new([Part::new(first, &plan.limits[0])]) }.with_plan(plan)
    }

    pub(super) fn with_plan(&self, plan: &Plan) -> Result<Self, ConfigError> {
        let limiters =
            self.all.of(plan, |limit| self.parts[0].limiter.sibling(limit.quota).map(Arc::new))?;
        let parts = limiters
            .into_iter()
            .zip(&*plan.limits)
            .map(|(limiter, limit)| Part::new(limiter, limit));
        Ok(Self { all: Arc::clone(&self.all), parts: parts.collect() })
    }

    /// The claim of the limit at each position.
    #[inline(always)]
    fn claims<'a, K: Key + ?Sized>(
        &'a self,
        key: &K,
        terms: Terms,
    ) -> impl Fn(usize) -> Claim<'a> + Copy + use<'a, K> {
        let first = &*self.parts[0].limiter;
        let hash = first.hash(key);
        let address = key.sender().map_or(hash, |client| first.hash(&client));
        // A key's own limit can replace only the first of the plan.
        let own = terms.has_own_limit().then(|| self.parts[0].limit.terms(0, terms));
        let own = own.map(|terms| (terms, first.salt(terms)));
        #[inline(always)]
        move |at| {
            let Part { ref limiter, ref limit, salt } = self.parts[at];
            let owner = match limit.scope {
                Scope::Key => hash,
                Scope::Address => address,
                // The site's table has one key, and any number will do for it.
                Scope::Site => 0,
            };
            let (terms, salt) =
                own.filter(|_| at == 0).unwrap_or((limit.plain_terms(terms.cost()), salt));
            Claim::new(limiter, owner ^ salt, terms)
        }
    }

    #[cfg(feature = "wait")]
    pub(super) fn clock(&self) -> &dyn crate::Clock {
        self.parts[0].limiter.clock()
    }

    /// The limiter, if a call on it is the same as a call on the plan.
    pub(super) fn sole(&self) -> Option<Arc<Limiter>> {
        let [Part { limiter, limit, .. }] = &*self.parts else { return None };
        let is_plain = limit.scope == Scope::Key && !limit.counts_requests && limit.revision == 0;
        (is_plain && limit.quota == limiter.quota()).then(|| Arc::clone(limiter))
    }

    #[inline(never)]
    pub(super) fn check<K: Key + ?Sized, T>(
        &self,
        key: &K,
        terms: Terms,
        wrap: impl Fn(Summary) -> T,
    ) -> T {
        several::check(self.parts.len(), self.claims(key, terms), wrap)
    }

    pub(super) fn reserve<K: Key + ?Sized>(
        &self,
        key: &K,
        terms: Terms,
        wants_receipts: bool,
    ) -> (Vec<Decision>, Vec<Receipt>) {
        several::reserve(self.parts.len(), self.claims(key, terms), wants_receipts)
    }

    pub(super) fn peek<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Vec<Decision> {
        let claims = (0..self.parts.len()).map(self.claims(key, terms));
        claims.map(|claim| claim.peek()).collect()
    }

    pub(super) fn reset<K: Key + ?Sized>(
        &self,
        key: &K,
        terms: Terms,
        wanted: impl Fn(Scope) -> bool,
    ) -> bool {
        let positions = (0..self.parts.len()).filter(|&at| wanted(self.parts[at].limit.scope));
        positions.map(self.claims(key, terms)).filter(|claim| !claim.reset()).count() == 0
    }

    pub(super) fn settle(&self, due: impl Iterator<Item = (usize, Receipt)>, cost: u32) -> bool {
        due.fold(true, |all, (at, receipt)| self.parts[at].limiter.settle(receipt, cost) & all)
    }
}
