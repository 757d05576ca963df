//! Several named limits that a request has to pass together.

mod name;

use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

pub(crate) use name::Name;

use crate::{InvalidLimit, Quota, Terms};

pub(crate) const MAX_LIMITS: usize = 16;

/// A list of 1 to 16 named limits. A request is allowed only if all of them allow it.
///
/// A plan only describes the limits. To enforce it, create a [`Budget`](crate::Budget).
///
/// ```
/// use ratewindow::Plan;
///
/// let plan: Plan = "10/s, 1000/h rolling, 50000/month".parse()?;
/// assert!(plan.limits().map(|(name, _)| name).eq(["second", "hour", "month"]));
/// # Ok::<(), ratewindow::InvalidLimit>(())
/// ```
///
/// In text, each limit is a [`Quota`] to which these words can be added:
///
/// | Text | Method | The limit |
/// |---|---|---|
/// | `logins: 5/min` | [`named`](Self::named) | has that name, and not one made from its window |
/// | `5/min per address` | [`per_address`](Self::per_address) | counts each client, and not each key |
/// | `900/s per site` | [`per_site`](Self::per_site) | has one count for everybody |
/// | `60 requests/min` | [`counting_requests`](Self::counting_requests) | counts 1 for a request, whatever it costs |
/// | `90000 tokens/min` | | counts the cost, as a limit without that word does |
/// | `60/min revision 2` | [`at_revision`](Self::at_revision) | starts a new count |
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Plan {
    pub(crate) limits: Vec<Limit>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Limit {
    pub(crate) name: Name,
    pub(crate) quota: Quota,
    pub(crate) scope: Scope,
    pub(crate) counts_requests: bool,
    pub(crate) revision: u64,
}

/// Who shares one count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Key,
    Address,
    Site,
}

impl Plan {
    /// Creates a plan with one named limit. Add more limits with [`and`](Self::and).
    ///
    /// ```
    /// use ratewindow::{Plan, Quota};
    ///
    /// let users = Plan::named("user", Quota::per_hour(5))?;
    /// let logins = users.and(Plan::named("client", Quota::per_hour(50))?.per_address())?;
    /// assert_eq!(logins.to_string(), "user: 5/h, client: 50/h per address");
    /// # Ok::<(), ratewindow::InvalidLimit>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails unless the name is 1 to 64 ASCII letters, digits, `-`, `_` or `.`. A valid name is
    /// converted to lower case.
    pub fn named(name: &str, quota: Quota) -> Result<Self, InvalidLimit> {
        Ok(Self::one(Name::new(name)?, quota))
    }

    fn one(name: Name, quota: Quota) -> Self {
        let limit = Limit { name, quota, scope: Scope::Key, counts_requests: false, revision: 0 };
        Self { limits: vec![limit] }
    }

    pub(crate) fn of(limits: Vec<Limit>) -> Result<Self, InvalidLimit> {
        if limits.is_empty() {
            return Err(InvalidLimit::new("", "a plan needs at least one limit, such as 60/min"));
        }
        for (at, limit) in limits.iter().enumerate() {
            let problem = if at == MAX_LIMITS {
                "a plan can have 16 limits, and this is the 17th"
            } else if limits[..at].iter().any(|earlier| earlier.name == limit.name) {
                "two limits have this name: give one another, as in \"burst: 10/s\""
            } else {
                continue;
            };
            return Err(InvalidLimit::new(limit.name.as_str(), problem));
        }
        Ok(Self { limits })
    }

    /// Returns a plan with this plan's limits, followed by those of `other`.
    ///
    /// # Errors
    ///
    /// Fails if two limits have the same name, or if there are more than 16.
    pub fn and(mut self, other: Self) -> Result<Self, InvalidLimit> {
        self.limits.extend(other.limits);
        Self::of(self.limits)
    }

    /// Makes every limit in this plan keep a count for each client address, instead of each key.
    ///
    /// A policy supplies the address for you. When you call a budget directly, pass
    /// [`client.with_key(key)`](crate::policy::Client::with_key) as the key. Otherwise these limits
    /// count by the key.
    pub fn per_address(self) -> Self {
        self.each(|limit| limit.scope = Scope::Address)
    }

    /// Makes every limit in this plan keep a single count, which all keys share.
    pub fn per_site(self) -> Self {
        self.each(|limit| limit.scope = Scope::Site)
    }

    /// Makes every limit in this plan count each request as 1, whatever its estimated or settled
    /// cost.
    pub fn counting_requests(self) -> Self {
        self.each(|limit| limit.counts_requests = true)
    }

    /// Sets the revision of every limit in this plan. A new revision starts a new count, as
    /// [`Terms::with_limit`] describes.
    pub fn at_revision(self, revision: u64) -> Self {
        self.each(|limit| limit.revision = revision)
    }

    fn each(mut self, change: impl Fn(&mut Limit)) -> Self {
        self.limits.iter_mut().for_each(change);
        self
    }

    /// Each limit's name and quota, in order.
    pub fn limits(&self) -> impl ExactSizeIterator<Item = (&str, Quota)> {
        self.limits.iter().map(|limit| (limit.name.as_str(), limit.quota))
    }
}

impl Limit {
    /// What a call on `terms` asks of this limit, which is at `position` in its plan.
    #[inline(always)]
    pub(crate) fn terms(&self, position: usize, terms: Terms) -> Terms {
        let plain = self.plain_terms(terms.cost());
        let is_replaced = terms.has_own_limit() && position == 0 && self.scope == Scope::Key;
        if is_replaced { terms.with_cost(plain.cost()) } else { plain }
    }

    /// The same for a call that brings no limit of its own.
    #[inline(always)]
    pub(crate) fn plain_terms(&self, cost: u32) -> Terms {
        let cost = if self.counts_requests { 1 } else { cost };
        Terms::new().with_cost(cost).with_limit(self.quota.limit(), self.revision)
    }
}

/// A plan of one limit, named `default`.
impl From<Quota> for Plan {
    fn from(quota: Quota) -> Self {
        Self::one(Name::unchecked(Name::DEFAULT), quota)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({self})")
    }
}
