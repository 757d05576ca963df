use super::{Epoch, Lag, Period, Timeline};
use crate::engine::Retry;

/// A window, and a clock reading from before its end. Times are Unix milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub(super) timeline: &'a Timeline,
    pub(crate) period: Period<'a>,
    pub(crate) end: u64,
    pub(crate) now: u64,
    /// How far `now` may be behind the true time.
    pub(crate) lag: Lag,
}

impl<'a> Moment<'a> {
    #[inline(always)]
    pub(crate) fn epoch(self) -> Epoch {
        self.period.epoch()
    }

    #[inline(always)]
    pub(crate) fn start(self) -> u64 {
        self.end - self.timeline.length
    }

    /// How many windows ago the one with this epoch and end was current, if no step came between.
    pub(crate) fn windows_since(self, epoch: Epoch, end: u64) -> Option<u64> {
        let windows = epoch.until(self.epoch().stamp(0));
        (end + windows * self.timeline.length == self.end).then_some(windows)
    }

    /// Whether the true time is before the later `instant` too, and by as many whole seconds.
    #[inline(always)]
    pub(crate) fn is_sure_of(self, instant: u64) -> bool {
        self.lag.keeps_whole_secs(instant - (self.now + 1))
    }

    /// The coarse clock will do unless its lag could hide the window's end, or change a wait in seconds.
    #[inline(always)]
    pub(crate) fn sure_of_end(self) -> Result<Self, Retry> {
        if self.is_sure_of(self.end) { Ok(self) } else { self.precise() }
    }

    /// The same window by the precise clock, which is read now unless it is the only one.
    #[inline(always)]
    pub(crate) fn precise(self) -> Result<Self, Retry> {
        if self.lag == Lag::NONE {
            return Ok(self);
        }
        self.timeline.moment(self.period, self.timeline.clock.precise(), Lag::NONE)
    }

    #[inline(always)]
    pub(crate) fn window(self) -> Window<'a> {
        Window { timeline: self.timeline, period: self.period.bits() }
    }
}

/// A moment without its reading. It can be passed to a function in two registers.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    timeline: &'a Timeline,
    period: u64,
}

impl<'a> Window<'a> {
    #[inline(always)]
    pub(crate) fn period(self) -> Period<'a> {
        self.timeline.period_as(self.period)
    }

    #[inline(always)]
    pub(crate) fn epoch(self) -> Epoch {
        self.period().epoch()
    }

    #[inline(always)]
    pub(crate) fn end(self) -> u64 {
        self.timeline.end(self.period())
    }

    /// The time by which a rolling window or a token bucket counts. It is never before the window's
    /// start, or behind one that any thread was given before.
    #[inline(always)]
    pub(crate) fn latest(self) -> Result<u64, Retry> {
        self.timeline.latest(self.period())
    }
}
