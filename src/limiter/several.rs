//! Spending on several limits, or on none.

use alloc::vec::Vec;

use super::Limiter;
use crate::decision::Summary;
use crate::engine::Spent;
use crate::plan::MAX_LIMITS;
use crate::{Decision, Receipt, Terms};

/// What a request asks of one limit.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    limiter: &'a Limiter,
    hash: u64,
    terms: Terms,
}

impl Claim<'_> {
    #[inline(always)]
    pub(crate) fn peek(&self) -> Decision {
        let Self { limiter, hash, terms } = *self;
        limiter
            .engine
            .peek(hash, terms.cost(), terms.limit_under(limiter.quota))
            .peek(limiter.quota, terms)
    }

    pub(crate) fn reset(&self) -> bool {
        self.limiter.engine.reset(self.hash)
    }
}

impl Limiter {
    #[inline(always)]
    pub(crate) fn claim_hashed(&self, hash: u64, terms: Terms) -> Claim<'_> {
        Claim { limiter: self, hash: self.fingerprinter.under(hash, terms, self.quota), terms }
    }
}

/// Spends on the first `count` claims of a plan, or on none, without allocating.
#[inline(always)]
pub(crate) fn check<'a>(count: usize, claim: impl Fn(usize) -> Claim<'a> + Copy) -> Summary {
    // Most plans are short, and should not pay for clearing the room that the longest needs.
    let (mut short, mut long);
    let spent = if count <= 4 {
        short = [Spent::NOTHING; 4];
        &mut short[..count]
    } else {
        long = [Spent::NOTHING; MAX_LIMITS];
        &mut long[..count]
    };
    // Each charge waits for the one before, so their cache misses would not overlap by themselves.
    (0..count).map(claim).for_each(|claim| claim.limiter.engine.prefetch(claim.hash));
    // The limiters of a plan have one clock.
    spend_all(claim, Some(claim(0).limiter.engine.reading()), spent, |_, _| {})
}

/// As [`check`], with each claim's decision and, if they are wanted and it passed, its receipt.
pub(crate) fn reserve<'a>(
    count: usize,
    claim: impl Fn(usize) -> Claim<'a> + Copy,
    wants_receipts: bool,
) -> (Vec<Decision>, Vec<Receipt>) {
    let (mut spent, mut decisions) = ([Spent::NOTHING; MAX_LIMITS], Vec::with_capacity(count));
    let summary = spend_all(claim, None, &mut spent[..count], |at, decision| {
        decisions.truncate(at);
        decisions.push(decision);
    });
    let issued = if wants_receipts && summary.decision.is_allowed() { count } else { 0 };
    (decisions, (0..issued).map(|at| claim(at).limiter.receipt(Some(spent[at]))).collect())
}

/// Spends on one claim for each place in `spent`, or on none. `tell` hears each decision in order,
/// and after a refusal hears them all anew.
#[inline(always)]
fn spend_all<'a>(
    claim: impl Fn(usize) -> Claim<'a> + Copy,
    reading: Option<u64>,
    spent: &mut [Spent],
    mut tell: impl FnMut(usize, Decision),
) -> Summary {
    let mut tightest = Summary::NO_LIMIT;
    for position in 0..spent.len() {
        let Claim { limiter, hash, terms } = claim(position);
        let decision = limiter.engine.charge_into(&mut spent[position], hash, terms, reading);
        if !decision.is_allowed() {
            return refuse(claim, spent, Summary { position, decision }, tell);
        }
        tell(position, decision);
        tightest = tightest.and(Summary { position, decision });
    }
    tightest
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
        claim(at).limiter.engine.refund(spent, spent.cost());
    }
    Summary::of((0..spent.len()).map(|at| {
        let peek = claim(at).peek();
        // Room may have come since, but the request has been refused.
        let decision =
            if at == refusal.position && peek.is_allowed() { refusal.decision } else { peek };
        tell(at, decision);
        decision
    }))
}
