/// The right to send one request.
///
/// Hand it back to the [`Pacer`](super::Pacer) that gave it, with
/// [`record`](super::Pacer::record) or [`cancel`](super::Pacer::cancel).
#[derive(Debug, PartialEq, Eq)]
#[must_use = "the request counts as in flight until the ticket is recorded or cancelled"]
pub struct Ticket {
    /// The counts just before this request was sent.
    pub(super) before: Flights,
}

impl Ticket {
    /// The request's place in the order of sending.
    pub(super) fn number(&self) -> u64 {
        self.before.sent
    }
}

/// Running counts of requests. Two copies tell what happened in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Flights {
    pub(super) sent: u64,
    pub(super) in_flight: u64,
    /// Answered with a budget.
    pub(super) counted: u64,
    /// Cancelled or failed: the server may have counted them, or not.
    pub(super) lost: u64,
}

impl Flights {
    pub(super) fn send(&mut self) -> Ticket {
        let before = *self;
        self.sent += 1;
        self.in_flight += 1;
        Ticket { before }
    }

    pub(super) fn land(&mut self) {
        self.in_flight = self.in_flight.saturating_sub(1);
    }
}
