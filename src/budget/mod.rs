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

/// Enforces a [`Plan`], and keeps its counts in this process or in a shared [`Store`].
///
/// The type is the same in both cases, so an application can choose between them at start-up. Every
/// policy accepts a budget. Clones share their counts, and a [`Limiter`] converts into a budget
/// with one limit.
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
/// Each limit is charged the request's cost, except that a limit on `requests` is charged 1. If you
/// give a key its own limit with [`Terms::with_limit`], that replaces the size of the plan's first
/// limit, unless the first limit is per address or per site.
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
    /// Creates a budget that counts `plan` in this process. It uses the system clock, and has room
    /// for 1,048,576 keys at once.
    ///
    /// All counts are lost when the process restarts, including monthly ones.
    ///
    /// # Errors
    ///
    /// If a quota is not [valid](crate::Quota::validate), or its table cannot be reserved.
    #[cfg(feature = "std")]
    pub fn new(plan: Plan) -> Result<Self, ConfigError> {
        Self::builder(plan).build()
    }

    /// Returns a builder for an in-process budget, to set the capacity, clock or seed that each of
    /// its limits uses.
    pub fn builder(plan: Plan) -> Builder<Plan> {
        Builder::new(plan)
    }

    /// Creates a budget that counts `plan` in your own [`Store`]. For Redis, use
    /// `ratewindow-redis`, which calls this for you.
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

    /// Creates a budget for another plan that uses the same storage as this one. Use it for another
    /// tier, or for a plan that replaces this one.
    ///
    /// If a limit has the same name and quota in both plans, the two budgets share its counts. If
    /// only its size differs, it starts from zero, unless it
    /// [keeps its count](crate::Quota::keep_count), as a monthly quota does by default. Each new
    /// name or window allocates a table of counts, which is freed only when all of the related
    /// budgets have been dropped.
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

    /// Returns the plan that this budget enforces.
    #[inline]
    pub fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// Checks a request against every limit. If all of them allow it, all are charged, and
    /// otherwise none is.
    ///
    /// If the request is allowed, the decision is that of the limit with the least remaining. If it
    /// is refused, it is that of the limit with the longest wait. A refused request can hold units
    /// briefly before it returns them, which may cause a concurrent request to be refused too.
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

    /// Works like [`check`](Self::check), but returns a [`Usage`], which has every limit's decision
    /// and lets you [correct the cost](Usage::settle) later.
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

    /// Reports the current state of every limit, and whether a check would be allowed, without
    /// spending anything.
    #[must_use]
    pub fn peek<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Answer<Usage> {
        let (budget, client, plan) = (self.clone(), key.sender(), self.plan());
        let decisions = match &self.0.counts {
            Counts::Embedded(embedded) => Answer::Ready(embedded.peek(key, terms)),
            Counts::Shared(shared) => shared.ask(plan, (key, terms), |_| true, Store::peek),
        };
        decisions.map(move |decisions| Usage::new(budget, client, decisions, Vec::new()))
    }

    /// Clears the counts of `key` on every limit, except the limits that are per site.
    ///
    /// To reset a client's count on a limit per address, pass a key that
    /// [includes the client](crate::policy::Client::with_key). `terms` is used only if it gives the
    /// key its own limit.
    ///
    /// The reset takes effect even if you drop the answer without awaiting it. The answer is
    /// `false` if a table was full or a server did not reply.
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

/// Makes a budget with one limit. Other clones of the `Arc` see the same counts, under the same
/// keys.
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
