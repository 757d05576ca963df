use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::clock::{ServerClock, Trip};
use crate::call::Reply;
use crate::counter::Counter;

const PLACES: usize = 4_096;
const TRUSTED_MILLIS: u64 = 1_000;

type Place = Option<(Counter, Reply, Trip)>;

/// Recent replies that spent nothing: for an empty counter, or for another limit of its plan.
///
/// A counter that loses its place is asked about again.
pub(super) struct Unspent {
    places: Box<[Mutex<Place>]>,
    /// Whether each place holds a reply. Most do not, and then threads need not share its lock.
    is_taken: Box<[AtomicBool]>,
}

fn index(counter: Counter) -> usize {
    counter.digest as usize % PLACES
}

impl Unspent {
    pub(super) fn new() -> Self {
        Self {
            places: (0..PLACES).map(|_| Mutex::default()).collect(),
            is_taken: (0..PLACES).map(|_| AtomicBool::default()).collect(),
        }
    }

    fn lock(&self, index: usize) -> MutexGuard<'_, Place> {
        self.places[index].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn taken_place(&self, counter: Counter) -> Option<MutexGuard<'_, Place>> {
        self.is_taken[index(counter)].load(SeqCst).then(|| self.lock(index(counter)))
    }

    pub(super) fn remember(&self, counter: Counter, reply: Reply, trip: Trip) {
        let mut place = self.lock(index(counter));
        *place = Some((counter, reply, trip));
        self.is_taken[index(counter)].store(true, SeqCst);
    }

    pub(super) fn forget(&self, counter: Counter) {
        if let Some(mut place) = self.taken_place(counter)
            && place.take_if(|(known, ..)| known.shares_count_with(counter)).is_some()
        {
            self.is_taken[index(counter)].store(false, SeqCst);
        }
    }

    /// The counter's last reply as of now, if that is under a second old and before its reset.
    pub(super) fn recall(&self, counter: Counter, clock: &ServerClock) -> Option<Reply> {
        let (_, reply, trip) =
            self.taken_place(counter)?.filter(|(known, ..)| *known == counter)?;
        let (earliest, latest) = clock.bounds(reply.now, trip).into_inner();
        let trusted = reply.now..reply.reset.min(reply.now + TRUSTED_MILLIS);
        // The latest time never refuses past the reset, and the earliest never makes a wait too short.
        trusted.contains(&latest).then_some(Reply { now: earliest, ..reply })
    }
}
