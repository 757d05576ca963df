//! Finds each key one stamped word of its own for the current epoch.
//!
//! Within an epoch the table is insert-only. A key visits shards in a fixed order and claims the
//! first free slot, so racing threads agree on that slot. At a rollover every slot becomes free.

mod scrub;
mod shape;
mod tag;

use alloc::boxed::Box;
use core::array;

use prefetch_index::prefetch_index;

use self::shape::{LAST_PART_PROBES, Part, SLOTS_PER_SHARD, stir};
use self::tag::Tag;
use crate::atomic::Word;
use crate::epoch::Epoch;
use crate::lines::{Line, Lines, WORDS_PER_LINE};
use crate::timeline::{Moment, Stale};

/// Where a key's state is kept.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    pub(crate) word: &'a Word,
    /// The table is full, and other keys use this word too.
    pub(crate) shared: bool,
}

/// Where a walk along a key's shards ended.
enum Stop<'a> {
    Cell(Cell<'a>),
    /// The key has no slot so far, and this shard of this part has a free one.
    Room(&'a Line, usize),
}

pub(crate) struct Table {
    /// The parts' shards, then the overflow counters.
    lines: Lines,
    parts: Box<[Part]>,
    overflow: Part,
    /// The index of the deepest part ever written to. Nothing touches the pages beyond it.
    reach: Word,
}

impl Table {
    /// A larger `growth` makes for fewer probes, a smaller one for finer steps of memory.
    pub(crate) fn new(max_keys: usize, growth: usize) -> Option<Self> {
        let parts = shape::parts(max_keys, growth).into_boxed_slice();
        let overflow = Part { start: parts.last()?.end(), len: shape::overflow_lines(max_keys) };
        Some(Self {
            lines: Lines::zeroed(overflow.end())?,
            parts,
            overflow,
            reach: Word::default(),
        })
    }

    /// No two tables that are alive have the same address.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.lines.as_ptr().addr()
    }

    /// How many cells there are, shared ones included.
    pub(crate) fn cells(&self) -> usize {
        self.overflow.start * SLOTS_PER_SHARD + self.overflow.len * WORDS_PER_LINE
    }

    /// The key's cell in `epoch`, if it has one. Only a later confirmation makes the answer sure.
    #[inline(always)]
    pub(crate) fn find(&self, hash: u64, epoch: Epoch) -> Option<Cell<'_>> {
        match self.walk(hash, epoch) {
            Stop::Cell(cell) => Some(cell),
            Stop::Room(..) => None,
        }
    }

    /// The key's cell, taking a slot for it if it has none.
    #[inline(always)]
    pub(crate) fn claim(&self, hash: u64, moment: Moment<'_>) -> Result<Cell<'_>, Stale> {
        loop {
            match self.walk(hash, moment.epoch()) {
                Stop::Cell(cell) => {
                    if cell.shared {
                        // A later epoch may have taken the key's own slot from under the walk.
                        moment.confirm()?;
                    }
                    return Ok(cell);
                }
                Stop::Room(shard, part) => {
                    if let Some(word) = self.take_slot(shard, part, hash, moment)? {
                        return Ok(Cell { word, shared: false });
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn walk(&self, hash: u64, epoch: Epoch) -> Stop<'_> {
        let tag = Tag::new(hash, epoch);
        let mut probe = hash;
        for (depth, part) in self.parts.iter().enumerate() {
            if let Some(stop) = visit(&self.lines[part.pick(probe)], depth, tag, epoch) {
                return stop;
            }
            probe = stir(probe);
        }
        let depth = self.parts.len() - 1;
        for _ in 1..LAST_PART_PROBES {
            let shard = &self.lines[self.parts[depth].pick(probe)];
            if let Some(stop) = visit(shard, depth, tag, epoch) {
                return stop;
            }
            probe = stir(probe);
        }
        let counters = &self.lines[self.overflow.pick(probe)].0;
        Stop::Cell(Cell { word: &counters[hash as usize % WORDS_PER_LINE], shared: true })
    }

    /// Claims the shard's first free slot. `None` if other keys filled the shard first.
    #[inline]
    fn take_slot<'a>(
        &self,
        shard: &'a Line,
        depth: usize,
        hash: u64,
        moment: Moment<'_>,
    ) -> Result<Option<&'a Word>, Stale> {
        self.extend_reach(depth as u64);
        let tag = Tag::new(hash, moment.epoch());
        for (slot, value) in slots(shard) {
            let mut seen = Tag(slot.load());
            while !seen.is_held_in(moment.epoch()) {
                // A later epoch's tag looks free too, and must not be evicted.
                moment.confirm()?;
                seen = if slot.swap_from(seen.0, tag.0) { tag } else { Tag(slot.load()) };
            }
            if seen == tag {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    #[inline]
    fn extend_reach(&self, depth: u64) {
        loop {
            let reach = self.reach.load();
            if reach >= depth || self.reach.swap_from(reach, depth) {
                return;
            }
        }
    }

    #[inline(always)]
    fn reached_parts(&self) -> &[Part] {
        &self.parts[..=self.reach.load() as usize]
    }

    fn reached_shards(&self) -> &[Line] {
        &self.lines[..self.reached_parts().last().map_or(0, |part| part.end())]
    }

    /// The overflow counters' lines, once any key can have got as far.
    fn reached_overflow(&self) -> &[Line] {
        let reached = self.reached_parts().len() == self.parts.len();
        if reached { &self.lines[self.overflow.start..] } else { &[] }
    }

    /// Starts loading the shards that a walk for `hash` is likely to visit.
    #[inline(always)]
    pub(crate) fn prefetch(&self, hash: u64) {
        let mut probe = hash;
        for part in self.reached_parts() {
            prefetch_index(&*self.lines, part.pick(probe));
            probe = stir(probe);
        }
    }

    /// The words of the slots held in `epoch`.
    pub(crate) fn own_words(&self, epoch: Epoch) -> impl Iterator<Item = &Word> {
        let all = self.reached_shards().iter().flat_map(slots);
        all.filter(move |(tag, _)| Tag(tag.load()).is_held_in(epoch)).map(|(_, value)| value)
    }

    /// The overflow counters, of any epoch.
    pub(crate) fn shared_words(&self) -> impl Iterator<Item = &Word> {
        self.reached_overflow().iter().flat_map(|line| &line.0)
    }
}

/// A shard's tags, each with its value.
#[inline(always)]
fn slots(shard: &Line) -> impl Iterator<Item = (&Word, &Word)> {
    let (tags, values) = shard.0.split_at(SLOTS_PER_SHARD);
    tags.iter().zip(values)
}

/// Looks in one shard. `None` if it is full of other keys.
#[inline(always)]
fn visit(shard: &Line, depth: usize, tag: Tag, epoch: Epoch) -> Option<Stop<'_>> {
    // Slots fill in order. The last is loaded first: if it is held, the others are final.
    let from_last: [Tag; SLOTS_PER_SHARD] =
        array::from_fn(|back| Tag(shard.0[SLOTS_PER_SHARD - 1 - back].load()));
    // No branch for each slot: the processor could not predict which one matches.
    let mut value = 0;
    for (back, seen) in from_last.into_iter().enumerate() {
        value = if seen == tag { 2 * SLOTS_PER_SHARD - 1 - back } else { value };
    }
    if value != 0 {
        Some(Stop::Cell(Cell { word: &shard.0[value], shared: false }))
    } else if from_last[0].is_held_in(epoch) {
        None
    } else {
        Some(Stop::Room(shard, depth))
    }
}
