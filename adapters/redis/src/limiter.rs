use std::fmt;
use std::sync::Arc;

use ratewindow::store::Key;
use ratewindow::{Budget, Decision, Quota, Receipt, Terms};

use crate::call::{Few, Operation, Part};
use crate::counter::{Counter, Namespace};
use crate::store::RedisStore;
use crate::tables::Table;
use crate::{Builder, Error, server};

/// Counts requests on Redis or Valkey, exactly, for any number of processes.
///
/// Limiters with the same server, namespace and quota share their counts. Clones, and limiters from
/// [`with_quota`](Self::with_quota), share their connections. A policy accepts a `RedisLimiter` in
/// place of an in-process limiter. For several limits on a request, see
/// [`connect`](crate::connect).
///
/// No call fails or hangs. If the server is unavailable, the [`Fallback`](crate::Fallback) decides,
/// and [`Decision::is_local`] is true. A check that is cancelled may still be counted.
#[derive(Clone)]
pub struct RedisLimiter {
    store: RedisStore,
    table: Arc<Table>,
}

impl RedisLimiter {
    /// Connects with the default settings. See [`builder`](Self::builder) for the arguments.
    ///
    /// # Errors
    ///
    /// Fails for the same reasons as [`Builder::connect`].
    pub async fn connect(url: &str, namespace: &str, quota: Quota) -> Result<Self, Error> {
        Self::builder(url, namespace, quota).connect().await
    }

    /// Returns a builder, to set the limiter's time-out, fallback, observer or certificates.
    ///
    /// It takes the `url` and the `namespace` that [`builder`](crate::builder) does.
    pub fn builder(url: &str, namespace: &str, quota: Quota) -> Builder {
        Builder::new(url, namespace, quota)
    }

    pub(crate) fn new(store: RedisStore) -> Self {
        Self { table: store.shared().tables.get(0), store }
    }

    /// Creates another limiter that uses the same connections, settings and observer.
    ///
    /// It shares its counts with any limiter that has this `namespace` and `quota`.
    ///
    /// # Errors
    ///
    /// This repeats the trial check of [`Builder::connect`], and fails for the same reasons.
    pub async fn with_quota(&self, namespace: &str, quota: Quota) -> Result<Self, Error> {
        quota.validate().map_err(Error::Quota)?;
        let namespace = Arc::new(Namespace::new(namespace.to_owned())?);
        let store = RedisStore { namespace, router: Arc::clone(&self.store.router) };
        let table = store.shared().open(&store.namespace, "default", quota);
        let table = table.map_err(Error::Fallback)?;
        server::prove_another(&store.router, Arc::clone(&table)).await?;
        Ok(Self { store, table })
    }

    /// The quota that it was built with.
    pub fn quota(&self) -> Quota {
        self.table.quota
    }

    /// Spends one unit of `key`'s budget, if there is one left.
    pub async fn check<K: Key + ?Sized>(&self, key: &K) -> Decision {
        self.check_with(key, Terms::new()).await
    }

    /// Works like [`check`](Self::check), but `terms` can set the request's cost or give the key
    /// its own limit.
    pub async fn check_with<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Decision {
        self.spend(self.counter(key, terms), terms.cost(), false).await.0
    }

    /// Works like [`check_with`](Self::check_with), and also returns a receipt for
    /// [`refund`](Self::refund) or [`settle`](Self::settle).
    pub async fn check_refundable<K: Key + ?Sized>(
        &self,
        key: &K,
        terms: Terms,
    ) -> (Decision, Receipt) {
        let (decision, receipt) = self.spend(self.counter(key, terms), terms.cost(), true).await;
        (decision, receipt.unwrap_or_else(|| self.store.receipt(None)))
    }

    /// Reports whether a check would be allowed, and how much is left now. It writes nothing to the
    /// server.
    pub async fn peek<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Decision {
        let peek = self.only(self.counter(key, terms), Operation::Peek { cost: terms.cost() });
        self.store.peek_at(peek).await[0]
    }

    /// Refunds the units that the receipt's check spent, and returns whether the refund was
    /// confirmed.
    ///
    /// It returns `false` if nothing was spent, if the units have expired, if the key has been
    /// reset since, if the receipt came from another limiter, or if the server does not answer.
    /// Units that were spent locally during an outage go back to the local count.
    pub async fn refund(&self, receipt: Receipt) -> bool {
        let admission = self.store.redeem(receipt).filter(|admission| admission.part.cost() > 0);
        self.store.settle_all([(admission, 0)]).await
    }

    /// Replaces the cost of the receipt's check with the true `cost`, and returns whether it did.
    ///
    /// If the true cost is lower, the difference is returned as by [`refund`](Self::refund). If it
    /// is higher, the difference is charged now, even if that exceeds the limit. If the server does
    /// not answer, the charge goes to the local count, provided that the
    /// [`Fallback`](crate::Fallback) keeps one.
    ///
    /// It returns `false` if the request was refused, or if the receipt came from another limiter.
    pub async fn settle(&self, receipt: Receipt, cost: u32) -> bool {
        self.store.settle_all([(self.store.redeem(receipt), cost)]).await
    }

    /// Clears the count of `key`. If the key has its own limit, pass the same limit and revision in
    /// `terms`.
    ///
    /// Other processes may go on refusing the key for up to a second. Returns `false` if the server
    /// did not answer, in which case only this process is sure to have reset it.
    pub async fn reset<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> bool {
        self.store.reset_all(self.only(self.counter(key, terms), Operation::Reset)).await
    }

    fn counter<K: Key + ?Sized>(&self, key: &K, terms: Terms) -> Counter {
        Counter::of(key, terms, self.quota())
    }

    fn only(&self, counter: Counter, operation: Operation) -> Few<Part> {
        [Part { table: Arc::clone(&self.table), counter, operation }].into()
    }

    async fn spend(
        &self,
        counter: Counter,
        cost: u32,
        refundable: bool,
    ) -> (Decision, Option<Receipt>) {
        // This spares a flood on an exhausted key every allocation.
        if let Some(refusal) = self.table.local.recall(counter, cost).filter(|it| !it.is_allowed())
        {
            return (refusal, None);
        }
        let check = self.only(counter, Operation::Check { cost, refundable });
        let (decisions, mut receipts) = self.store.check_all(check, refundable).await;
        (decisions[0], receipts.pop())
    }
}

/// A budget of one limit, with the same counts and connections.
impl From<RedisLimiter> for Budget {
    fn from(RedisLimiter { store, table }: RedisLimiter) -> Self {
        Self::in_store(Arc::new(store), table.quota.into()).expect("its table is already open")
    }
}

impl fmt::Debug for RedisLimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisLimiter").field("quota", &self.quota()).finish_non_exhaustive()
    }
}
