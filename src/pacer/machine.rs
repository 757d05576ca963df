use core::time::Duration;

use super::budget::{Budget, Reading, Room};
use super::flights::{Flights, Ticket};
use super::{Pacing, Reply, backoff};

/// How long unanswered requests hold up the next. Without an end, a hung one would stop all work.
const PATIENCE: Duration = Duration::from_secs(30);
/// Remaining is low under this fraction of the limit.
const LOW_FRACTION: u32 = 10;
/// For how many limits' worth of replies a 429 makes the pacer wary of other spenders.
const WARY_WINDOWS: u32 = 10;
/// A wary pacer keeps at most this fraction of what is left in flight.
const WARY_FRACTION: u64 = 4;
/// A wary pacer lets each reset pass by this fraction of the longest one, up to `MOST_LEEWAY`.
const LEEWAY_FRACTION: u32 = 10;
/// Longer than the rounding and the jitter of a rival's retry, so that the retry goes first.
const MOST_LEEWAY: Duration = Duration::from_secs(3);

/// What to do with the next request.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Step {
    /// Send it now.
    Send(Ticket),
    /// Poll again after this long, or as soon as a ticket has been handed back.
    Wait(Duration),
    /// The server has no room for this long, which is above the maximum wait.
    TooLong(Duration),
}

/// At the start and after a 429 the budget is unknown, and one request goes alone to find it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Probe {
    Due,
    /// The ticket with this number is the probe. So is a later one, sent when it was overdue.
    Sent(u64),
    Answered,
}

/// Says when to send the requests that draw on one budget of one server.
///
/// Each `now` is the time since any one fixed instant, on a clock that does not step.
#[derive(Debug)]
pub struct Pacer {
    pacing: Pacing,
    flights: Flights,
    budget: Option<Budget>,
    limit: u32,
    probe: Probe,
    last_sent: Duration,
    blocked_until: Duration,
    refusals_in_a_row: u32,
    wary_replies: u32,
    /// Stands in for the window's length, which most dialects do not give.
    longest_reset: Duration,
}

impl Pacer {
    /// A pacer that knows nothing of its server yet.
    pub fn new(pacing: Pacing) -> Self {
        Self {
            pacing,
            flights: Flights::default(),
            budget: None,
            limit: 0,
            probe: Probe::Due,
            last_sent: Duration::ZERO,
            blocked_until: Duration::ZERO,
            refusals_in_a_row: 0,
            wary_replies: 0,
            longest_reset: Duration::ZERO,
        }
    }

    /// Asks to send one request, a retry or a new one.
    pub fn poll(&mut self, now: Duration) -> Step {
        if let Some(hold) = self.hold(now) {
            return hold;
        }
        let ticket = self.flights.send();
        self.last_sent = now;
        if self.probe == Probe::Due {
            self.probe = Probe::Sent(ticket.number());
        }
        Step::Send(ticket)
    }

    /// Takes in the response to a ticket's request, as soon as its headers have arrived.
    pub fn record(&mut self, ticket: Ticket, reply: &Reply, now: Duration) {
        self.flights.land();
        if reply.refused {
            return self.record_refusal(&ticket, reply, now);
        }
        if self.is_probe(&ticket) {
            self.probe = Probe::Answered;
            self.refusals_in_a_row = 0;
        }
        if let Some(remaining) = reply.remaining {
            self.limit = reply.limit.unwrap_or(self.limit.max(remaining.saturating_add(1)));
            self.wary_replies = self.wary_replies.saturating_sub(1);
            let delay = reply.reset.unwrap_or(backoff::SHORTEST);
            self.longest_reset = self.longest_reset.max(delay);
            let reset = now.saturating_add(delay + self.leeway(delay));
            self.record_reading(Reading { remaining, reset }, &ticket);
        }
    }

    /// Frees the place of a request that failed or was cancelled.
    ///
    /// The server may have counted it, so that place is used by a request that goes alone.
    pub fn cancel(&mut self, ticket: Ticket) {
        self.flights.land();
        self.flights.lost += 1;
        if self.is_probe(&ticket) {
            self.probe = Probe::Due;
        }
    }

    /// Whether to send a request again, once its `reply` is recorded.
    ///
    /// Only a 429 is retried, while `retries_made` and the wait are within their maximums.
    #[must_use]
    pub fn should_retry(&self, reply: &Reply, retries_made: u32, now: Duration) -> bool {
        reply.refused
            && retries_made < self.pacing.max_retries
            && self.blocked_until.saturating_sub(now) <= self.pacing.max_wait
    }

    /// Whether the pacer is out of use and holds nothing back, so that a new one could replace it.
    #[must_use]
    pub fn is_idle(&self, now: Duration) -> bool {
        let reset = |budget: &Budget| budget.room(now, &self.flights).reset;
        self.flights.in_flight == 0
            && now >= self.overdue_at().max(self.blocked_until)
            && self.budget.as_ref().is_none_or(|budget| now >= reset(budget))
    }

    fn record_refusal(&mut self, ticket: &Ticket, reply: &Reply, now: Duration) {
        // Requests that were refused together count as one refusal.
        if self.probe == Probe::Answered || self.is_probe(ticket) {
            self.refusals_in_a_row = self.refusals_in_a_row.saturating_add(1);
        }
        let wait = backoff::wait(reply, self.refusals_in_a_row);
        let jitter = backoff::jitter(wait, now).min(self.pacing.max_wait.saturating_sub(wait));
        self.blocked_until = self.blocked_until.max(now.saturating_add(wait + jitter));
        self.probe = Probe::Due;
        self.wary_replies = self.limit.saturating_mul(WARY_WINDOWS);
        // A server that reports a budget on refusals alone would never lift this reading.
        if self.budget.is_some() {
            self.record_reading(Reading { remaining: 0, reset: self.blocked_until }, ticket);
        }
    }

    /// Racing a rival for each place as it comes free loses often. A little later, more are free.
    fn leeway(&self, delay: Duration) -> Duration {
        if self.wary_replies == 0 {
            return Duration::ZERO;
        }
        let within_max_wait = self.pacing.max_wait.saturating_sub(delay);
        (self.longest_reset / LEEWAY_FRACTION).min(MOST_LEEWAY).min(within_max_wait)
    }

    fn record_reading(&mut self, reading: Reading, ticket: &Ticket) {
        self.flights.counted += 1;
        match &mut self.budget {
            Some(budget) => budget.record(reading, ticket, &self.flights),
            None => self.budget = Some(Budget::new(reading, ticket, &self.flights)),
        }
    }

    fn is_probe(&self, ticket: &Ticket) -> bool {
        matches!(self.probe, Probe::Sent(number) if ticket.number() >= number)
    }

    fn overdue_at(&self) -> Duration {
        self.last_sent.saturating_add(PATIENCE)
    }

    /// Why the next request cannot go yet, if it cannot.
    fn hold(&self, now: Duration) -> Option<Step> {
        if now < self.blocked_until {
            return self.hold_for_server(self.blocked_until, now);
        }
        match self.probe {
            Probe::Due => None,
            Probe::Sent(_) => wait_until(self.overdue_at(), now),
            Probe::Answered => self.hold_for_budget(self.budget.as_ref()?, now),
        }
    }

    fn hold_for_budget(&self, budget: &Budget, now: Duration) -> Option<Step> {
        let Room { places, reset } = budget.room(now, &self.flights);
        let in_flight = self.flights.in_flight;
        let mut at_once = places.saturating_sub(budget.lost(&self.flights));
        if self.wary_replies > 0 {
            at_once /= WARY_FRACTION;
        }
        let alone = in_flight == 0 || now >= self.overdue_at();
        if places > in_flight && (at_once > in_flight || alone) {
            wait_until(self.next_turn(places - in_flight, reset), now)
        } else if alone {
            self.hold_for_server(reset, now)
        } else if now < reset {
            wait_until(reset.min(self.overdue_at()), now)
        } else {
            wait_until(self.overdue_at(), now)
        }
    }

    /// When the next of `left` requests is due.
    fn next_turn(&self, left: u64, reset: Duration) -> Duration {
        if !self.pacing.spread && left >= u64::from(self.limit / LOW_FRACTION) {
            return Duration::ZERO;
        }
        let span = u64::try_from(reset.saturating_sub(self.last_sent).as_millis());
        // Whole milliseconds, since a timer would stretch a shorter gap to one.
        let gap = Duration::from_millis(span.unwrap_or(u64::MAX) / (left + 1));
        self.last_sent.saturating_add(gap.min(self.pacing.max_wait))
    }

    fn hold_for_server(&self, until: Duration, now: Duration) -> Option<Step> {
        match until.saturating_sub(now) {
            wait if wait > self.pacing.max_wait => Some(Step::TooLong(wait)),
            _ => wait_until(until, now),
        }
    }
}

fn wait_until(until: Duration, now: Duration) -> Option<Step> {
    (now < until).then(|| Step::Wait(until - now))
}
