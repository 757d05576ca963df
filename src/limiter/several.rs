use core::hash::Hash;
use core::{fmt, ptr};

use super::Limiter;
use crate::fixed::Spent;
use crate::{Decision, Terms};

/// One of several limits on a request, from [`Limiter::claim`].
#[derive(Clone, Copy)]
#[must_use = "a claim does nothing until it is passed to `Limiter::check_all`"]
pub struct Claim<'a> {
    limiter: &'a Limiter,
    hash: u64,
    terms: Terms,
}

impl Claim<'_> {
    #[inline]
    pub(super) fn peek(&self) -> Decision {
        let Self { limiter, hash, terms } = *self;
        limiter
            .look(hash, terms.cost(), terms.limit_under(limiter.quota))
            .peek(limiter.quota, terms)
    }

    #[inline]
    pub(super) fn charge(&self) -> (Decision, Option<Spent>) {
        let Self { limiter, hash, terms } = *self;
        let (tally, spent) = limiter.charge(hash, terms.cost(), terms.limit_under(limiter.quota));
        (tally.check(limiter.quota, terms), spent)
    }
}

impl fmt::Debug for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Claim");
        fields.field("limiter", self.limiter).field("terms", &self.terms).finish_non_exhaustive()
    }
}

impl Limiter {
    /// Names a key of this limiter for [`check_all`](Self::check_all). It spends nothing.
    #[inline]
    pub fn claim<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> Claim<'_> {
        Claim { limiter: self, hash: self.fingerprint(key, terms), terms }
    }

    /// Spends on every claim, or on none.
    ///
    /// A pass reports the limit with the least left, and a refusal the longest wait. Under a race, a
    /// rolling limit may stay spent, and another request may be refused over a unit that is then
    /// returned.
    ///
    /// # Limit each user and the whole site
    ///
    /// ```
    /// use ratewindow::{Limiter, Quota, Terms};
    ///
    /// let users = Limiter::new(Quota::per_second(10));
    /// let site = Limiter::new(Quota::per_hour(1_000));
    /// let one = Terms::new();
    /// let decision = Limiter::check_all([users.claim("ada", one), site.claim(&(), one)]);
    /// assert_eq!((decision.limit(), decision.remaining()), (10, 9));
    /// ```
    pub fn check_all<const N: usize>(claims: [Claim<'_>; N]) -> Decision {
        const { assert!(N > 0, "check_all needs at least one claim") };
        let mut claims = merge_repeats(claims);
        let peeks = claims.iter().flatten().map(Claim::peek);
        let refusals = peeks.filter(|peek| !peek.is_allowed());
        if let Some(refusal) = refusals.max_by_key(|peek| (peek.verdict, peek.wait_millis())) {
            return refusal;
        }

        // Rolling limits go last, as they cannot be given back.
        claims.sort_unstable_by_key(|claim| claim.map(|claim| claim.limiter.quota.is_rolling()));
        let mut passes = [None; N];
        for (at, claim) in claims.iter().flatten().enumerate() {
            let (decision, spent) = claim.charge();
            if !decision.is_allowed() {
                for (claim, pass) in claims.iter().flatten().zip(passes) {
                    claim.limiter.give_back(pass.and_then(|(_, spent)| spent));
                }
                return decision;
            }
            passes[at] = Some((decision, spent));
        }
        let passes = passes.into_iter().flatten().map(|(decision, _)| decision);
        let tightest = passes.min_by_key(|pass| (pass.available, core::cmp::Reverse(pass.reset)));
        tightest.expect("the first claim is never merged away")
    }
}

/// Folds claims on one counter into the first of them, so that their sum is checked as a whole.
fn merge_repeats<const N: usize>(claims: [Claim<'_>; N]) -> [Option<Claim<'_>>; N] {
    let mut merged = [None::<Claim<'_>>; N];
    for (at, claim) in claims.into_iter().enumerate() {
        let same = |first: &&mut Claim<'_>| {
            first.hash == claim.hash && ptr::eq(first.limiter, claim.limiter)
        };
        let first = merged.iter_mut().flatten().find(same);
        match first
            .and_then(|first| Some((first.terms.cost().checked_add(claim.terms.cost())?, first)))
        {
            Some((cost, first)) => first.terms = first.terms.with_cost(cost),
            None => merged[at] = Some(claim),
        }
    }
    merged
}
