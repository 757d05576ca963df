use std::sync::{Mutex, MutexGuard, PoisonError};

use ratewindow::Tally;

use crate::call::Reply;
use crate::counter::Counter;

const PLACES: usize = 4_096;
const TRUSTED_MILLIS: u64 = 1_000;

type Place = Option<(Counter, Reply)>;

/// Counters that the server has just found empty. One that loses its place is asked about again.
pub(super) struct Exhausted(Box<[Mutex<Place>]>);

impl Exhausted {
    pub(super) fn new() -> Self {
        Self((0..PLACES).map(|_| Mutex::default()).collect())
    }

    fn place(&self, counter: Counter) -> MutexGuard<'_, Place> {
        self.0[counter.digest as usize % PLACES].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn remember(&self, counter: Counter, refusal: Reply) {
        *self.place(counter) = Some((counter, refusal));
    }

    pub(super) fn forget(&self, counter: Counter) {
        self.place(counter).take_if(|(known, _)| *known == counter);
    }

    /// The counter's last refusal as of `now`, if that is under a second old and before its reset.
    pub(super) fn recall(&self, counter: Counter, now: impl FnOnce() -> u64) -> Option<Tally> {
        let (_, refusal) = self.place(counter).filter(|(known, _)| *known == counter)?;
        let now = now();
        // The server's time is known to the millisecond, so the last one is left to the server.
        let trusted = refusal.now..(refusal.reset - 1).min(refusal.now + TRUSTED_MILLIS);
        trusted.contains(&now).then(|| Reply { now, ..refusal }.tally())
    }
}
