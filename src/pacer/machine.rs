use core::time::Duration;

use super::limits::Limits;
use super::step::{Hold, Step};
use super::ticket::{Ticket, Traffic};
use super::{Cost, Pacing, Reply, backoff};

/// At the start and after a refusal the budget is unknown, so one request goes alone to find it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Probe {
    Due,
    /// The ticket with this number is the probe. If its response is overdue, later tickets are
    /// probes too.
    Sent(u64),
    Answered,
}

/// Decides when to send each of the requests that share one budget on a server.
///
/// A budget may have several limits, such as requests and tokens. The pacer tracks each, and lets a
/// request go when all of them have room for it.
///
/// Pass each method the time elapsed since some fixed instant, from a monotonic clock, as `now`.
#[derive(Debug)]
pub struct Pacer {
    pacing: Pacing,
    traffic: Traffic,
    limits: Limits,
    probe: Probe,
    blocked_until: Duration,
    refusals_in_a_row: u32,
}

impl Pacer {
    /// A pacer that knows nothing of its server yet.
    pub fn new(pacing: Pacing) -> Self {
        Self {
            pacing,
            traffic: Traffic::default(),
            limits: Limits::default(),
            probe: Probe::Due,
            blocked_until: Duration::ZERO,
            refusals_in_a_row: 0,
        }
    }

    /// Asks whether a new request or a retry may be sent. The pacer estimates its cost.
    pub fn poll(&mut self, now: Duration) -> Step {
        self.poll_with(&Cost::default(), now)
    }

    /// Asks whether a request with a known cost may be sent.
    pub fn poll_with(&mut self, cost: &Cost, now: Duration) -> Step {
        if let Some(step) = self.hold(cost, now).step(now, self.pacing.max_wait) {
            return step;
        }
        let ticket = self.traffic.send(cost, now);
        self.limits.send(&ticket);
        if self.probe == Probe::Due {
            self.probe = Probe::Sent(ticket.number());
        }
        Step::Send(ticket)
    }

    /// Records the response to a ticket's request. Call it as soon as the headers arrive.
    pub fn record(&mut self, ticket: Ticket, reply: &Reply, now: Duration) {
        self.finish(&ticket);
        self.traffic.counted += u64::from(reply.refused || reply.remaining.is_some());
        if reply.refused {
            return self.record_refusal(&ticket, reply, now);
        }
        if self.is_probe(&ticket) {
            self.probe = Probe::Answered;
            self.refusals_in_a_row = 0;
        }
        self.limits.record(reply, &ticket, &self.traffic, &self.pacing, now);
        if let Some(wait) = reply.retry_after {
            self.block_for(wait, now);
            // With no limit to go by, every waiting request would meet the returning server at once.
            if self.limits.is_empty() {
                self.probe = Probe::Due;
            }
        }
    }

    /// Records that a request failed or was cancelled without a response.
    ///
    /// The server may have counted it, so the pacer uses that room only when no other request is in
    /// flight.
    pub fn cancel(&mut self, ticket: Ticket) {
        self.finish(&ticket);
        self.traffic.lost += 1;
        if self.is_probe(&ticket) {
            self.probe = Probe::Due;
        }
    }

    /// Whether to retry a request. Call it after recording the `reply`.
    ///
    /// It is true for a refusal, unless the retries are used up or the wait would exceed the
    /// maximum.
    #[must_use]
    pub fn should_retry(&self, reply: &Reply, retries_made: u32, now: Duration) -> bool {
        reply.refused
            && retries_made < self.pacing.max_retries
            && self.blocked_until.saturating_sub(now) <= self.pacing.max_wait
    }

    /// Whether the pacer has no recent requests and is delaying nothing, so that it is safe to
    /// drop.
    #[must_use]
    pub fn is_idle(&self, now: Duration) -> bool {
        self.traffic.in_flight == 0
            && now >= self.traffic.overdue_at()
            && self.hold(&Cost::default(), now).step(now, self.pacing.max_wait).is_none()
    }

    fn hold(&self, cost: &Cost, now: Duration) -> Hold {
        if now < self.blocked_until {
            return Hold::by_server(self.blocked_until);
        }
        match self.probe {
            Probe::Due => Hold::default(),
            Probe::Sent(_) => Hold::by_pacer(self.traffic.overdue_at()),
            Probe::Answered => self.limits.hold(cost, &self.traffic, &self.pacing, now),
        }
    }

    fn finish(&mut self, ticket: &Ticket) {
        self.traffic.finish();
        self.limits.finish(ticket);
    }

    fn record_refusal(&mut self, ticket: &Ticket, reply: &Reply, now: Duration) {
        // Requests that were refused together count as one refusal.
        if self.probe == Probe::Answered || self.is_probe(ticket) {
            self.refusals_in_a_row = self.refusals_in_a_row.saturating_add(1);
        }
        let reset = self.limits.reset_of_exhausted(reply, &ticket.cost);
        self.block_for(backoff::wait(reply.retry_after, reset, self.refusals_in_a_row), now);
        self.probe = Probe::Due;
        self.limits.record_refusal(reply, ticket, &self.traffic, self.blocked_until, now);
    }

    fn block_for(&mut self, wait: Duration, now: Duration) {
        let jitter = backoff::jitter(wait, now).min(self.pacing.max_wait.saturating_sub(wait));
        self.blocked_until = self.blocked_until.max(now.saturating_add(wait + jitter));
    }

    fn is_probe(&self, ticket: &Ticket) -> bool {
        matches!(self.probe, Probe::Sent(number) if ticket.number() >= number)
    }
}
