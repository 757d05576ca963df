//! The rolling window: a key's admissions in a log, of which those of the last window's length count.
//!
//! | Module | Job |
//! |---|---|
//! | `history` | The interface that both kinds of log implement |
//! | `short`, `link` | A log that fits in the key's word, and how that word is laid out |
//! | `log`, `segment` | A log in the arena, and how its newest piece is added to |
//! | `chain`, `growth`, `refund` | Searching all of its pieces, adding a piece, and taking units out |
//! | `arena`, `frame` | The memory for segments, and the arithmetic of times |

mod arena;
mod chain;
mod frame;
mod growth;
mod history;
mod link;
mod log;
mod refund;
mod segment;
mod short;

use core::num::NonZeroU32;

use self::arena::Arena;
pub(crate) use self::arena::Room;
use self::frame::{Frame, Time};
use self::history::{Admission, Anchor, Count, History, Reader};
use self::link::Link;
use self::log::Log;
use super::Retry;
use super::kind::{Charge, Demand, Kind, Mark, Refund};
use super::table::{Cell, State};
use super::time::{Moment, Period, Window};
use crate::{Quota, Tally};

pub(super) struct Rolling {
    arena: Arena,
    window: u64,
    tick_shift: u32,
}

impl Room {
    /// Room in each window for `keys` keys of 60 admissions each, or of the limit up to 128.
    pub(crate) fn new(quota: Quota, keys: usize) -> Self {
        // A 32-bit process has addresses for only a few gigabytes in all.
        const MAX_WORDS: usize =
            if usize::BITS < 64 { 12 << 20 } else { (link::MAX_WORDS * 2 / 5) as usize };
        let limit = quota.limit() as usize;
        // A log's segments can be half empty, and so can the chunks that a long one takes.
        let (each, one_large) =
            (2 * limit.clamp(60, growth::PROVIDED_ENTRIES) + 8, 2 * growth::most_words(limit));
        let words = keys.saturating_mul(each).min(MAX_WORDS) + one_large;
        let chunk_words = (words / 256).clamp(128, 4_096).next_power_of_two();
        // Without an operating system there are few threads, and little memory.
        let cursors = if cfg!(feature = "std") { 64 } else { 4 };
        Self { chunks: words.div_ceil(chunk_words) + cursors, chunk_words, cursors }
    }
}

/// Evaluates `$body` with `$history` bound to the log that `$anchor` holds or leads to.
macro_rules! with_history {
    ($reader:expr, $anchor:expr, |$history:ident| $body:expr) => {
        if $anchor.link().is_segment() {
            let $history = Log::load($reader, $anchor.link(), $anchor.is_current)?;
            $body
        } else {
            let $history = $anchor.link().short($reader.frame);
            $body
        }
    };
}

impl Rolling {
    pub(super) fn new(quota: Quota, room: &Room) -> Option<Self> {
        let window = quota.window_millis();
        Some(Self { arena: Arena::new(room)?, window, tick_shift: Frame::tick_shift(window) })
    }

    #[inline(always)]
    fn reader<'a>(&'a self, window: Window<'a>, tick_shift: u32) -> Reader<'a> {
        Reader { arena: &self.arena, frame: Frame::new(window, self.window, tick_shift), window }
    }

    #[inline(always)]
    fn read<'a>(&'a self, state: State, moment: Moment<'a>) -> (Reader<'a>, Anchor) {
        (self.reader(moment.window(), self.tick_shift), Anchor::new(state, moment.epoch()))
    }

    /// This is too long to inline into every caller. All of its arguments fit in registers.
    #[inline(never)]
    fn charge_segment(
        &self,
        window: Window<'_>,
        link: Link,
        cost: u32,
        limit: u32,
    ) -> Result<Outcome, Retry> {
        let reader = self.reader(window, 0);
        let log = Log::load(reader, link, true)?;
        let demand = Demand::on_window(cost, limit);
        charge_briefly(log, reader, demand, |count| log.append(reader, count, cost))
    }
}

/// What a call found and did.
#[derive(Clone, Copy)]
struct Outcome {
    counted: u32,
    /// The time of the unit that Reset waits for.
    awaited: Time,
    /// If the cost was spent, its entry has this time or a later one.
    logged: Option<NonZeroU32>,
}

impl Outcome {
    /// The outcome of spending nothing, if Reset waits for the oldest unit.
    #[inline(always)]
    fn of(count: Count) -> Self {
        let awaited = if count.units == 0 { count.now.time } else { count.oldest };
        Self { counted: count.units, awaited, logged: None }
    }

    /// The outcome of spending nothing, whichever unit Reset waits for. The caller has yet to
    /// confirm the history.
    #[inline(always)]
    fn under(demand: Demand, history: impl History, reader: Reader<'_>, count: Count) -> Self {
        let awaited = match demand.units_before_reset(count.units.into()) {
            _ if demand.can_never_fit() => count.now.time,
            0 => return Self::of(count),
            older => history.time_of(reader, count, older as u32),
        };
        Self { awaited, ..Self::of(count) }
    }

    #[inline(always)]
    fn logged_at(self, time: Time) -> Self {
        Self { logged: NonZeroU32::new(time), ..self }
    }

    #[inline(always)]
    fn charge(self, frame: Frame, reading: u64, is_inexact: bool) -> Charge {
        let tally = Tally::new(self.counted.into(), reading, frame.expiry(self.awaited));
        Charge {
            tally: tally.overflowed(is_inexact),
            mark: self.logged.map(|time| Mark::at(frame.store(time.get()))),
        }
    }
}

/// Fails where the call would need a search or a new segment.
#[inline(always)]
fn charge_briefly(
    history: impl History,
    reader: Reader<'_>,
    demand: Demand,
    add: impl FnOnce(Count) -> Result<Option<Time>, Retry>,
) -> Result<Outcome, Retry> {
    let count = history.count_quickly(reader, reader.frame.now(reader.window)?).ok_or(Retry)?;
    if demand.admits(count.units.into()) {
        Ok(Outcome::of(count).logged_at(add(count)?.ok_or(Retry)?))
    } else if demand.units_before_reset(count.units.into()) == 0 {
        history.confirm(reader).map(|()| Outcome::of(count))
    } else {
        Err(Retry)
    }
}

/// Also says whether the key's units became a lump.
#[inline(always)]
fn charge(
    history: impl History,
    reader: Reader<'_>,
    cell: Cell<'_>,
    demand: Demand,
) -> Result<(Outcome, bool), Retry> {
    let count = history.count(reader, reader.frame.now(reader.window)?)?;
    if !demand.admits(count.units.into()) {
        let outcome = Outcome::under(demand, history, reader, count);
        return history.confirm(reader).map(|()| (outcome, false));
    }
    let admission = Admission {
        reader,
        cell,
        count,
        units: demand.units_above(count.units),
        limit: demand.limit,
    };
    // An overdraft that is cut short at `u32::MAX` makes a lump, so that the older units last as long
    // as the part that was cut would have.
    if admission.units == demand.cost {
        let logged = match history.add(admission)? {
            None => history.grow(admission)?,
            added => added,
        };
        if let Some(time) = logged {
            return Ok((Outcome::of(count).logged_at(time), false));
        }
    }
    let awaited = lump(history, admission)?;
    Ok((Outcome { awaited, ..Outcome::of(count) }.logged_at(count.now.time), true))
}

fn grow_or_lump(history: impl History, admission: Admission<'_>) -> Result<Time, Retry> {
    history.grow(admission)?.map_or_else(|| lump(history, admission), Ok)
}

/// Holds all of the key's units as if they were admitted now or a little later, and returns when.
#[inline(always)]
fn lump(history: impl History, admission: Admission<'_>) -> Result<Time, Retry> {
    let frame = admission.reader.frame;
    let link = Link::lump(admission.count.now.time, admission.count.units + admission.units, frame);
    history.replace(admission, link, true).map(|()| link.short(frame).time)
}

impl Kind for Rolling {
    const SPAN: u64 = 1;

    #[inline(always)]
    fn charge(&self, cell: Cell<'_>, moment: Moment<'_>, demand: Demand) -> Result<Charge, Retry> {
        let (reader, anchor) = self.read(cell.state, moment);
        let (outcome, is_lump) =
            with_history!(reader, anchor, |history| charge(history, reader, cell, demand))?;
        Ok(outcome.charge(
            reader.frame,
            moment.now,
            is_lump || anchor.inexact(outcome.counted) != 0,
        ))
    }

    #[inline(always)]
    fn charge_usual(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        demand: Demand,
    ) -> Result<Charge, Retry> {
        let (reader, anchor) =
            (self.reader(moment.window(), 0), Anchor::new(cell.state, moment.epoch()));
        let outcome = if self.tick_shift > 0 {
            return Err(Retry);
        } else if anchor.is_exact_and_short() {
            let short = anchor.link().short(reader.frame);
            let admission =
                |count| Admission { reader, cell, count, units: demand.cost, limit: demand.limit };
            charge_briefly(short, reader, demand, |count| short.add(admission(count)))?
        } else if anchor.is_exact_and_open() {
            self.charge_segment(reader.window, anchor.link(), demand.cost, demand.limit)?
        } else {
            return Err(Retry);
        };
        Ok(outcome.charge(reader.frame, moment.now, false))
    }

    fn peek(&self, state: State, moment: Moment<'_>, demand: Demand) -> Result<Tally, Retry> {
        let (reader, anchor) = self.read(state, moment);
        let outcome = with_history!(reader, anchor, |history| {
            let count = history.count(reader, reader.frame.now(reader.window)?)?;
            let outcome = Outcome::under(demand, history, reader, count);
            history.confirm(reader).map(|()| outcome)
        })?;
        Ok(outcome.charge(reader.frame, moment.now, anchor.inexact(outcome.counted) != 0).tally)
    }

    fn refund(
        &self,
        cell: Cell<'_>,
        moment: Moment<'_>,
        refund: &mut Refund,
    ) -> Result<bool, Retry> {
        let (reader, anchor) = self.read(cell.state, moment);
        with_history!(reader, anchor, |history| {
            let (now, time) = (reader.frame.now(reader.window)?, reader.frame.load(refund.mark));
            if time <= now.cutoff {
                return Ok(false);
            }
            history.take_back(reader, cell, time, refund)
        })
    }

    fn is_in_use(&self, state: State, moment: Moment<'_>) -> bool {
        let nothing = Demand::on_window(0, u32::MAX);
        self.peek(state, moment, nothing).is_ok_and(|tally| tally.counted > 0)
    }

    fn scrub(&self, period: Period<'_>) -> Result<(), Retry> {
        self.arena.scrub(period)
    }
}
