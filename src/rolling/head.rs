const LAST_SHIFT: u32 = 32;
const LOGGED_SHIFT: u32 = 48;
const LOGGED_MASK: u64 = 0x7f;
const SEALED: u64 = 1 << 55;
const LIFE_SHIFT: u32 = 56;

/// `| life: 8 | sealed: 1 | logged: 7 | last: 16 | count: 32 |`: the word that commits admissions.
///
/// The first `logged` entries have their times in the log. All later units were admitted at `last`.
/// `life` changes whenever the record starts afresh, so that a swap prepared before then fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Head(pub(super) u64);

impl Head {
    pub(super) const EMPTY: Self = Self(0);

    #[inline(always)]
    pub(super) const fn count(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub(super) const fn last(self) -> u16 {
        (self.0 >> LAST_SHIFT) as u16
    }

    #[inline(always)]
    pub(super) const fn logged(self) -> usize {
        (self.0 >> LOGGED_SHIFT & LOGGED_MASK) as usize
    }

    #[inline(always)]
    pub(super) const fn is_sealed(self) -> bool {
        self.0 & SEALED != 0
    }

    #[inline(always)]
    pub(super) const fn sealed(self) -> Self {
        Self(self.0 | SEALED)
    }

    #[inline(always)]
    pub(super) const fn life(self) -> u8 {
        (self.0 >> LIFE_SHIFT) as u8
    }

    #[inline(always)]
    const fn new(life: u8, logged: usize, last: u16, count: u32) -> Self {
        let high = (life as u64) << LIFE_SHIFT | (logged as u64) << LOGGED_SHIFT;
        Self(high | (last as u64) << LAST_SHIFT | count as u64)
    }

    #[inline(always)]
    pub(super) const fn admitting(self, cost: u32, stamp: u16, logged: usize) -> Self {
        Self::new(self.life(), logged, stamp, self.count() + cost)
    }

    /// An empty head. It keeps `last`, which makes a repeat of an old word less likely still.
    pub(super) const fn emptied(self, life: u8) -> Self {
        Self::new(life, 0, self.last(), 0)
    }

    pub(super) const fn in_life(self, life: u8) -> Self {
        Self::new(life, self.logged(), self.last(), self.count())
    }
}
