//! Clears words long before their epochs wrap, so that an old one never looks current.
//!
//! The thread that rolls the window over does one small slice. A tag's epoch wraps after 32,768
//! rollovers, and every slice has had four turns by then.

use super::tag::Tag;
use super::{Table, slots};
use crate::atomic::Word;
use crate::epoch::Stamped;
use crate::lines::Line;
use crate::timeline::{Moment, Stale};

const SLICES: usize = 4_096;

/// Younger words are likely to be reused without our help.
const OLD: u32 = 4_096;

impl Table {
    pub(crate) fn scrub(&self, moment: Moment<'_>) -> Result<(), Stale> {
        // Epochs advance by one or two, so halving them skips no slice.
        let turn = moment.epoch().number() as usize / 2 % SLICES;
        for (tag, value) in slice(self.reached_shards(), turn).flat_map(slots) {
            let seen = Tag(tag.load());
            if seen != Tag::BLANK && seen.age_in(moment.epoch()) >= OLD {
                clear(tag, seen.0, Tag::BLANK.0, moment)?;
            }
            scrub_value(value, moment)?;
        }
        let mut counters = slice(self.reached_overflow(), turn).flat_map(|line| &line.0);
        counters.try_for_each(|counter| scrub_value(counter, moment))
    }
}

/// The lines whose turn it is. A line keeps its turn when the table's reach grows.
fn slice(lines: &[Line], turn: usize) -> impl Iterator<Item = &Line> {
    const LINES_PER_PAGE: usize = 64;
    lines.chunks(LINES_PER_PAGE).skip(turn).step_by(SLICES).flatten()
}

fn scrub_value(word: &Word, moment: Moment<'_>) -> Result<(), Stale> {
    let seen = Stamped(word.load());
    if seen.payload() != 0 && moment.epoch().since(seen.epoch()) >= OLD {
        // The epoch stays, so that a swap prepared before the word's first use still fails.
        clear(word, seen.0, Stamped::new(seen.epoch(), 0).0, moment)?;
    }
    Ok(())
}

fn clear(word: &Word, seen: u64, cleared: u64, moment: Moment<'_>) -> Result<(), Stale> {
    moment.confirm()?;
    // If the swap fails, a key has taken the word, which serves as well.
    let _ = word.swap_from(seen, cleared);
    Ok(())
}
