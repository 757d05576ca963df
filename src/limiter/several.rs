use core::cmp::Reverse;
use core::hash::Hash;
use core::{fmt, ptr};

use super::Limiter;
use crate::decision::Verdict;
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
    fn has_counter_of(&self, other: &Claim<'_>) -> bool {
        self.hash == other.hash && ptr::eq(self.limiter, other.limiter)
    }

    #[inline]
    pub(super) fn peek(&self) -> Decision {
        let Self { limiter, hash, terms } = *self;
        limiter
            .look(hash, terms.cost(), terms.limit_under(limiter.quota))
            .peek(limiter.quota, terms)
    }

    #[inline(always)]
    pub(super) fn charge(&self) -> (Decision, Option<Spent>) {
        self.limiter.decide(self.hash, self.terms, || self.limiter.timeline.glance())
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
    /// A pass reports the limit with the least left, and a refusal the longest wait. Under a race,
    /// or if two of the keys share an overflow counter, a rolling limit may stay spent. Another
    /// request may be refused over a unit that is then returned.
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
        // An earlier claim on the same counter takes its units first.
        let mut longest_wait: Option<Decision> = None;
        for (at, claim) in claims.iter().enumerate() {
            let earlier = claims[..at].iter().filter(|other| other.has_counter_of(claim));
            let cost =
                earlier.chain([claim]).try_fold(0u32, |sum, one| sum.checked_add(one.terms.cost()));
            let mut peek =
                Claim { terms: claim.terms.with_cost(cost.unwrap_or(u32::MAX)), ..*claim }.peek();
            if cost.is_none() {
                peek.verdict = Verdict::NeverFits;
            }
            let wait = |refusal: &Decision| (refusal.verdict, refusal.wait_millis());
            if !peek.is_allowed()
                && longest_wait.as_ref().is_none_or(|other| wait(other) < wait(&peek))
            {
                longest_wait = Some(peek);
            }
        }
        longest_wait.unwrap_or_else(|| spend_all(&claims))
    }
}

fn spend_all<const N: usize>(claims: &[Claim<'_>; N]) -> Decision {
    let mut spent = [None; N];
    let mut tightest: Option<Decision> = None;
    // Rolling limits go last, as they cannot be given back.
    for rolling in [false, true] {
        for (at, claim) in claims.iter().enumerate() {
            if claim.limiter.quota.is_rolling() != rolling {
                continue;
            }
            let decision;
            (decision, spent[at]) = claim.charge();
            if !decision.is_allowed() {
                claims
                    .iter()
                    .zip(spent)
                    .for_each(|(claim, spent)| _ = claim.limiter.give_back(spent));
                return decision;
            }
            let room = |pass: &Decision| (pass.available, Reverse(pass.reset));
            if tightest.as_ref().is_none_or(|other| room(&decision) < room(other)) {
                tightest = Some(decision);
            }
        }
    }
    tightest.expect("there is at least one claim")
}
