//! A lower bound on what one limit will admit, whatever order it saw the requests in.
//!
//! A reading is the Remaining in one response. What is left now is that reading, minus whatever the
//! server counted after it. There are two lower bounds on this, and the higher one is used:
//!
//! - The reading of the request sent last, less every request that overlapped it.
//! - The lowest of the readings that the server may have made last. Those are the ones that
//!   arrived after that request was sent.
//!
//! Requests still in flight come off both.

use alloc::collections::VecDeque;
use core::cmp::Reverse;
use core::time::Duration;

use super::estimate::CostRange;
use super::ticket::{Ticket, Traffic};

/// `remaining` units fit now, and one more request from `reset` on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reading {
    pub(super) remaining: u32,
    pub(super) reset: Duration,
    pub(super) arrived_at: Duration,
}

impl Reading {
    /// Orders readings so that a lower one never promises more than a higher one.
    fn rank(self) -> (u32, Reverse<Duration>) {
        (self.remaining, Reverse(self.reset))
    }

    /// The units that fit at `now`, if the reset frees `returned` units.
    fn room(self, now: Duration, returned: u32) -> u64 {
        u64::from(self.remaining) + if now >= self.reset { returned.into() } else { 0 }
    }
}

/// How many units fit, with the reading that says so.
#[derive(Clone, Copy, Debug)]
pub(super) struct Room {
    pub(super) units: u64,
    pub(super) reading: Reading,
}

#[derive(Clone, Copy, Debug)]
struct Arrival {
    reading: Reading,
    /// How many requests had been sent when it arrived.
    sent: u64,
}

#[derive(Debug, Default)]
pub(super) struct Readings {
    newest: Reading,
    before_newest: Traffic,
    /// The readings that may be the server's last. Each ranks above the one before it.
    contenders: VecDeque<Arrival>,
}

impl Readings {
    pub(super) fn record(&mut self, reading: Reading, ticket: &Ticket, traffic: &Traffic) {
        if ticket.number() >= self.before_newest.sent {
            self.newest = reading;
            self.before_newest = ticket.before;
            while self.contenders.front().is_some_and(|old| old.sent <= ticket.number()) {
                self.contenders.pop_front();
            }
        }
        while self.contenders.back().is_some_and(|old| old.reading.rank() >= reading.rank()) {
            self.contenders.pop_back();
        }
        self.contenders.push_back(Arrival { reading, sent: traffic.sent });
    }

    /// The room before requests in flight, and lost ones, are taken off.
    pub(super) fn room(&self, now: Duration, traffic: &Traffic, costs: CostRange) -> Room {
        let room = |reading: Reading, spent_since| Room {
            units: reading.room(now, costs.least).saturating_sub(spent_since),
            reading,
        };
        let overlapped = traffic.counted.saturating_sub(self.before_newest.counted + 1);
        let by_newest = room(self.newest, overlapped.saturating_mul(costs.most.into()));
        let by_lowest = self.contenders.front().map(|lowest| room(lowest.reading, 0));
        by_lowest.filter(|room| room.units >= by_newest.units).unwrap_or(by_newest)
    }

    /// The reading of the request sent last.
    pub(super) fn newest(&self) -> Reading {
        self.newest
    }

    /// The failed or cancelled requests that the server may have counted after every reading.
    pub(super) fn lost(&self, traffic: &Traffic) -> u64 {
        traffic.lost.saturating_sub(self.before_newest.lost)
    }
}
