//! What the rolling window asks of a key's admissions, wherever they are kept.

use super::arena::Arena;
use super::frame::{Frame, Now, Time};
use super::link::Link;
use super::segment::Segment;
use crate::engine::Retry;
use crate::engine::kind::Refund;
use crate::engine::table::{Cell, State};
use crate::engine::time::{Epoch, Window};

/// A log in a key's word, or one in the arena.
pub(super) trait History: Copy {
    /// What counts at `now`, if that can be told without a search.
    fn count_quickly(self, reader: Reader<'_>, now: Now) -> Option<Count>;

    fn count(self, reader: Reader<'_>, now: Now) -> Result<Count, Retry>;

    /// The time of the unit that has `older` units before it, among those that count.
    fn time_of(self, reader: Reader<'_>, count: Count, older: u32) -> Time;

    /// Succeeds if all that was read of the log held at one instant.
    fn confirm(self, reader: Reader<'_>) -> Result<(), Retry>;

    /// Logs the admission and returns its time, unless that takes a new segment.
    fn add(self, admission: Admission<'_>) -> Result<Option<Time>, Retry>;

    /// Logs it in a new segment and returns its time, unless the arena is used up.
    fn grow(self, admission: Admission<'_>) -> Result<Option<Time>, Retry>;

    /// Makes `link` the key's log in place of this one.
    fn replace(self, admission: Admission<'_>, link: Link, is_lump: bool) -> Result<(), Retry>;

    /// Takes units that were admitted at `time` out of the log, and says whether it did. They have
    /// not expired.
    fn take_back(
        self,
        reader: Reader<'_>,
        cell: Cell<'_>,
        time: Time,
        refund: &mut Refund,
    ) -> Result<bool, Retry>;
}

/// What it takes to read a log.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub(super) arena: &'a Arena,
    pub(super) frame: Frame,
    pub(super) window: Window<'a>,
}

impl<'a> Reader<'a> {
    /// A link that is out of range is noise, read by a thread whose period has passed.
    #[inline(always)]
    pub(super) fn segment(self, link: Link) -> Option<Segment<'a>> {
        let (index, words) = link.extent();
        Segment::load(self.arena.words().get(index..index.checked_add(words)?)?)
    }

    /// Succeeds if neither the segment's head nor the period has changed since they were loaded.
    #[inline(always)]
    pub(super) fn confirm(self, segment: Segment<'_>) -> Result<(), Retry> {
        if segment.is_unchanged() { self.window.period().confirm() } else { Err(Retry) }
    }
}

/// What counts at one instant.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub(super) now: Now,
    pub(super) units: u32,
    /// The time of the oldest unit, if there is any.
    pub(super) oldest: Time,
    /// The entries that have expired in the newest segment, if no older segment counts.
    pub(super) expired: Option<usize>,
}

/// Units that are about to be admitted.
#[derive(Clone, Copy)]
pub(super) struct Admission<'a> {
    pub(super) reader: Reader<'a>,
    pub(super) cell: Cell<'a>,
    pub(super) count: Count,
    pub(super) units: u32,
    pub(super) limit: u32,
}

impl Admission<'_> {
    /// Swaps `link` into the key's word.
    #[inline(always)]
    pub(super) fn publish(self, link: Link, is_lump: bool) -> Result<(), Retry> {
        let epoch = self.reader.window.epoch();
        let anchor = Anchor::new(self.cell.state, epoch);
        let inherited = anchor.inexact(self.count.units);
        let own = if is_lump || self.cell.shared { INEXACT_NOW } else { 0 };
        self.cell.write(anchor.state.holding(link.0 | inherited | own, epoch.plus(1)))
    }
}

/// In a payload, above its link: the log was given other keys' units or a lump in the word's last
/// window, or in the one before that.
const INEXACT_NOW: u64 = 1 << Link::BITS;
const INEXACT_BEFORE: u64 = INEXACT_NOW << 1;

/// A key's word, or an empty one if that has expired.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    state: State,
    /// Whether it was written in the current window. If not, it was in the previous one.
    pub(super) is_current: bool,
}

impl Anchor {
    #[inline(always)]
    pub(super) fn new(state: State, epoch: Epoch) -> Self {
        let state = state.or_empty(epoch);
        Self { state, is_current: state.epochs_after(epoch) > 0 }
    }

    #[inline(always)]
    pub(super) fn link(self) -> Link {
        Link::from_low_bits(self.state.payload())
    }

    /// Whether the word holds a single entry or a pair, and has no mark of inexactness.
    #[inline(always)]
    pub(super) fn is_exact_and_short(self) -> bool {
        Link(self.state.payload()).is_exact_and_short()
    }

    /// Whether it links to a segment of the current window, and has no such mark.
    #[inline(always)]
    pub(super) fn is_exact_and_open(self) -> bool {
        self.is_current && self.link().is_segment() && self.state.payload() == self.link().0
    }

    /// The word's marks of inexactness, as they stand in the current window. They lapse once
    /// nothing is `counted`.
    #[inline(always)]
    pub(super) fn inexact(self, counted: u32) -> u64 {
        let marks = self.state.payload() & (INEXACT_NOW | INEXACT_BEFORE);
        if marks == 0 || counted == 0 {
            return 0;
        }
        if self.is_current { marks } else { marks << 1 & INEXACT_BEFORE }
    }

    /// The same word with another link.
    pub(super) fn relinked(self, link: Link, epoch: Epoch) -> State {
        let marks = self.state.payload() - self.link().0;
        self.state.holding(marks | link.0, epoch.plus(self.is_current.into()))
    }
}
