//! Spending on several limits, or on none.

use alloc::vec::Vec;
use core::hash::Hash;
use core::{fmt, ptr};

use super::Limiter;
use crate::decision::{Summary, Tightness, Verdict};
use crate::engine::{Engine, Prepared, Spent, Unprepared};
use crate::plan::MAX_LIMITS;
use crate::{Decision, Receipt, Tally, Terms};

const FEW_LIMITS: usize = 4;

/// The position of the next claim to spend on, and the tightest of those before it.
type Progress = (usize, Summary);
const START: Progress = (0, Summary::NO_LIMIT);

/// A limiter, a key and terms to be checked by [`Limiter::check_all`]. Create one with
/// [`Limiter::claim`].
#[derive(Clone, Copy)]
#[must_use = "a claim does nothing until it is passed to `Limiter::check_all`"]
pub struct Claim<'a> {
    limiter: &'a Limiter,
    hash: u64,
    terms: Terms,
}

impl<'a> Claim<'a> {
    /// `hash` is the key's fingerprint under these terms.
    #[inline(always)]
    pub(crate) fn new(limiter: &'a Limiter, hash: u64, terms: Terms) -> Self {
        Self { limiter, hash, terms }
    }

    #[inline(always)]
    fn engine(&self) -> &'a Engine {
        self.limiter.engines.under(self.terms)
    }

    #[inline]
    fn has_counter_of(&self, other: &Claim<'_>) -> bool {
        self.hash == other.hash && ptr::eq(self.limiter, other.limiter)
    }

    #[inline(always)]
    pub(crate) fn peek(&self) -> Decision {
        let Self { limiter, hash, terms } = *self;
        self.engine()
            .peek(hash, terms.cost(), terms.limit_under(limiter.quota))
            .peek(limiter.quota, terms)
    }

    pub(crate) fn reset(&self) -> bool {
        self.engine().reset(self.hash)
    }
}

impl fmt::Debug for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Claim");
        fields.field("limiter", self.limiter).field("terms", &self.terms).finish_non_exhaustive()
    }
}

impl Limiter {
    /// Prepares a check of `key` on this limiter, to pass to [`check_all`](Self::check_all). This
    /// call spends nothing.
    #[inline]
    pub fn claim<K: Hash + ?Sized>(&self, key: &K, terms: Terms) -> Claim<'_> {
        Claim::new(self, self.fingerprint(key, terms), terms)
    }

    /// Checks a request against several limiters. If all of them allow it, all are charged, and
    /// otherwise none is.
    ///
    /// If the request is allowed, the decision is that of the limit with the least remaining. If it
    /// is refused, it is that of the limit with the longest wait. A refused request can hold units
    /// briefly before it returns them, which may cause a concurrent request to be refused too.
    ///
    /// Use a [`Budget`](crate::Budget) instead if the limits are known only at run time, or if a
    /// policy or a shared store enforces them.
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
        spend_all(
            |at| claims[at],
            None,
            &mut [Spent::NOTHING; N],
            START,
            |_, _| {},
            |summary| summary.decision,
        )
    }
}

/// Spends on the first `count` claims of a plan, or on none, without allocating.
///
/// `wrap` gives the result its final type where it is made. Copying it there would stall the caller.
#[inline(always)]
pub(crate) fn check<'a, T>(
    count: usize,
    claim: impl Fn(usize) -> Claim<'a> + Copy,
    wrap: impl Fn(Summary) -> T,
) -> T {
    // The limiters of a plan have one clock.
    let reading = claim(0).limiter.engines.usual.reading();
    let mut prepared = [None; FEW_LIMITS];
    let Some(prepared) = prepared.get_mut(..count) else {
        return check_in_turn(count, claim, reading, &[], wrap);
    };
    let (mut tightest, mut least) = (0, Tightness::NONE);
    for (position, prepared) in prepared.iter_mut().enumerate() {
        let Claim { limiter, hash, terms } = claim(position);
        let charge = match limiter.engines.usual.prepare(hash, terms, reading) {
            Ok(charge) => *prepared.insert(charge),
            Err(Unprepared::Unusual) => return check_in_turn(count, claim, reading, &[], wrap),
            Err(Unprepared::Refused(tally)) => {
                return refuse_prepared(count, claim, (position, tally), reading, wrap);
            }
        };
        let after = charge.tally(0, reading);
        let own =
            Tightness::new(terms.limit_under(limiter.quota) - after.counted as u32, after.reset);
        (tightest, least) = if own < least { (position, own) } else { (tightest, least) };
    }
    let is_lost =
        |charge: &Option<Prepared<'_>>| charge.is_none_or(|charge| charge.commit().is_err());
    match (prepared.iter().position(is_lost), prepared[tightest]) {
        (None, Some(charge)) => {
            let Claim { limiter, terms, .. } = claim(tightest);
            wrap(Summary {
                position: tightest,
                decision: charge.tally(terms.cost(), reading).check(limiter.quota, terms),
            })
        }
        (lost, _) => check_in_turn(count, claim, reading, &prepared[..lost.unwrap_or(count)], wrap),
    }
}

/// Charges one limit after another, after the first ones whose charges are `committed` already.
#[inline(never)]
fn check_in_turn<'a, T>(
    count: usize,
    claim: impl Fn(usize) -> Claim<'a> + Copy,
    reading: u64,
    committed: &[Option<Prepared<'_>>],
    wrap: impl Fn(Summary) -> T,
) -> T {
    // Most plans are short, and should not pay for clearing the room that the longest needs.
    let (mut short, mut long);
    let spent = if count <= FEW_LIMITS {
        short = [Spent::NOTHING; FEW_LIMITS];
        &mut short[..count]
    } else {
        long = [Spent::NOTHING; MAX_LIMITS];
        &mut long[..count]
    };
    // Each charge waits for the one before, so their cache misses would not overlap by themselves.
    (0..count).map(claim).for_each(|claim| claim.engine().prefetch(claim.hash));
    let mut earlier = Summary::NO_LIMIT;
    for (position, &charge) in committed.iter().flatten().enumerate() {
        let Claim { limiter, hash, terms } = claim(position);
        let decision;
        (decision, spent[position]) = limiter.engines.usual.committed(charge, hash, terms, reading);
        earlier = earlier.and(Summary { position, decision });
    }
    spend_all(claim, Some(reading), spent, (committed.len(), earlier), |_, _| {}, wrap)
}

/// Finds the longest wait, when a limit has refused and nothing is spent.
#[inline(never)]
fn refuse_prepared<'a, T>(
    count: usize,
    claim: impl Fn(usize) -> Claim<'a> + Copy,
    (first, tally): (usize, Tally),
    reading: u64,
    wrap: impl Fn(Summary) -> T,
) -> T {
    let Claim { limiter, terms, .. } = claim(first);
    let mut longest = Summary { position: first, decision: tally.check(limiter.quota, terms) };
    for position in first + 1..count {
        let claim @ Claim { limiter, hash, terms } = claim(position);
        let decision = match limiter.engines.usual.prepare(hash, terms, reading) {
            Ok(_) => continue,
            Err(Unprepared::Refused(tally)) => tally.check(limiter.quota, terms),
            Err(Unprepared::Unusual) => claim.peek(),
        };
        longest = longest.and(Summary { position, decision });
    }
    wrap(longest)
}

/// As [`check`], with each claim's decision and, if they are wanted and it passed, its receipt.
pub(crate) fn reserve<'a>(
    count: usize,
    claim: impl Fn(usize) -> Claim<'a> + Copy,
    wants_receipts: bool,
) -> (Vec<Decision>, Vec<Receipt>) {
    let (mut spent, mut decisions) = ([Spent::NOTHING; MAX_LIMITS], Vec::with_capacity(count));
    let tell = |at, decision| {
        decisions.truncate(at);
        decisions.push(decision);
    };
    let has_passed = spend_all(claim, None, &mut spent[..count], START, tell, |summary| {
        summary.decision.is_allowed()
    });
    let issued = if wants_receipts && has_passed { count } else { 0 };
    (decisions, (0..issued).map(|at| claim(at).limiter.receipt(Some(spent[at]))).collect())
}

/// Spends on one claim for each place in `spent`, or on none. `tell` hears each decision in order,
/// and after a refusal hears them all anew.
#[inline(always)]
fn spend_all<'a, T>(
    claim: impl Fn(usize) -> Claim<'a> + Copy,
    reading: Option<u64>,
    spent: &mut [Spent],
    (next, mut tightest): Progress,
    mut tell: impl FnMut(usize, Decision),
    wrap: impl Fn(Summary) -> T,
) -> T {
    for position in next..spent.len() {
        let Claim { limiter, hash, terms } = claim(position);
        let decision =
            limiter.engines.under(terms).charge_into(&mut spent[position], hash, terms, reading);
        if !decision.is_allowed() {
            return wrap(refuse(claim, spent, Summary { position, decision }, tell));
        }
        tell(position, decision);
        tightest = tightest.and(Summary { position, decision });
    }
    wrap(tightest)
}

/// Gives back what was `spent` before `refusal`, and finds the longest wait.
#[inline(never)]
fn refuse<'a>(
    claim: impl Fn(usize) -> Claim<'a> + Copy,
    spent: &[Spent],
    refusal: Summary,
    mut tell: impl FnMut(usize, Decision),
) -> Summary {
    for (at, &spent) in spent[..refusal.position].iter().enumerate().rev() {
        claim(at).engine().refund(spent, spent.cost());
    }
    Summary::of((0..spent.len()).map(|at| {
        let peek = peek_after(claim(at), (0..at).map(claim));
        // Room may have come since, but the request has been refused.
        let decision =
            if at == refusal.position && peek.is_allowed() { refusal.decision } else { peek };
        tell(at, decision);
        decision
    }))
}

/// An earlier claim on the same counter takes its units first.
fn peek_after<'a>(claim: Claim<'a>, earlier: impl Iterator<Item = Claim<'a>>) -> Decision {
    let mut same = earlier.filter(|other| other.has_counter_of(&claim));
    let cost = same.try_fold(claim.terms.cost(), |sum, one| sum.checked_add(one.terms.cost()));
    let peek = Claim { terms: claim.terms.with_cost(cost.unwrap_or(u32::MAX)), ..claim }.peek();
    if cost.is_some() { peek } else { Decision { verdict: Verdict::NeverFits, ..peek } }
}
