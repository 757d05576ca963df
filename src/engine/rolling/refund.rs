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

pub(super) fn take_back(
    log: Log<'_>,
    admission: Admission<'_>,
    time: Time,
    refund: &mut Refund,
) -> Result<bool, Retry> {
    let (reader, mut head) = (admission.reader, log.tip.head);
    if head.is(Head::SEALED) {
        // What follows this segment starts from its total, so that has to be in place first.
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
        lower_after(own, chain, reader, refund)?;
    }
    let lowered = head.plus(0, head.total().wrapping_sub(refund.units));
    log.tip.head_word.compare_and_swap(head.0, lowered.0).map(|()| true)
}

/// Lowers each entry after `own`, from the first that no earlier try did.
fn lower_after(
    own: Position<'_>,
    chain: Chain<'_>,
    reader: Reader<'_>,
    refund: &mut Refund,
) -> Result<(), Retry> {
    let (frame, period) = (reader.frame, reader.window.period());
    let address = |at: &Position<'_>| core::ptr::from_ref(at.word()).addr();
    let mut newest_first = (own.number..=chain.older.len()).rev().flat_map(|number| {
        let segment = chain.segment(number);
        (0..segment.head.len()).rev().map(move |index| Position { number, segment, index })
    });
    let lowered = refund.progress.and_then(|last| newest_first.find(|at| address(at) == last));
    let mut next = chain.next(lowered.unwrap_or(own));
    while let Some(at) = next {
        period.update(at.word(), |seen| {
            let entry = Entry::from_word(seen, frame);
            let before = entry.before.wrapping_sub(refund.units);
            Entry { before, ..entry }.replacing(seen, frame)
        })?;
        (refund.progress, next) = (Some(address(&at)), chain.next(at));
    }
    period.confirm()
}
