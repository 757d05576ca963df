//! Which window is current. All of a limiter's keys roll over together, in one swap.

use crossbeam_utils::CachePadded;

use crate::atomic::Word;
use crate::clock::{Lag, Source};
use crate::epoch::{Epoch, Stamped};

/// The window moved on during an attempt, which has to start again.
#[derive(Debug)]
pub(crate) struct Stale;

pub(crate) struct Timeline {
    clock: Source,
    window: u64,
    /// Stamped: the current window's index since 1970.
    period: Word,
    /// Stamped: the latest offset into that window that a rolling window has seen.
    latest: CachePadded<Word>,
}

impl Timeline {
    pub(crate) fn new(clock: Source, window: u64) -> Self {
        let period = Word::new(Stamped::new(Epoch::FIRST, 0).0);
        Self { clock, window, period, latest: CachePadded::default() }
    }

    #[inline]
    pub(crate) fn epoch(&self) -> Epoch {
        Stamped(self.period.load()).epoch()
    }

    /// The moment by the cheapest clock, if that gives the same whole seconds to the window's end.
    #[inline(always)]
    pub(crate) fn glance(&self) -> Option<Moment<'_>> {
        let (now, lag) = self.clock.cheap();
        let moment = self.moment(Stamped(self.period.load()), now, lag);
        (moment.is_in_window() && moment.is_sure_of(moment.end())).then_some(moment)
    }

    /// The moment by the precise clock. Rolls over if due, and then calls `opened`.
    pub(crate) fn settle(&self, opened: impl FnOnce(Moment<'_>)) -> Moment<'_> {
        loop {
            // The clock is read last, so a reading behind the words is a step, never a stall.
            let period = Stamped(self.period.load());
            let latest = Stamped(self.latest.load()).payload_in(period.epoch()).unwrap_or(0);
            let moment = self.moment(period, self.clock.precise(), Lag::NONE);
            if moment.now < moment.end() && !moment.is_far_behind(latest) {
                return moment;
            }
            let index = moment.now / self.window;
            // Skipping an epoch keeps an ancient window from passing for the previous one.
            let rollovers = if index == period.payload() + 1 { 1 } else { 2 };
            let next = Stamped::new(period.epoch().offset(rollovers), index);
            if self.period.swap_from(period.0, next.0) {
                let moment = self.moment(next, moment.now, Lag::NONE);
                opened(moment);
                return moment;
            }
        }
    }

    #[inline(always)]
    fn moment(&self, period: Stamped, now: u64, lag: Lag) -> Moment<'_> {
        Moment { timeline: self, period, end: (period.payload() + 1) * self.window, now, lag }
    }
}

/// A window, and a clock reading from before its end.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    timeline: &'a Timeline,
    period: Stamped,
    end: u64,
    now: u64,
    lag: Lag,
}

impl Moment<'_> {
    #[inline(always)]
    pub(crate) fn period(self) -> Stamped {
        self.period
    }

    #[inline(always)]
    pub(crate) fn epoch(self) -> Epoch {
        self.period.epoch()
    }

    #[inline(always)]
    pub(crate) fn now(self) -> u64 {
        self.now
    }

    #[inline(always)]
    pub(crate) fn start(self) -> u64 {
        self.end - self.timeline.window
    }

    #[inline(always)]
    pub(crate) fn end(self) -> u64 {
        self.end
    }

    #[inline(always)]
    fn is_in_window(self) -> bool {
        self.end.wrapping_sub(self.now + 1) < self.timeline.window
    }

    /// Whether the reading is more than a window behind the offset `latest`.
    #[inline]
    fn is_far_behind(self, latest: u64) -> bool {
        self.now + self.timeline.window < self.start() + latest
    }

    #[inline(always)]
    pub(crate) fn is_precise(self) -> bool {
        self.lag == Lag::NONE
    }

    /// Whether a precise reading would find the later `instant` as many whole seconds away.
    #[inline(always)]
    pub(crate) fn is_sure_of(self, instant: u64) -> bool {
        self.lag.keeps_whole_secs(instant - (self.now + 1))
    }

    /// The same window by the precise clock.
    #[inline]
    pub(crate) fn made_precise(self) -> Result<Self, Stale> {
        if self.is_precise() {
            return Ok(self);
        }
        let moment = Self { now: self.timeline.clock.precise(), lag: Lag::NONE, ..self };
        if moment.is_in_window() { Ok(moment) } else { Err(Stale) }
    }

    /// Succeeds only if no later epoch wrote anything that was loaded before this call.
    #[inline(always)]
    pub(crate) fn confirm(self) -> Result<(), Stale> {
        if self.timeline.period.load() == self.period.0 { Ok(()) } else { Err(Stale) }
    }

    /// Loads a stamped word, for a later swap, and its payload in this epoch.
    #[inline(always)]
    pub(crate) fn read(self, word: &Word) -> Result<(u64, u64), Stale> {
        let seen = Stamped(word.load());
        if seen.epoch() == self.epoch() {
            return Ok((seen.0, seen.payload()));
        }
        // Epochs wrap, so only the timeline can tell an older one from a newer one.
        self.confirm()?;
        Ok((seen.0, 0))
    }

    /// Swaps `payload` into a stamped word that still holds `seen`.
    #[inline(always)]
    #[must_use]
    pub(crate) fn write(self, word: &Word, seen: u64, payload: u64) -> bool {
        word.swap_from(seen, Stamped::new(self.epoch(), payload).0)
    }

    /// Applies `change` to a word that a later epoch may reuse, and returns the result.
    #[inline]
    pub(crate) fn update(self, word: &Word, change: impl Fn(u64) -> u64) -> Result<u64, Stale> {
        loop {
            let seen = word.load();
            self.confirm()?;
            let new = change(seen);
            if new == seen || word.swap_from(seen, new) {
                return Ok(new);
            }
        }
    }

    /// The offset into the window, never behind one that any thread was given before.
    #[inline]
    pub(crate) fn monotonic_offset(self) -> Result<u64, Stale> {
        let offset = self.now.saturating_sub(self.start());
        loop {
            let (seen, latest) = self.read(&self.timeline.latest)?;
            if offset <= latest {
                return if self.is_far_behind(latest) { Err(Stale) } else { Ok(latest) };
            }
            if self.write(&self.timeline.latest, seen, offset) {
                return Ok(offset);
            }
        }
    }
}
