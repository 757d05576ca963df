//! Taking units out of a log in the arena.
//!
//! Each later entry is lowered first and the total last. In between, the units seem to have been
//! admitted later than they were, so a race can only leave them counted longer.

use super::chain::{Chain, Position};
use super::frame::Time;
use super::history::{Admission, History, Reader};
use super::log::Log;
use super::segment::{Entry, Head};
use crate::engine::Retry;
use crate::engine::kind::Refund;
use crate::engine::table::Cell;

pub(super) fn take_back(
    log: Log<'_>,
    reader: Reader<'_>,
    cell: Cell<'_>,
    time: Time,
    refund: &mut Refund,
) -> Result<bool, Retry> {
    let mut head = log.tip.head;
    if head.is(Head::SEALED) {
        // Its total is final, as the next segment starts from it. Put that one in place, and try there.
        let count = log.count(reader, reader.frame.now(reader.window)?)?;
        let admission = Admission { reader, cell, count, units: 0, limit: refund.limit };
        return super::grow_or_lump(log, admission).and(Err(Retry));
    }
    let chain = log.chain(reader);
    let own = chain
        .after(time - 1)
        .filter(|own| chain.units_from(own.entry(reader.frame)) >= refund.units);
    log.confirm(reader)?;
    let Some(own) = own else { return Ok(false) };
    if chain.next(own).is_some() {
        if !head.is(Head::LOWERED) {
            // From here on these entries are not copied, so they stay where this call finds them.
            log.tip.head_word.compare_and_swap(head.0, head.marked(Head::LOWERED).0)?;
            head = head.marked(Head::LOWERED);
        }
        lower_after(own, chain, reader, time, refund)?;
    }
    let lowered = head.plus(0, head.total().wrapping_sub(refund.units));
    log.tip.head_word.compare_and_swap(head.0, lowered.0).map(|()| true)
}

/// Lowers each entry after `own`, going on from where an earlier try stopped. Each swap moves the
/// units into the entry that it lowers.
fn lower_after(
    own: Position<'_>,
    chain: Chain<'_>,
    reader: Reader<'_>,
    mut held_at: Time,
    refund: &mut Refund,
) -> Result<(), Retry> {
    let (frame, period) = (reader.frame, reader.window.period());
    let address = |at: &Position<'_>| core::ptr::from_ref(at.word()).addr();
    let mut newest_first = (own.number..=chain.older.len()).rev().flat_map(|number| {
        let segment = chain.segment(number);
        (0..segment.head.len()).rev().map(move |index| Position { number, segment, index })
    });
    let lowered = refund.progress.and_then(|last| newest_first.find(|at| address(at) == last));
    let mut holder = lowered.unwrap_or(own);
    while let Some(at) = chain.next(holder) {
        let seen = at.word().load();
        let (entry, previous) = (Entry::from_word(seen, frame), holder.entry(frame));
        // Once the entry that holds the units has expired, an admission may take their room, and
        // the entries' words.
        if held_at <= frame.now(reader.window)?.cutoff {
            return Err(Retry);
        }
        // Where entries have the same time, the units may be in any of them. None gives up more than
        // it has.
        let held = entry.before.wrapping_sub(previous.before);
        let units = if entry.time == previous.time { refund.units.min(held) } else { refund.units };
        let lowered = Entry { before: entry.before.wrapping_sub(units), ..entry };
        period.confirm()?;
        if at.word().compare_and_swap(seen, lowered.replacing(seen, frame)).is_ok() {
            (refund.progress, holder, held_at) = (Some(address(&at)), at, entry.time);
        }
    }
    period.confirm()
}
