use core::time::Duration;

use super::Cost;

/// How long unanswered requests hold up the next. Without an end, a hung one would stop all work.
const PATIENCE: Duration = Duration::from_secs(30);

/// Permission to send one request.
///
/// Return it to the [`Pacer`](super::Pacer) that issued it, with
/// [`record`](super::Pacer::record) or [`cancel`](super::Pacer::cancel).
#[derive(Debug, PartialEq, Eq)]
#[must_use = "the request counts as in flight until the ticket is recorded or cancelled"]
pub struct Ticket {
    /// The counts just before this request was sent.
    pub(super) before: Traffic,
    pub(super) sent_at: Duration,
    pub(super) cost: Cost,
}

impl Ticket {
    /// The request's place in the order of sending.
    pub(super) fn number(&self) -> u64 {
        self.before.sent
    }
}

/// Running counts of requests. The difference between two snapshots is what happened in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Traffic {
    pub(super) sent: u64,
    pub(super) in_flight: u64,
    /// Refused, or answered with the state of a limit.
    pub(super) counted: u64,
    /// Cancelled or failed: the server may have counted them, or not.
    pub(super) lost: u64,
    pub(super) last_sent: Duration,
}

impl Traffic {
    pub(super) fn send(&mut self, cost: &Cost, now: Duration) -> Ticket {
        let before = *self;
        self.sent += 1;
        self.in_flight += 1;
        self.last_sent = now;
        Ticket { before, sent_at: now, cost: cost.clone() }
    }

    pub(super) fn finish(&mut self) {
        self.in_flight = self.in_flight.saturating_sub(1);
    }

    pub(super) fn finished(&self) -> u64 {
        self.sent - self.in_flight
    }

    /// When to stop waiting for the requests in flight.
    pub(super) fn overdue_at(&self) -> Duration {
        self.last_sent.saturating_add(PATIENCE)
    }
}
