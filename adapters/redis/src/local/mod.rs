//! What this process knows of the server's counts, and how it decides without the server.

mod backup;
mod clock;
mod count;
mod recent;
mod share;
mod unreported;
mod unspent;

use ratewindow::{Clock, ConfigError, Decision, Quota, Tally};

use self::backup::Backup;
pub(crate) use self::backup::Receipts;
pub(crate) use self::clock::{ServerClock, Trip};
use self::unspent::Unspent;
use crate::call::{Operation, Reply};
use crate::counter::Counter;
use crate::script::Kind;

/// How a process decides while the server is down or slow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// An in-process limiter continues from the last Remaining that this process saw for each key.
    /// The process spends only its share of that, which is the fraction of the key's recent
    /// requests that it handled.
    #[default]
    LimitLocally,
    /// Every request passes, unless its cost can never fit.
    AdmitAll,
    /// Every request that costs anything is refused, with a Retry-After of one second.
    RefuseAll,
}

enum StandIn {
    Backup(Box<Backup>),
    AdmitAll,
    RefuseAll,
}

pub(crate) struct Local {
    quota: Quota,
    clock: ServerClock,
    unspent_replies: Unspent,
    stand_in: StandIn,
}

impl Local {
    pub(crate) fn new(
        embedded: ratewindow::Builder,
        quota: Quota,
        fallback: Fallback,
        clock: ServerClock,
    ) -> Result<Self, ConfigError> {
        let stand_in = match fallback {
            Fallback::LimitLocally => {
                let backup = Backup::new(embedded, clock.clone())?;
                StandIn::Backup(Box::new(backup))
            }
            Fallback::AdmitAll => StandIn::AdmitAll,
            Fallback::RefuseAll => StandIn::RefuseAll,
        };
        Ok(Self { quota, clock, unspent_replies: Unspent::new(), stand_in })
    }

    fn is_aligned(&self) -> bool {
        Kind::of(self.quota).is_aligned()
    }

    /// Whether every refusal of `cost` by an empty counter has the same reset.
    fn shares_refusals(&self, counter: Counter, cost: u32) -> bool {
        if self.is_aligned() { cost > 0 } else { cost == 1 && counter.limit > 0 }
    }

    /// The decision that the server would repeat, on a counter from which nothing has been spent.
    ///
    /// One that allows is no admission. It only reports the other limits of a refused plan.
    pub(crate) fn recall(&self, counter: Counter, cost: u32) -> Option<Decision> {
        let reply = self.unspent_replies.recall(counter, &self.clock)?;
        let decision = self.unspent(counter, cost, reply);
        let is_empty = reply.count_before >= counter.burst.into();
        (decision.is_allowed() || is_empty && self.shares_refusals(counter, cost))
            .then_some(decision)
    }

    /// The decision in a reply, given that nothing stays spent.
    pub(crate) fn unspent(&self, counter: Counter, cost: u32, mut reply: Reply) -> Decision {
        // With nothing counted, the reset is a window away, whenever the reply was given.
        if reply.count_before == 0 && !self.is_aligned() {
            reply.reset = reply.reset.max(reply.now + self.quota.window().as_millis() as u64);
        }
        reply.tally().peek(self.quota, counter.terms(cost))
    }

    /// Takes note of the latest reply about a counter.
    pub(crate) fn learn(&self, counter: Counter, operation: Operation, reply: Reply, trip: Trip) {
        let is_empty = reply.count_before >= counter.burst.into();
        match operation {
            Operation::Reset => self.reset(counter),
            Operation::Check { cost, .. } if is_empty && self.shares_refusals(counter, cost) => {
                self.unspent_replies.remember(counter, reply, trip);
            }
            Operation::Check { .. } | Operation::Peek { .. } if is_empty => {}
            Operation::Check { cost, .. } | Operation::Peek { cost }
                if !reply.took_effect && self.unspent(counter, cost, reply).is_allowed() =>
            {
                self.unspent_replies.remember(counter, reply, trip);
            }
            _ => self.unspent_replies.forget(counter),
        }
        if let StandIn::Backup(backup) = &self.stand_in
            && (!self.is_aligned() || self.clock.unix_millis() < reply.reset)
        {
            backup.follow(counter, reply);
        }
    }

    /// Decides a check without the server.
    pub(crate) fn check(&self, counter: Counter, cost: u32) -> (Decision, Option<Receipts>) {
        let (decision, receipts) = match &self.stand_in {
            StandIn::Backup(backup) => backup.check(counter, cost),
            _ => (self.blanket_tally(counter).check(self.quota, counter.terms(cost)), None),
        };
        (decision.into_local(), receipts)
    }

    /// Decides a peek without the server.
    pub(crate) fn peek(&self, counter: Counter, cost: u32) -> Decision {
        let decision = match &self.stand_in {
            StandIn::Backup(backup) => backup.peek(counter, cost),
            _ => self.blanket_tally(counter).peek(self.quota, counter.terms(cost)),
        };
        decision.into_local()
    }

    /// Lowers what a local decision spent to `cost`.
    pub(crate) fn lower(&self, receipts: Receipts, cost: u32) -> bool {
        matches!(&self.stand_in, StandIn::Backup(backup) if backup.lower(receipts, cost))
    }

    /// Spends `units` without the server, even past the limit, if the fallback keeps counts.
    pub(crate) fn charge(&self, counter: Counter, units: u32) -> bool {
        self.unspent_replies.forget(counter);
        matches!(&self.stand_in, StandIn::Backup(backup) if backup.charge(counter, units))
    }

    /// Takes note of an operation whose reply was lost, and which the server may have run.
    pub(crate) fn doubt(&self, counter: Counter, operation: Operation) {
        if let StandIn::Backup(backup) = &self.stand_in
            && let Operation::Check { cost: units, .. } | Operation::Charge { units } = operation
        {
            backup.doubt(counter, units);
        }
    }

    /// What the server must take into account, because it was admitted without the server.
    pub(crate) fn unreported(&self, counter: Counter) -> u32 {
        match &self.stand_in {
            StandIn::Backup(backup) => backup.unreported(counter),
            _ => 0,
        }
    }

    pub(crate) fn reset(&self, counter: Counter) {
        self.unspent_replies.forget(counter);
        if let StandIn::Backup(backup) = &self.stand_in {
            backup.reset(counter);
        }
    }

    /// An empty or a full count, for the fallbacks that keep none.
    fn blanket_tally(&self, counter: Counter) -> Tally {
        let (now, window) = (self.clock.unix_millis(), self.quota.window().as_millis() as u64);
        match self.stand_in {
            StandIn::RefuseAll => Tally::new(counter.burst.into(), now, now + 1_000),
            _ if self.is_aligned() => Tally::new(0, now, self.quota.window_end(now)),
            _ => Tally::new(0, now, now + window),
        }
    }
}
