//! Clears words long before their epochs wrap, so that an old one never looks current.
//!
//! The thread that rolls the window over does one small slice. A tag's epoch wraps after 32,768
//! rollovers, and every slice has had four turns by then.

use super::Table;
use super::extent::Extent;
use super::shard::Shard;
use super::tag::Tag;
use crate::epoch::Stamped;
use crate::lines::Line;
use crate::period::{OLD, Period, Stale};

const SLICES: usize = 4_096;

impl Table {
    pub(crate) fn scrub(&self, period: Period<'_>) -> Result<(), Stale> {
        period.update(&self.extent, |seen| match period.finds_old(seen) {
            true => Extent(Stamped(seen)).starting(period.epoch().offset(-2)).0.0,
            false => seen,
        })?;
        // Epochs advance by one or two, so halving them skips no slice.
        let turn = period.epoch().number() as usize / 2 % SLICES;
        // Smaller levels are never used again.
        let top = &self.lines[self.levels[self.extent().top()].lines()];
        for (tag, word) in slice(top, turn).flat_map(|line| Shard(line).slots()) {
            let is_old = |seen| Tag(seen).age_in(period.epoch()) >= OLD;
            period.update(tag, |seen| if is_old(seen) { Tag::BLANK.0 } else { seen })?;
            period.scrub(word)?;
        }
        let mut counters = slice(self.overflow_lines(), turn).flatten();
        counters.try_for_each(|counter| period.scrub(counter))
    }
}

fn slice(lines: &[Line], turn: usize) -> impl Iterator<Item = &Line> {
    lines.chunks(lines.len() / SLICES + 1).nth(turn).into_iter().flatten()
}
