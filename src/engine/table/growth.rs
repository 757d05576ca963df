//! When and how the table moves up a level. Nothing is copied: each key moves when it is next used.

use core::ops::Range;

use super::Table;
use super::bucket::SLOTS;
use super::state::State;
use crate::engine::Retry;
use crate::engine::time::Period;

const LINES_PER_PAGE: usize = 64;

/// How much of the next level one call makes resident. It takes 10 to 20 µs.
const LINES_PER_STEP: usize = 8 * LINES_PER_PAGE;

/// The buckets from which a level's load is judged, to within about 1%.
const SAMPLE: usize = 512;

impl Table {
    /// Called by each new key in a level that is not the last, after `passed` full buckets.
    #[inline(always)]
    pub(super) fn grow_if_crowded(&self, period: Period<'_>, passed: usize) -> Result<(), Retry> {
        let level = &self.levels[period.top()];
        let is_growing = self.touched.load() as usize > level.lines().end;
        // Only a rare long search pays for the sample. A larger level has more chances to see one.
        let is_long = passed >= level.buckets().len().ilog2().max(4) as usize / 2;
        if is_growing || is_long && self.is_crowded(period) {
            self.grow_a_step(period)
        } else {
            Ok(())
        }
    }

    /// Whether three quarters of the slots are held. Growing sooner would waste memory.
    #[cold]
    fn is_crowded(&self, period: Period<'_>) -> bool {
        let buckets = &self.lines[self.levels[period.top()].buckets()];
        let sample = &buckets[..buckets.len().min(SAMPLE)];
        let states = sample.iter().flat_map(|line| &line[SLOTS..]).map(|word| State(word.load()));
        let held = states.filter(|state| state.counts_in(period.epoch())).count();
        held * 4 >= sample.len() * SLOTS * 3
    }

    /// Makes a little more of the next level resident, and moves up once all of it is.
    #[cold]
    fn grow_a_step(&self, period: Period<'_>) -> Result<(), Retry> {
        let next = self.levels[period.top() + 1].lines();
        let seen = self.touched.load();
        let from = (seen as usize).max(next.start);
        if from >= next.end {
            return Err(period.grow(self.span));
        }
        let to = (from + LINES_PER_STEP).min(next.end);
        if self.touched.compare_and_swap(seen, to as u64).is_ok() {
            self.touch(from..to);
        }
        Ok(())
    }

    pub(super) fn touch(&self, lines: Range<usize>) {
        self.lines[lines].iter().step_by(LINES_PER_PAGE).for_each(|line| line[0].touch());
    }
}
