//! What a request costs on one limit, judged by how Remaining falls.
//!
//! Responses can arrive out of order, so a fall is divided among all the requests that may have
//! caused it. That never overstates a cost, unless another client is spending too.

use core::time::Duration;

use super::reply::LimitState;
use super::ticket::{Ticket, Traffic};

const SAMPLES: usize = 16;
/// While requests overlap, a sample covers this many times the number in flight. Requests in flight
/// at its start or end may not belong to it, so they must be a small fraction of it.
const ROUNDS_IN_SAMPLE: u64 = 8;
/// If a window ends during a sample, part of the fall is hidden, but seldom by more than this
/// factor.
const MOST_DILUTION: u32 = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct CostRange {
    pub(super) least: u32,
    pub(super) most: u32,
}

impl CostRange {
    pub(super) fn of(units: u32) -> Self {
        Self { least: units, most: units }
    }

    pub(super) fn join(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }
}

/// The fall in Remaining that will make the next sample.
#[derive(Clone, Copy, Debug)]
struct Fall {
    limit: Option<u32>,
    from: u32,
    /// The lowest Remaining in the answers to `first_ticket` and later ones.
    to: u32,
    /// The lowest in any answer, which may be a late one from the window before.
    lowest: u32,
    /// From this time on, returning units hide the fall.
    reset: Duration,
    /// How many requests are sure to have had no part in it.
    earlier_requests: u64,
    /// The first request that is sure to have been counted after `from`.
    first_ticket: u64,
}

#[derive(Debug, Default)]
pub(super) struct Estimate {
    /// The latest first. Zero is no sample.
    samples: [u32; SAMPLES],
    /// An upper bound on the cost until there is a sample: the smallest Limit minus Remaining seen
    /// so far.
    ceiling: Option<u32>,
    fall: Option<Fall>,
    /// The cost so far in `fall`.
    running: u32,
    smallest: u32,
    largest: u32,
    second_largest: u32,
}

impl Estimate {
    /// `most` is used for concurrent requests, where an overestimate only slows them down.
    pub(super) fn range(&self) -> CostRange {
        CostRange {
            least: self.smallest.min(self.alone()).max(1),
            most: self.ceiling.unwrap_or(self.largest).max(self.running).max(1),
        }
    }

    /// The cost assumed for a request sent alone, where an overestimate wastes budget. It is the
    /// second largest sample, because the largest may be another client's burst.
    pub(super) fn alone(&self) -> u32 {
        self.second_largest.max(1)
    }

    /// Whether no fall has been seen yet, so that the estimate is only the ceiling.
    pub(super) fn is_a_guess(&self) -> bool {
        self.ceiling.is_some()
    }

    /// Discards the current sample, because a request with a given cost has contributed to its
    /// fall.
    pub(super) fn interrupt(&mut self) {
        (self.fall, self.running) = (None, 0);
    }

    pub(super) fn record(
        &mut self,
        state: &LimitState,
        reset: Duration,
        ticket: &Ticket,
        traffic: &Traffic,
    ) {
        let LimitState { limit, remaining, .. } = *state;
        let fresh = Fall {
            limit,
            from: remaining,
            to: remaining,
            lowest: remaining,
            reset,
            earlier_requests: ticket.before.finished() + 1,
            first_ticket: traffic.sent,
        };
        let goes_on = |fall: &Fall| {
            fall.limit == limit && remaining <= fall.from && ticket.sent_at < fall.reset
        };
        let Some(mut fall) = self.fall.filter(goes_on) else {
            (self.fall, self.running) = (Some(fresh), 0);
            if let Some(limit) = limit {
                self.cap(limit.saturating_sub(remaining));
            }
            return;
        };
        fall.lowest = fall.lowest.min(remaining);
        if ticket.number() >= fall.first_ticket {
            fall.to = fall.to.min(remaining);
        }
        let requests = traffic.sent.saturating_sub(fall.earlier_requests).max(1);
        let each = u64::from(fall.from - fall.to).div_ceil(requests) as u32;
        // If nothing is in flight and a request was sent after the sample began, `lowest` is the
        // server's latest Remaining, and the next sample can start from it.
        let next = if traffic.in_flight == 0 && traffic.sent > fall.first_ticket {
            let lowest = fall.lowest;
            Fall { from: lowest, to: lowest, lowest, earlier_requests: traffic.sent, ..fresh }
        } else if traffic.in_flight > 0 && requests > ROUNDS_IN_SAMPLE * traffic.in_flight {
            fresh
        } else {
            return (self.fall, self.running) = (Some(fall), each);
        };
        (self.fall, self.running) = (Some(next), 0);
        self.add(each);
    }

    /// Records that a request was refused with `remaining` units left. A cost above half the limit
    /// never appears as a fall, so this is the only way to learn it.
    pub(super) fn record_refusal(&mut self, remaining: u32) {
        if let Some(ceiling) = self.ceiling.filter(|&ceiling| (1..ceiling).contains(&remaining)) {
            self.add(ceiling);
        }
    }

    /// A request cannot have cost more than the total in use just after it.
    fn cap(&mut self, in_use: u32) {
        if self.largest == 0 {
            self.ceiling = Some(self.ceiling.map_or(in_use, |ceiling| ceiling.min(in_use)));
        } else if in_use < self.largest {
            self.add(in_use);
        }
    }

    fn add(&mut self, sample: u32) {
        // The ceiling may include spending from before this client started, so it is kept as a
        // sample only if the first real sample is close to it.
        if let Some(ceiling) = self.ceiling.take() {
            let is_borne_out = sample > 1 && ceiling / sample < MOST_DILUTION;
            self.samples[0] = if is_borne_out { ceiling } else { ceiling.min(sample) }.max(1);
        } else if sample == 0 {
            return;
        }
        let sample = sample.max(1);
        self.samples.copy_within(..SAMPLES - 1, 1);
        self.samples[0] = sample;
        (self.smallest, self.largest, self.second_largest) = (sample, 0, 0);
        for &sample in self.samples.iter().take_while(|&&sample| sample > 0) {
            self.smallest = self.smallest.min(sample);
            self.second_largest = self.second_largest.max(sample.min(self.largest));
            self.largest = self.largest.max(sample);
        }
    }
}
