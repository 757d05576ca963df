//! How much refunds have given back to a key, by the time of the decisions that they undid.
//!
//! A key's word has no room for this, so its hash picks a ledger that other keys may use too. The
//! counters only rise, and wrap. Whatever else raises one makes a refund smaller, never larger.

use crate::engine::memory::{Lines, WORDS_PER_LINE, Word};

/// Time is cut into slices, which take turns at a ledger's counters.
const COUNTERS: u64 = 14;
const WORDS_PER_LEDGER: usize = 2 + COUNTERS as usize;

pub(super) struct Credits(Lines);

/// All amounts are in ticks.
#[derive(Clone, Copy)]
pub(super) struct Ledger<'a> {
    /// The most that the refunds under way can give.
    pending: &'a Word,
    total: &'a Word,
    /// What was given to the decisions of a slice or before it, during that slice or after it.
    counters: &'a [Word],
}

/// A refund that is under way.
pub(super) struct Pending<'a> {
    ledger: Ledger<'a>,
    most: u64,
}

impl Credits {
    pub(super) fn new(ledgers: usize) -> Option<Self> {
        Lines::zeroed(ledgers.next_power_of_two() * (WORDS_PER_LEDGER / WORDS_PER_LINE)).map(Self)
    }

    #[inline]
    pub(super) fn ledger(&self, hash: u64) -> Ledger<'_> {
        let words = self.0.as_flattened();
        let first = (hash as usize).wrapping_mul(WORDS_PER_LEDGER) & (words.len() - 1);
        let words = &words[first..first + WORDS_PER_LEDGER];
        Ledger { pending: &words[0], total: &words[1], counters: &words[2..] }
    }
}

impl<'a> Ledger<'a> {
    #[inline]
    pub(super) fn total(self) -> u64 {
        self.total.load()
    }

    /// The counter of `slice`, without anything recorded since the total was `total_before`.
    pub(super) fn counter_as_of(self, slice: u64, total_before: u64) -> u64 {
        // A refund raises the total first, so it is read last.
        let counter = self.counter(slice).load();
        counter.wrapping_sub(self.total().wrapping_sub(total_before))
    }

    pub(super) fn announce(self, most: u64) -> Pending<'a> {
        self.pending.add(most);
        Pending { ledger: self, most }
    }

    fn counter(self, slice: u64) -> &'a Word {
        &self.counters[(slice % COUNTERS) as usize]
    }
}

impl Pending<'_> {
    /// The most that other refunds have given since the counter of `slice` was `before`.
    pub(super) fn given_since(&self, slice: u64, before: u64) -> u64 {
        // A refund is recorded before it stops being pending, so this order cannot miss one.
        let others = self.ledger.pending.load() - self.most;
        others.saturating_add(self.ledger.counter(slice).load().wrapping_sub(before))
    }

    /// Counts `credit` against the decisions of the slices from `first` to `last`.
    pub(super) fn record(self, credit: u64, first: u64, last: u64) {
        self.ledger.total.add(credit);
        for slice in (first..=last).take(COUNTERS as usize) {
            self.ledger.counter(slice).add(credit);
        }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.ledger.pending.add(self.most.wrapping_neg());
    }
}
