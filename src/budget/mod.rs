//! A plan together with its counts.

mod embedded;
#[cfg(feature = "serde")]
mod serde;
mod shared;
mod tables;
#[cfg(feature = "std")]
mod tiers;
mod usage;
#[cfg(feature = "wait")]
mod wait;

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use self::embedded::Embedded;
use self::shared::Shared;
#[cfg(feature = "std")]
pub use self::tiers::Tiers;
pub use self::usage::Usage;
use crate::decision::Summary;
use crate::plan::{Limit, Name, Scope};
use crate::store::{Answer, Key, Store};
use crate::{Builder, ConfigError, Decision, Limiter, Plan, Receipt, Terms};

/// A [`Plan`] and its counts, which are in this process or in a shared [`Store`].
///
/// The type is the same for both, so an application can choose when it starts. Every policy takes
/// one. Clones share their counts, and a [`Limiter`] converts into a budget of one limit.
///
/// ```
/// use ratewindow::{Budget, Terms};
///
/// # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
/// let free = Budget::new("10/s, 1000/month".parse()?)?;
/// let pro = free.with_plan("100/s, 50000/month".parse()?)?;
///
/// assert!(free.check("acme", Terms::new()).await.is_allowed());
/// for (name, decision) in pro.peek("acme", Terms::new()).await.limits() {
///     println!("{name}: {} of {} left", decision.available(), decision.limit());
/// }
/// # Ok(()) }
/// ```
///
/// A call's cost goes to every limit but those that count requests. A key's own limit, from
/// [`Terms::with_limit`], replaces the plan's first, unless that is per address or per site.
#[derive(Clone)]
pub struct Budget(Arc<Inner>);

struct Inner {
    plan: Plan,
    counts: Counts,
    /// The short way to the usual plan, which is one embedded limit for each key.
    sole: Option<Arc<Limiter>>,
    counts_addresses: bool,
    #[cfg(feature = "wait")]
    lines: wait::Lines,
}

enum Counts {
    Embedded(Embedded),
    Shared(Shared),
}

impl Budget {
    /// Counts `plan` in this process, on the system clock, for 1,048,576 keys at once.
    ///
    /// A restart of the process forgets the counts, a month's too.
    ///
    /// # Errors
    ///
    /// If a quota is not [valid](crate::Quota::validate), or its table cannot be reserved.
    #[cfg(feature = "std")]
    pub fn new(plan: Plan) -> Result<Self, ConfigError> {
        Self::builder(plan).build()
    }

    /// Starts an embedded budget with another capacity, clock or seed for each of its limits.
    pub fn builder(plan: Plan) -> Builder<Plan> {
        Builder::new(plan)
    }

    /// Counts `plan` in a store of your own. `ratewindow-redis` does this for you.
    ///
    /// # Errors
    ///
    /// If a quota is not [valid](crate::Quota::validate), or the store cannot count it.
    pub fn in_store(store: Arc<dyn Store>, plan: Plan) -> Result<Self, ConfigError> {
        Ok(Self::of(Counts::Shared(Shared::new(store, &plan)?), plan))
    }

    /// `first` counts the plan's first limit, and lends its settings to the others.
    pub(crate) fn embedded(first: Arc<Limiter>, plan: Plan) -> Result<Self, ConfigError> {
        Ok(Self::of(Counts::Embedded(Embedded::new(first, &plan)?), plan))
    }

    fn of(counts: Counts, plan: Plan) -> Self {
        let counts_addresses = plan.limits.iter().any(|limit| limit.scope == Scope::Address);
        let sole = match &counts {
            Counts::Embedded(embedded) => embedded.sole(),
            Counts::Shared(_) => None,
        };
        Self(Arc::new(Inner {
            plan,
            counts,
            sole,
            counts_addresses,
            #[cfg(feature = "wait")]
            lines: wait::Lines::default(),
        }))
    }

    /// Counts another plan in the same place: another tier, or a plan that replaces this one.
    ///
    /// A limit with the same name and quota has the same counts in both. One that differs only in
    /// its size starts from zero, unless it [keeps its count](crate::Quota::keep_count) as a month
    /// does. Each new name or window takes a table, which lasts until all these budgets are dropped.
    ///
    /// # Errors
    ///
    /// If a quota is not [valid](crate::Quota::validate), or its table cannot be reserved.
    pub fn with_plan(&self, plan: Plan) -> Result<Self, ConfigError> {
        let counts = match &self.0.counts {
            Counts::Embedded(embedded) => Counts::Embedded(embedded.with_plan(&plan)?),
            Counts::Shared(shared) => Counts::Shared(shared.with_plan(&plan)?),
        };
        Ok(Self::of(counts, plan))
    }

    /// The plan that it counts.
    #[inline]
    pub fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// Spends on every limit, or on none.
    ///
    /// A pass reports the limit with least left, and a refusal the longest wait. Under a race,
    /// another request may be refused over a unit that is then returned.
    #[inline]
    #[must_use = "a refused request goes through unless you look at the decision"]
    pub fn check<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Answer<Decision> {
        if let Some(limiter) = self.sole() {
            return Answer::Ready(limiter.check_with(key, terms));
        }
        match &self.0.counts {
            Counts::Embedded(embedded) => {
                embedded.check(key, terms, |summary| Answer::Ready(summary.decision))
            }
            Counts::Shared(_) => {
                self.spend(key, terms, false).map(|(each, _)| Summary::of(each).decision)
            }
        }
    }

    /// As [`check`](Self::check), but gives every limit's decision, and a cost can be settled later.
    #[must_use = "a refused request goes through unless you look at the decision"]
    pub fn reserve<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Answer<Usage> {
        self.usage(key, terms, true)
    }

    pub(crate) fn usage<K: Key + ?Sized>(
        &self,
        key: &K,
        terms: Terms,
        can_settle: bool,
    ) -> Answer<Usage> {
        let (budget, client) = (self.clone(), key.sender());
        let spent = self.spend(key, terms, can_settle);
        spent.map(move |(decisions, receipts)| Usage::new(budget, client, decisions, receipts))
    }

    #[inline(never)]
    fn spend<K: Key + ?Sized>(
        &self,
        key: &K,
        terms: Terms,
        wants_receipts: bool,
    ) -> Answer<(Vec<Decision>, Vec<Receipt>)> {
        match &self.0.counts {
            Counts::Embedded(embedded) => {
                Answer::Ready(embedded.reserve(key, terms, wants_receipts))
            }
            Counts::Shared(shared) => shared.ask(
                self.plan(),
                (key, terms),
                |_| true,
                |store, claims| store.check(claims, wants_receipts),
            ),
        }
    }

    /// Reports every limit as it stands, and whether a check would pass. It spends nothing.
    #[must_use]
    pub fn peek<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Answer<Usage> {
        let (budget, client, plan) = (self.clone(), key.sender(), self.plan());
        let decisions = match &self.0.counts {
            Counts::Embedded(embedded) => Answer::Ready(embedded.peek(key, terms)),
            Counts::Shared(shared) => shared.ask(plan, (key, terms), |_| true, Store::peek),
        };
        decisions.map(move |decisions| Usage::new(budget, client, decisions, Vec::new()))
    }

    /// Gives `key` its whole budget back, on every limit that is not the whole site's.
    ///
    /// A limit per address is reset if the key [names a client](crate::policy::Client::with_key).
    /// `terms` matter only if they bring the key's own limit. It takes effect even if the answer
    /// is dropped, and that is `false` if a table was full or a server did not reply.
    pub fn reset<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Answer<bool> {
        let is_own = |scope| scope != Scope::Site;
        match &self.0.counts {
            Counts::Embedded(embedded) => Answer::Ready(embedded.reset(key, terms, is_own)),
            Counts::Shared(shared) => shared.ask(self.plan(), (key, terms), is_own, Store::reset),
        }
    }

    #[inline(always)]
    pub(crate) fn sole(&self) -> Option<&Limiter> {
        self.0.sole.as_deref()
    }

    /// A check that does not allocate, or `None` if the counts are in a store.
    #[inline(always)]
    pub(crate) fn check_embedded<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Option<Summary> {
        match &self.0.counts {
            Counts::Embedded(embedded) => embedded.check(key, terms, Some),
            Counts::Shared(_) => None,
        }
    }

    fn settle(
        &self,
        receipts: Vec<Receipt>,
        cost: u32,
        wanted: impl Fn(&Limit) -> bool,
    ) -> Answer<bool> {
        let limits = &self.plan().limits;
        let due = receipts.into_iter().enumerate().filter(|&(at, _)| wanted(&limits[at]));
        match &self.0.counts {
            Counts::Embedded(embedded) => Answer::Ready(embedded.settle(due, cost)),
            Counts::Shared(shared) => {
                shared.store.settle(due.map(|(_, receipt)| (receipt, cost)).collect())
            }
        }
    }

    #[inline]
    pub(crate) fn counts_addresses(&self) -> bool {
        self.0.counts_addresses
    }

    #[inline]
    pub(crate) fn name(&self, position: usize) -> &Name {
        &self.plan().limits[position].name
    }
}

impl From<Limiter> for Budget {
    fn from(limiter: Limiter) -> Self {
        Arc::new(limiter).into()
    }
}

/// The limiter that you keep sees the same counts, under the same keys.
impl From<Arc<Limiter>> for Budget {
    fn from(limiter: Arc<Limiter>) -> Self {
        let plan = limiter.quota().into();
        Self::embedded(limiter, plan).expect("the plan's one table is already built")
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Budget({})", self.plan())
    }
}
