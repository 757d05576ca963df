//! A lower bound on what the server will admit, whatever order it saw the requests in.
//!
//! A reading holds from the moment when the server made it, less what the server counted later.
//! That gives two bounds, and the higher one is used:
//!
//! - The reading of the request sent last, less every request that overlapped it.
//! - The lowest of the readings that the server may have made last. Those are the ones that
//!   arrived after that request was sent.
//!
//! Requests still in flight come off both.

use alloc::collections::VecDeque;
use core::cmp::Reverse;
use core::time::Duration;

use super::flights::{Flights, Ticket};

/// `remaining` requests fit now, and one more from `reset` on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub(super) remaining: u32,
    pub(super) reset: Duration,
}

impl Reading {
    /// Orders readings so that a lower one never promises more than a higher one.
    fn rank(self) -> (u32, Reverse<Duration>) {
        (self.remaining, Reverse(self.reset))
    }

    fn room(self, now: Duration, spent_since: u64) -> Room {
        let promised = u64::from(self.remaining) + u64::from(now >= self.reset);
        Room { places: promised.saturating_sub(spent_since), reset: self.reset }
    }
}

/// How many requests fit, with the reset of the reading that says so.
#[derive(Clone, Copy, Debug)]
pub(super) struct Room {
    pub(super) places: u64,
    pub(super) reset: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Arrival {
    reading: Reading,
    /// How many requests had been sent when it arrived.
    sent: u64,
}

#[derive(Debug)]
pub(super) struct Budget {
    newest: Reading,
    before_newest: Flights,
    /// The readings that may be the server's last. Each ranks above the one before it.
    contenders: VecDeque<Arrival>,
}

impl Budget {
    pub(super) fn new(reading: Reading, ticket: &Ticket, flights: &Flights) -> Self {
        let contenders = VecDeque::from([Arrival { reading, sent: flights.sent }]);
        Self { newest: reading, before_newest: ticket.before, contenders }
    }

    pub(super) fn record(&mut self, reading: Reading, ticket: &Ticket, flights: &Flights) {
        if ticket.number() > self.before_newest.sent {
            self.newest = reading;
            self.before_newest = ticket.before;
            while self.contenders.front().is_some_and(|old| old.sent <= ticket.number()) {
                self.contenders.pop_front();
            }
        }
        while self.contenders.back().is_some_and(|old| old.reading.rank() >= reading.rank()) {
            self.contenders.pop_back();
        }
        self.contenders.push_back(Arrival { reading, sent: flights.sent });
    }

    /// The room before requests in flight, and lost ones, are taken off.
    pub(super) fn room(&self, now: Duration, flights: &Flights) -> Room {
        let overlapped = flights.counted.saturating_sub(self.before_newest.counted + 1);
        let by_newest = self.newest.room(now, overlapped);
        let by_lowest = self.contenders.front().map(|lowest| lowest.reading.room(now, 0));
        by_lowest.filter(|room| room.places >= by_newest.places).unwrap_or(by_newest)
    }

    /// The lost requests that no reading is sure to include.
    pub(super) fn lost(&self, flights: &Flights) -> u64 {
        flights.lost.saturating_sub(self.before_newest.lost)
    }
}
