//! The counts that take over from the server's.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ratewindow::{Builder, ConfigError, Decision, Limiter, Receipt};

use crate::call::Reply;
use crate::counter::Counter;

pub(super) struct Backup {
    /// The server's last count, and `own` on top of it.
    total: Limiter,
    /// What this process admitted by itself. The server never learns of it, so without this every
    /// reply between two outages would hand the same budget out again.
    own: Limiter,
    /// Spares replies the look at `own` until the first outage.
    has_decided: AtomicBool,
}

pub(crate) struct Receipts {
    total: Receipt,
    own: Receipt,
}

impl Backup {
    pub(super) fn new(embedded: Builder) -> Result<Self, ConfigError> {
        let (total, own) = (embedded.clone().build()?, embedded.build()?);
        Ok(Self { total, own, has_decided: AtomicBool::new(false) })
    }

    /// Takes the server's count, to be ready to go on from it.
    pub(super) fn follow(&self, counter: Counter, reply: Reply) {
        let (key, free) = (&counter.digest, counter.terms(0));
        let count_of = |decision: Decision| counter.limit - decision.available();
        let own =
            if self.has_decided.load(Relaxed) { count_of(self.own.peek(key, free)) } else { 0 };
        let count = reply.count_after.saturating_add(own).min(counter.limit);

        let before = self.total.peek(key, free);
        let mut held = count_of(before);
        // A rolling count can be right and yet be of older units, which would expire too soon.
        let frees_early = held > 0 && before.reset_unix_secs() < reply.reset.div_ceil(1_000);
        if (held > count || frees_early) && self.total.reset(key, free) {
            held = 0;
        }
        if held < count {
            let _ = self.total.check_with(key, counter.terms(count - held));
        }
    }

    pub(super) fn check(&self, counter: Counter, cost: u32) -> (Decision, Option<Receipts>) {
        if !self.has_decided.load(Relaxed) {
            self.has_decided.store(true, Relaxed);
        }
        let (key, terms) = (&counter.digest, counter.terms(cost));
        let (decision, total) = self.total.check_refundable(key, terms);
        if !decision.is_allowed() {
            return (decision, None);
        }
        match self.own.check_refundable(key, terms) {
            (passed, own) if passed.is_allowed() => (decision, Some(Receipts { total, own })),
            // `follow` empties the total for a moment when it lowers it.
            (refusal, _) => {
                self.total.refund(total);
                (refusal, None)
            }
        }
    }

    pub(super) fn peek(&self, counter: Counter, cost: u32) -> Decision {
        self.total.peek(&counter.digest, counter.terms(cost))
    }

    pub(super) fn refund(&self, receipts: Receipts) -> bool {
        self.own.refund(receipts.own) && self.total.refund(receipts.total)
    }

    pub(super) fn reset(&self, counter: Counter) {
        for limiter in [&self.own, &self.total] {
            limiter.reset(&counter.digest, counter.terms(0));
        }
    }
}
