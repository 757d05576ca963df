//! Operations on their way to the server, and what comes back.

use std::sync::Arc;

use ratewindow::{Decision, Tally};
use smallvec::SmallVec;
use tokio::sync::oneshot;

use crate::counter::Counter;
use crate::tables::Table;

/// One item for each limit. A call on one limit, the usual kind, allocates nothing for it.
pub(crate) type Few<T> = SmallVec<[T; 1]>;

/// A charge spends its units whether or not they fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Check { cost: u32, refundable: bool },
    Peek { cost: u32 },
    Charge { units: u32 },
    Refund { units: u32, charged: Stamp },
    Reset,
}

impl Operation {
    /// Whether it asks for a decision, as opposed to correcting a count.
    pub(crate) fn is_question(self) -> bool {
        matches!(self, Self::Check { .. } | Self::Peek { .. })
    }
}

/// A counter's state just after a check, by which a refund finds what that check spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) count: u64,
    /// The end of a fixed window, or else the time by which the key was counted.
    pub(crate) time: u64,
    /// No reset leaves it the same.
    pub(crate) life: u32,
    /// How much of a bucket's next unit has refilled.
    pub(crate) part: u64,
    pub(crate) cost: u32,
    /// What a bucket's refunds had given back before, as a count and a part.
    pub(crate) credited: [u64; 2],
}

/// What the script saw and did for one operation. Times are the server's Unix milliseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reply {
    /// Whether it spent, gave back or reset anything.
    pub(crate) took_effect: bool,
    /// It includes the units that this process said were unreported, which `count_after` does not.
    pub(crate) count_before: u64,
    pub(crate) count_after: u64,
    /// By how much it raised the count.
    pub(crate) spent: i64,
    /// The refill that a full bucket had no room for since it was last spent from, in units.
    pub(crate) spilled: f64,
    pub(crate) now: u64,
    pub(crate) reset: u64,
    /// Given if a refundable check spent anything.
    pub(crate) stamp: Option<Stamp>,
}

impl Reply {
    pub(crate) fn tally(self) -> Tally {
        Tally::new(self.count_before, self.now, self.reset)
    }
}

/// An operation on one limit.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) table: Arc<Table>,
    pub(crate) counter: Counter,
    pub(crate) operation: Operation,
}

impl Part {
    /// The cost of a question.
    pub(crate) fn cost(&self) -> u32 {
        match self.operation {
            Operation::Check { cost, .. } | Operation::Peek { cost } => cost,
            Operation::Charge { .. } | Operation::Refund { .. } | Operation::Reset => 0,
        }
    }

    /// Another operation on the same count, which is made from this one's cost.
    pub(crate) fn with(self, operation: impl FnOnce(u32) -> Operation) -> Self {
        Self { operation: operation(self.cost()), ..self }
    }

    pub(crate) fn checked(&self, reply: Reply) -> Decision {
        reply.tally().check(self.table.quota, self.counter.terms(self.cost()))
    }

    /// The decision with nothing spent: the server's if there is a reply, and else this process's.
    pub(crate) fn peeked(&self, reply: Option<Reply>) -> Decision {
        match reply {
            Some(reply) => self.table.local.unspent(self.counter, self.cost(), reply),
            None => self.table.local.peek(self.counter, self.cost()),
        }
    }
}

/// Parts that one run of the script does together. Dropping a call tells its caller to fall back.
pub(crate) struct Call {
    /// On sharded servers there is one, as a run may touch only one slot.
    pub(crate) parts: Few<Part>,
    /// How often a server has turned it away without running it.
    pub(crate) detours: u8,
    /// Whether it follows an ASK, to a node that is importing its slot.
    pub(crate) asking: bool,
    pub(crate) caller: oneshot::Sender<Few<Reply>>,
}

impl Call {
    /// `parts` is not empty, and has either questions or corrections.
    pub(crate) fn new(parts: Few<Part>) -> (Self, oneshot::Receiver<Few<Reply>>) {
        let (caller, replies) = oneshot::channel();
        (Self { parts, detours: 0, asking: false, caller }, replies)
    }

    /// Whether it is a question that nobody waits for. Corrections still take effect.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.parts[0].operation.is_question() && self.caller.is_closed()
    }

    pub(crate) fn has_counters_of(&self, other: &Self) -> bool {
        let counter = |part: &Part| (part.table.number, part.counter);
        self.parts.iter().map(counter).eq(other.parts.iter().map(counter))
    }
}
