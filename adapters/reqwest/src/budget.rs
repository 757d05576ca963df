use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ratewindow::pacer::{Cost, Pacer, Pacing, Reply, Step, Ticket};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use crate::WaitTooLong;

/// The request at the front of the queue polls at least this often.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// If the front request has not polled for this long, its owner has stopped polling it, as a
/// buffered stream can. The owner may be waiting for a later request, so later requests then poll
/// the pacer themselves.
const STALLED: Duration = Duration::from_secs(2);

/// One budget's pacer, and the tasks that wait for it.
pub(crate) struct Budget {
    state: Mutex<State>,
    origin: Instant,
    /// Only the holder polls the pacer, so requests go in order and a response wakes only one task.
    queue: tokio::sync::Mutex<()>,
    turn_ended: Notify,
}

struct State {
    pacer: Pacer,
    front_polled: Duration,
}

impl Budget {
    pub(crate) fn new(pacing: Pacing) -> Self {
        Self {
            state: Mutex::new(State { pacer: Pacer::new(pacing), front_polled: Duration::ZERO }),
            origin: Instant::now(),
            queue: tokio::sync::Mutex::new(()),
            turn_ended: Notify::new(),
        }
    }

    pub(crate) async fn turn(&self, cost: &Cost) -> Result<Turn<'_>, WaitTooLong> {
        let mut front = self.queue.try_lock().ok();
        let mut reach_front = pin!(self.queue.lock());
        loop {
            let wait = match self.poll(cost, front.is_some()) {
                Some(Step::Send(ticket)) => return Ok(Turn { budget: self, ticket: Some(ticket) }),
                Some(Step::TooLong(wait)) => return Err(WaitTooLong(wait)),
                Some(Step::Wait(wait)) => wait.min(HEARTBEAT),
                None => STALLED,
            };
            match front {
                Some(_) => _ = timeout(wait, self.turn_ended.notified()).await,
                None => front = timeout(wait, &mut reach_front).await.ok(),
            }
        }
    }

    fn poll(&self, cost: &Cost, at_front: bool) -> Option<Step> {
        let mut state = self.state();
        let now = self.origin.elapsed();
        if at_front {
            state.front_polled = now;
        }
        (at_front || now >= state.front_polled + STALLED).then(|| state.pacer.poll_with(cost, now))
    }

    pub(crate) fn is_idle(&self, now: Instant) -> bool {
        self.state().pacer.is_idle(now - self.origin)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A request in flight. Dropping it without a response cancels its ticket.
pub(crate) struct Turn<'a> {
    budget: &'a Budget,
    ticket: Option<Ticket>,
}

impl Turn<'_> {
    /// Records the reply, and tells whether to send the request again.
    pub(crate) fn record(mut self, reply: &Reply, retries_made: u32) -> bool {
        let pacer = &mut self.budget.state().pacer;
        let now = self.budget.origin.elapsed();
        if let Some(ticket) = self.ticket.take() {
            pacer.record(ticket, reply, now);
        }
        pacer.should_retry(reply, retries_made, now)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.budget.state().pacer.cancel(ticket);
        }
        self.budget.turn_ended.notify_one();
    }
}
