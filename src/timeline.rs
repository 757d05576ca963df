//! Which window is current. All of a limiter's keys roll over together, in one swap.

use crossbeam_utils::CachePadded;

use crate::atomic::Word;
use crate::clock::{Lag, Source};
use crate::epoch::{Epoch, Stamped};
use crate::period::{Period, Stale};

pub(crate) struct Timeline {
    clock: Source,
    window: u64,
    /// Stamped: the current window's index since 1970.
    current: Word,
    /// Stamped: the latest offset into that window that a rolling window has seen.
    latest: CachePadded<Word>,
}

impl Timeline {
    pub(crate) fn new(clock: Source, window: u64) -> Self {
        let current = Word::new(Stamped::new(Epoch::FIRST, 0).0);
        Self { clock, window, current, latest: CachePadded::default() }
    }

    #[inline(always)]
    pub(crate) fn period(&self) -> Period<'_> {
        Period::load(&self.current)
    }

    /// The moment by the cheapest clock, if that gives the same whole seconds to the window's end.
    #[inline(always)]
    pub(crate) fn glance(&self) -> Option<Moment<'_>> {
        let (now, lag) = self.clock.cheap();
        let moment = self.moment(self.period(), now, lag);
        (moment.is_in_window() && moment.is_sure_of(moment.end)).then_some(moment)
    }

    /// The moment by the precise clock. Rolls over if due, and then calls `scrub`.
    pub(crate) fn settle(&self, scrub: impl FnOnce(Period<'_>) -> Result<(), Stale>) -> Moment<'_> {
        loop {
            // The clock is read last, so a reading behind the words is a step, never a stall.
            let period = self.period();
            let latest = Stamped(self.latest.load()).payload_in(period.epoch()).unwrap_or(0);
            let moment = self.moment(period, self.clock.precise(), Lag::NONE);
            if moment.now < moment.end && !moment.is_far_behind(latest) {
                return moment;
            }
            if let Some(next) = period.roll_to(moment.now / self.window) {
                // Overtaken by another rollover, it leaves the words for their next turn.
                let _ = next.scrub(&self.latest).and_then(|()| scrub(next));
                return self.moment(next, moment.now, Lag::NONE);
            }
        }
    }

    #[inline(always)]
    fn moment<'a>(&'a self, period: Period<'a>, now: u64, lag: Lag) -> Moment<'a> {
        Moment { timeline: self, period, end: (period.index() + 1) * self.window, now, lag }
    }
}

/// A window, and a clock reading from before its end.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    timeline: &'a Timeline,
    pub(crate) period: Period<'a>,
    pub(crate) end: u64,
    pub(crate) now: u64,
    lag: Lag,
}

impl Moment<'_> {
    #[inline(always)]
    pub(crate) fn epoch(self) -> Epoch {
        self.period.epoch()
    }

    #[inline(always)]
    pub(crate) fn start(self) -> u64 {
        self.end - self.timeline.window
    }

    #[inline(always)]
    fn is_in_window(self) -> bool {
        self.end.wrapping_sub(self.now + 1) < self.timeline.window
    }

    /// Whether the reading is more than a window behind the offset `latest`.
    #[inline(always)]
    fn is_far_behind(self, latest: u64) -> bool {
        self.now + self.timeline.window < self.start() + latest
    }

    /// Whether a precise reading would find the later `instant` as many whole seconds away.
    #[inline(always)]
    pub(crate) fn is_sure_of(self, instant: u64) -> bool {
        self.lag.keeps_whole_secs(instant - (self.now + 1))
    }

    /// The same window by the precise clock.
    #[inline(always)]
    pub(crate) fn made_precise(self) -> Result<Self, Stale> {
        if self.lag == Lag::NONE {
            return Ok(self);
        }
        let moment = Self { now: self.timeline.clock.precise(), lag: Lag::NONE, ..self };
        if moment.is_in_window() { Ok(moment) } else { Err(Stale) }
    }

    /// The offset into the window, never behind one that any thread was given before.
    #[inline(always)]
    pub(crate) fn monotonic_offset(self) -> Result<u64, Stale> {
        let offset = self.now.saturating_sub(self.start());
        loop {
            let (seen, latest) = self.period.read(&self.timeline.latest)?;
            if offset <= latest {
                return if self.is_far_behind(latest) { Err(Stale) } else { Ok(latest) };
            }
            if self.period.write(&self.timeline.latest, seen, offset) {
                return Ok(offset);
            }
        }
    }
}
