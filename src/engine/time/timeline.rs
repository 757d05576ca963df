//! Which window is current. All of a limiter's keys roll over together, in one swap.

use crossbeam_utils::CachePadded;

use super::lease::Lease;
use super::{Epoch, Lag, Moment, Period, Source};
use crate::Quota;
use crate::engine::Retry;
use crate::engine::memory::Word;
use crate::quota::DAY_MILLIS;

pub(crate) struct Timeline {
    pub(super) clock: Source,
    lag: Lag,
    quota: Quota,
    /// Every window ends on a multiple of this many milliseconds.
    step: u64,
    /// The length of a window, or of the longest one.
    pub(super) length: u64,
    /// How far before a window's end a reading can be without counting as a large step back.
    reach: u64,
    /// The same for a reading that was taken before the period was loaded.
    resumable: u64,
    /// For how many windows after its own a count can matter.
    span: u64,
    period: Word,
    latest: CachePadded<Latest>,
}

/// Where counts outlast a window, every reading passes through here before it is used.
#[derive(Default)]
struct Latest {
    /// Stamped: the latest reading in this epoch, or the window's start if that is later.
    millis: Word,
    /// A [`Lease`], stored after its millisecond was. While it holds, nobody needs the clock.
    lease: Word,
}

impl Timeline {
    pub(crate) fn new(clock: Source, quota: Quota, length: u64, span: u64) -> Self {
        Self {
            lag: if span == 0 { clock.lag() } else { Lag::NONE },
            clock,
            quota,
            step: if quota.is_monthly() { DAY_MILLIS } else { length },
            length,
            reach: length + quota.window_millis(),
            // In a window longer than the quota's, it could be from before a large step back.
            resumable: if length <= quota.window_millis() { length } else { 0 },
            span,
            period: Word::default(),
            latest: CachePadded::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn period(&self) -> Period<'_> {
        Period::load(&self.period)
    }

    #[inline(always)]
    pub(super) fn period_as(&self, bits: u64) -> Period<'_> {
        Period::from_bits(&self.period, bits)
    }

    /// In Unix milliseconds.
    #[inline(always)]
    pub(super) fn end(&self, period: Period<'_>) -> u64 {
        period.end() * self.step
    }

    /// The moment by the cheapest clock that the kind of quota can use, unless a rollover is due.
    #[inline(always)]
    pub(crate) fn moment_for<'a>(
        &'a self,
        span: u64,
        period: Period<'a>,
    ) -> Result<Moment<'a>, Retry> {
        if span == 0 {
            return self.glance(period);
        }
        let now = match Lease(self.latest.lease.load()).holds().then(|| self.latest(period)) {
            Some(Ok(latest)) => latest,
            _ => self.read(period)?,
        };
        Ok(Moment { timeline: self, period, end: self.end(period), now, lag: Lag::NONE })
    }

    pub(crate) fn span(&self) -> u64 {
        self.span
    }

    #[inline(always)]
    pub(super) fn latest(&self, period: Period<'_>) -> Result<u64, Retry> {
        period.epoch().unstamp(self.latest.millis.load()).ok_or(Retry)
    }

    /// Reads the precise clock, and publishes the reading with its lease.
    #[inline(never)]
    fn read(&self, period: Period<'_>) -> Result<u64, Retry> {
        let (now, lease) = self.clock.leased();
        let latest = match self.latest(period) {
            Ok(latest) if latest == now && now < self.end(period) => latest,
            _ => self.publish(self.moment(period, now, Lag::NONE)?)?,
        };
        // After a small step back, the latest time is not the clock's, and must not pass for it.
        if latest == now && lease != Lease::NONE {
            self.latest.lease.store(lease.0);
        }
        Ok(now)
    }

    /// Brings the latest time up to the moment's, and returns it.
    #[inline(always)]
    fn publish(&self, moment: Moment<'_>) -> Result<u64, Retry> {
        let now = moment.now.max(moment.start());
        loop {
            let (seen, latest) = moment.period.read(&self.latest.millis)?;
            let stamped = moment.epoch().stamp(now.max(latest));
            if self.is_far_behind(moment, latest) {
                return Err(Retry);
            } else if stamped == seen || self.latest.millis.compare_and_swap(seen, stamped).is_ok()
            {
                return Ok(now.max(latest));
            }
        }
    }

    /// The moment by the coarse clock, unless that reading calls for a rollover.
    #[inline(always)]
    pub(crate) fn glance<'a>(&'a self, period: Period<'a>) -> Result<Moment<'a>, Retry> {
        self.moment(period, self.clock.cheap(), self.lag)
    }

    /// The moment by a `reading` that was taken earlier in the same call, if
    /// that is in the current window.
    #[inline(always)]
    pub(crate) fn resume(&self, reading: u64) -> Result<Moment<'_>, Retry> {
        self.moment_within(self.resumable, self.period(), reading, self.lag)
    }

    #[inline(always)]
    pub(super) fn moment<'a>(
        &'a self,
        period: Period<'a>,
        now: u64,
        lag: Lag,
    ) -> Result<Moment<'a>, Retry> {
        self.moment_within(self.reach, period, now, lag)
    }

    #[inline(always)]
    fn moment_within<'a>(
        &'a self,
        reach: u64,
        period: Period<'a>,
        now: u64,
        lag: Lag,
    ) -> Result<Moment<'a>, Retry> {
        let end = self.end(period);
        let is_in_reach = end.wrapping_sub(now + 1) < reach;
        if is_in_reach { Ok(Moment { timeline: self, period, end, now, lag }) } else { Err(Retry) }
    }

    /// The moment by the precise clock. Rolls over if that is due, and then calls `scrub` for
    /// each epoch that it started or skipped.
    pub(crate) fn catch_up(
        &self,
        scrub: impl Fn(Epoch, Period<'_>) -> Result<(), Retry>,
    ) -> Result<Moment<'_>, Retry> {
        // The clock is read last, so a reading behind the words is a step, never a stall.
        let period = self.period();
        let latest = if self.span == 0 { 0 } else { period.read(&self.latest.millis)?.1 };
        let (now, lag) = (self.clock.precise(), self.lag);
        let published =
            |moment| if self.span == 0 { Ok(moment) } else { self.publish(moment).and(Ok(moment)) };
        match self.moment(period, now, lag) {
            Ok(moment) if !self.is_far_behind(moment, latest) => return published(moment),
            _ => {}
        }
        let end = match self.quota.is_monthly() {
            true => self.quota.window_end(now) / self.step,
            false => now / self.step + 1,
        };
        // After a step back or a long silence, one epoch more than the span outlasts every count.
        let windows =
            end.checked_sub(period.end()).filter(|windows| (1..=self.span).contains(windows));
        let epochs = windows.unwrap_or(self.span + 1);
        let next = period.roll_over(end, epochs)?;
        (0..epochs).try_for_each(|back| scrub(next.epoch().minus(back), next))?;
        published(self.moment(next, now, lag)?)
    }

    pub(crate) fn scrub(&self, period: Period<'_>) -> Result<(), Retry> {
        period.scrub(&self.latest.millis)
    }

    /// Whether the reading is more than the quota's window behind `latest`.
    #[inline(always)]
    fn is_far_behind(&self, moment: Moment<'_>, latest: u64) -> bool {
        moment.now + self.quota.window_millis() < latest
    }
}

#[cfg(all(test, not(ratewindow_loom), feature = "std"))]
mod tests {
    use super::*;

    #[test]
    fn a_latest_time_that_is_ahead_of_the_clock_gets_no_lease() {
        let quota = Quota::per_day(60).rolling();
        let timeline = Timeline::new(Source::system().unwrap(), quota, DAY_MILLIS, 1);
        let Ok(moment) = timeline.catch_up(|_, _| Ok(())) else { panic!("nothing races") };
        let ahead = moment.now + 3_600_000;
        timeline.latest.millis.store(moment.epoch().stamp(ahead));
        for _ in 0..1_000 {
            // An error means that midnight has just passed.
            let now = timeline.moment_for(1, moment.period).map_or(0, |moment| moment.now);
            assert!(now < ahead);
        }
    }
}
