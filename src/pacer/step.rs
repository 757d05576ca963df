use core::time::Duration;

use super::Ticket;

/// What to do with the next request.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Step {
    /// Send it now.
    Send(Ticket),
    /// Poll again after this long, or as soon as another request is recorded or cancelled.
    Wait(Duration),
    /// Give up: the server has no room for this long, which exceeds the maximum wait.
    TooLong(Duration),
}

/// Until when a request is held back, and by whom. The default holds nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Hold {
    /// The server has no room before this. Only such a wait can be too long.
    by_server: Duration,
    /// The pacer is spacing requests out, or waiting for an answer.
    by_pacer: Duration,
}

impl Hold {
    pub(super) fn by_server(until: Duration) -> Self {
        Self { by_server: until, ..Self::default() }
    }

    pub(super) fn by_pacer(until: Duration) -> Self {
        Self { by_pacer: until, ..Self::default() }
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            by_server: self.by_server.max(other.by_server),
            by_pacer: self.by_pacer.max(other.by_pacer),
        }
    }

    /// `None` if the request may go.
    pub(super) fn step(self, now: Duration, max_wait: Duration) -> Option<Step> {
        let until = self.by_server.max(self.by_pacer);
        (now < until).then(|| match self.by_server.saturating_sub(now) {
            wait if wait > max_wait => Step::TooLong(wait),
            _ => Step::Wait(until - now),
        })
    }
}
