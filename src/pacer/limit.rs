//! One of a server's limits, and when it has room for a request.

use core::time::Duration;

use super::history::History;
use super::name::LimitId;
use super::readings::{Reading, Readings, Room};
use super::reply::LimitState;
use super::spending::Spending;
use super::step::Hold;
use super::ticket::{Ticket, Traffic};
use super::{Cost, Pacing, Reply, backoff};

/// Remaining is low under this fraction of the limit.
const LOW_FRACTION: u32 = 10;
/// With room for this many requests, Remaining is never low. Otherwise the last tenth of a monthly
/// limit would be spread over days.
const PLENTY: u64 = 100;
/// After a refusal the pacer is wary: it assumes that another client shares the limit. That lasts
/// for this many windows' worth of responses.
const WARY_WINDOWS: u32 = 10;
/// A wary pacer keeps at most this fraction of what is left in flight.
const WARY_FRACTION: u64 = 4;
/// A wary pacer waits past each reset by this fraction of the longest reset delay, up to
/// `MOST_LEEWAY`.
const LEEWAY_FRACTION: u32 = 10;
/// Longer than another client's rounding and jitter, so that its retry goes first.
const MOST_LEEWAY: Duration = Duration::from_secs(3);
/// The first request may have been a cheap one. Until a fall is seen, at most this fraction of what
/// is left is in flight, or `OPENING_REQUESTS` if that is more.
const OPENING_FRACTION: u64 = 10;
const OPENING_REQUESTS: u64 = 8;
/// A limit is forgotten when this many responses after its reset omit it. A single one may be a
/// proxy's error page.
const SILENCES_TO_LAPSE: u8 = 3;

#[derive(Debug)]
pub(super) struct Limit {
    pub(super) id: LimitId,
    pub(super) spending: Spending,
    size: u32,
    readings: Readings,
    history: History,
    /// Stands in for the window's length, which most dialects do not give.
    longest_reset: Duration,
    /// How long after its reset a token bucket has been found to have room for a costly request.
    refill_lag: Duration,
    wary_answers: u32,
    silences: u8,
}

impl Limit {
    pub(super) fn new(id: LimitId, traffic: &Traffic) -> Self {
        Self {
            id,
            spending: Spending::new(id.name, traffic),
            size: 0,
            readings: Readings::default(),
            history: History::default(),
            longest_reset: Duration::ZERO,
            refill_lag: Duration::ZERO,
            wary_answers: 0,
            silences: 0,
        }
    }

    pub(super) fn record(
        &mut self,
        state: &LimitState,
        ticket: &Ticket,
        traffic: &Traffic,
        pacing: &Pacing,
        now: Duration,
    ) {
        let LimitState { limit, remaining, .. } = *state;
        let delay = state.reset.unwrap_or(backoff::SHORTEST);
        self.size = limit.unwrap_or(self.size.max(remaining.saturating_add(1)));
        self.longest_reset = self.longest_reset.max(delay);
        self.wary_answers = self.wary_answers.saturating_sub(1);
        self.silences = 0;
        if remaining >= self.size / 2 {
            self.refill_lag = Duration::ZERO;
        }

        let reset = now.saturating_add(delay);
        let spent = self.spending.record(state, reset, ticket, traffic);
        self.history.record(spent, ticket.sent_at, now, self.longest_reset);
        let margin = self.margin(remaining).min(pacing.max_wait.saturating_sub(delay));
        let reading = Reading { remaining, reset: reset.saturating_add(margin), arrived_at: now };
        self.readings.record(reading, ticket, traffic);
    }

    /// Records a refusal, after which the next request may go at `retry_at`.
    pub(super) fn record_refusal(
        &mut self,
        refusal: &Reply,
        ticket: &Ticket,
        traffic: &Traffic,
        retry_at: Duration,
        now: Duration,
    ) {
        let (last, need) = (self.readings.newest(), self.spending.need(&ticket.cost, false));
        if ticket.sent_at >= last.reset && need.saturating_sub(last.remaining) > 1 {
            self.refill_lag = self.refill_lag.saturating_add(retry_at.saturating_sub(now));
        }
        if refusal.states().any(|state| state.id == self.id && state.remaining == 0) {
            self.spending.record_refusal(ticket, last.remaining);
        }
        self.wary_answers = (self.size / need.max(1)).saturating_mul(WARY_WINDOWS);
        self.readings.record(
            Reading { remaining: 0, reset: retry_at, arrived_at: now },
            ticket,
            traffic,
        );
    }

    /// Records a response that omits this limit, and returns whether to forget the limit.
    pub(super) fn record_silence(&mut self, ticket: &Ticket) -> bool {
        self.silences += u8::from(ticket.sent_at >= self.reset());
        self.silences >= SILENCES_TO_LAPSE
    }

    pub(super) fn reset(&self) -> Duration {
        self.readings.newest().reset
    }

    pub(super) fn hold(
        &self,
        cost: &Cost,
        traffic: &Traffic,
        pacing: &Pacing,
        now: Duration,
    ) -> Hold {
        let overdue_at = traffic.overdue_at();
        let alone = traffic.in_flight == 0 || now >= overdue_at;
        let need = self.spending.need(cost, alone);
        if need == 0 {
            return Hold::default();
        }
        let costs = self.spending.range();
        let Room { units, reading } = self.readings.room(now, traffic, costs);
        let in_flight = self.spending.units_in_flight(traffic);
        let with_this_one = in_flight.saturating_add(need.into());
        let lost = self.readings.lost(traffic).saturating_mul(costs.most.into());
        let mut at_once = units.saturating_sub(lost);
        if self.wary_answers > 0 {
            at_once /= WARY_FRACTION;
        } else if self.spending.is_a_guess() {
            at_once =
                at_once.min((at_once / OPENING_FRACTION).max(OPENING_REQUESTS * u64::from(need)));
        }

        let latest_guess = traffic.last_sent.saturating_add(pacing.max_wait);
        if with_this_one <= if alone { units } else { at_once } {
            let turn = self.next_turn(units - in_flight, need, reading.reset, traffic, pacing);
            Hold::by_pacer(turn.min(latest_guess))
        } else if alone {
            let missing = need.saturating_sub(reading.remaining);
            let returns_at = || self.history.returns_at(missing, reading, self.longest_reset);
            let guess = if missing > costs.least { returns_at() } else { None };
            Hold::by_server(reading.reset)
                .and(Hold::by_pacer(guess.unwrap_or_default().min(latest_guess)))
        } else if now < reading.reset {
            Hold::by_pacer(reading.reset.min(overdue_at))
        } else {
            Hold::by_pacer(overdue_at)
        }
    }

    /// How long to wait past a reset.
    fn margin(&self, remaining: u32) -> Duration {
        let mut margin = Duration::ZERO;
        if self.wary_answers > 0 {
            // Racing another client for each unit as it is freed often ends in a 429. A little
            // later, more units are free.
            margin = (self.longest_reset / LEEWAY_FRACTION).min(MOST_LEEWAY);
        }
        if remaining < self.spending.range().most {
            margin = margin.max(self.refill_lag);
        }
        margin
    }

    /// When a request that needs `need` of the `left` units is due.
    fn next_turn(
        &self,
        left: u64,
        need: u32,
        reset: Duration,
        traffic: &Traffic,
        pacing: &Pacing,
    ) -> Duration {
        let is_low = left < u64::from(self.size / LOW_FRACTION) && left < PLENTY * u64::from(need);
        if !pacing.spread && !is_low {
            return Duration::ZERO;
        }
        let span = u64::try_from(reset.saturating_sub(traffic.last_sent).as_millis());
        // Whole milliseconds, since a timer would stretch a shorter gap to one.
        let gap = Duration::from_millis(span.unwrap_or(u64::MAX) / (left / u64::from(need) + 1));
        traffic.last_sent.saturating_add(gap)
    }
}
