//! The rolling window: what a key spent in this aligned window, and what has not yet expired of
//! the one before.
//!
//! A key's word links to its log of the latest window that it used. The log of the window before
//! is sealed and read where it lies, so nothing is copied at a rollover or when a log grows.

mod append;
mod arena;
mod frame;
mod history;
mod link;
mod log;
mod refund;
mod segment;

use self::append::Append;
use self::arena::Arena;
pub(crate) use self::arena::Room;
use self::frame::Frame;
use self::history::History;
use self::log::Reader;
use self::segment::ROUNDED_CAPACITY;
use super::Retry;
use super::kind::{Charge, Demand, Kind, Mark, Refund};
use super::memory::prefetch_for_write;
use super::table::{Cell, State};
use super::time::{Lag, Moment, Period};
use crate::{Quota, Tally};

pub(super) struct Rolling {
    arena: Arena,
    window: u64,
    tick_shift: u32,
}

impl Room {
    /// Room in each window for `keys` keys of 60 admissions each, or of the limit up to 128.
    pub(crate) fn new(quota: Quota, keys: usize) -> Self {
        const HEADERS: usize = 18;
        // A 32-bit process has addresses for only a few gigabytes in all.
        const MAX_WORDS: usize = if usize::BITS < 64 { 12 << 20 } else { usize::MAX / 4 };
        let limit = quota.limit() as usize;
        // A log that doubles can be half empty. One key with a large limit always has room.
        let (each, one_large) = (limit.clamp(60, 256) + HEADERS, 3 * limit.min(ROUNDED_CAPACITY));
        let words = keys.saturating_mul(each).min(MAX_WORDS) + one_large;
        let chunk_words = (words / 256).clamp(128, 1_024).next_power_of_two();
        // Without an operating system there are few threads, and little memory.
        let cursors = if cfg!(feature = "std") { 64 } else { 4 };
        Self { chunks: words.div_ceil(chunk_words) * 9 / 8 + cursors, chunk_words, cursors }
    }
}

impl Rolling {
    pub(super) fn new(quota: Quota, room: &Room) -> Option<Self> {
        let window = quota.window_millis();
        Some(Self { arena: Arena::new(room)?, window, tick_shift: Frame::tick_shift(window) })
    }

    #[inline(always)]
    fn reader<'a>(&'a self, moment: Moment<'a>) -> Reader<'a> {
        Reader {
            arena: &self.arena,
            frame: Frame::new(moment, self.window, self.tick_shift),
            period: moment.period,
        }
    }
}

/// A refusal has no time to record. The coarse clock will do if no unit can have expired unseen.
#[inline(always)]
fn refuse_cheaply(
    reader: Reader<'_>,
    history: &History<'_>,
    moment: Moment<'_>,
    demand: Demand,
) -> Result<Option<Tally>, Retry> {
    let count = history.count(reader, moment.monotonic()?)?;
    if demand.admits(count.units) || demand.units_before_reset(count.units) > 0 {
        return Ok(None);
    }
    let tally = history.tally(reader, count, demand, moment.now)?;
    history.confirm(reader).map(|()| moment.is_sure_of(tally.reset).then_some(tally))
}

impl Kind for Rolling {
    const SPAN: u64 = 1;

    fn charge(&self, cell: Cell<'_>, moment: Moment<'_>, demand: Demand) -> Result<Charge, Retry> {
        self.charge_usual(cell, moment, demand)
    }

    #[inline(always)]
    fn charge_usual(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        demand: Demand,
    ) -> Result<Charge, Retry> {
        let (reader, history) =
            (self.reader(moment), History::load(cell.state, &self.arena, moment.epoch())?);
        if moment.lag != Lag::NONE && !demand.admits(history.most_units()) {
            if let Some(tally) = refuse_cheaply(reader, &history, moment, demand)? {
                return Ok(Charge { tally, mark: None });
            }
        }
        if let Some((segment, _)) = history.tip {
            // Taking the line from another core overlaps with reading the clock.
            prefetch_for_write(segment.head_word());
        }
        let moment = moment.precise()?;
        let count = history.count(reader, moment.monotonic()?)?;
        let tally = history.tally(reader, count, demand, moment.now)?;
        if !demand.admits(count.units) {
            return history.confirm(reader).map(|()| Charge { tally, mark: None });
        }
        let units = demand.units_above(history.current().total);
        let logged =
            Append { reader, moment, count, units, limit: demand.limit }.commit(cell, &history)?;
        let lumped =
            |time| Tally::new(count.units, moment.now, reader.frame.expiry(time)).overflowed(true);
        Ok(Charge {
            tally: logged.lumped_at.map_or(tally, lumped),
            mark: Some(Mark::at(reader.frame.store(logged.time))),
        })
    }

    fn peek(&self, state: State, moment: Moment<'_>, demand: Demand) -> Result<Tally, Retry> {
        let (reader, history) =
            (self.reader(moment), History::load(state, &self.arena, moment.epoch())?);
        let moment = moment.precise()?;
        let count = history.count(reader, moment.monotonic()?)?;
        let tally = history.tally(reader, count, demand, moment.now)?;
        history.confirm(reader).map(|()| tally)
    }

    fn refund(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        refund: &mut Refund,
    ) -> Result<bool, Retry> {
        refund::give_back(self.reader(moment), cell, moment.precise()?, refund)
    }

    fn is_in_use(&self, state: State, moment: Moment<'_>) -> bool {
        let history = History::load(state, &self.arena, moment.epoch());
        let count =
            history.and_then(|history| history.count(self.reader(moment), moment.monotonic()?));
        count.is_ok_and(|count| count.units > 0)
    }

    fn scrub(&self, period: Period<'_>) -> Result<(), Retry> {
        self.arena.scrub(period)
    }
}
