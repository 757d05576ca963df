//! How times and counts are fitted into a record. Pure arithmetic.

use crate::Quota;

/// A log has an entry for each unit of the quota's limit, within these bounds. The lower one keeps
/// what a larger limit holds back under 1/60 of it.
pub(super) const MIN_ENTRIES: u32 = 60;
const MAX_ENTRIES: u32 = 128;

#[derive(Clone, Copy)]
pub(super) struct Scale {
    window: u64,
    /// Milliseconds in one step of a 16-bit stamp.
    tick: u64,
    pub(super) entries: u32,
}

impl Scale {
    pub(super) fn of(quota: Quota) -> Self {
        let window = quota.window_millis();
        let entries = quota.limit().clamp(MIN_ENTRIES, MAX_ENTRIES);
        Self { window, tick: window.div_ceil(u16::MAX.into()), entries }
    }

    #[inline(always)]
    pub(super) fn grain(self, limit: u32) -> Grain {
        Grain(if limit <= self.entries { 1 } else { limit.div_ceil(self.entries) })
    }

    /// The same scale and grain, if an entry is one unit and a stamp is one millisecond.
    #[inline(always)]
    pub(super) fn if_exact_for(self, limit: u32) -> Option<(Self, Grain)> {
        (self.tick == 1 && limit <= self.entries).then_some((Self { tick: 1, ..self }, Grain(1)))
    }

    /// The stamp of an admission at `offset` into a window, rounded up.
    #[inline(always)]
    pub(super) fn stamp(self, offset: u64) -> u16 {
        (if self.tick == 1 { offset } else { offset.div_ceil(self.tick) }) as u16
    }

    /// The newest stamp of the last window that has expired at `offset` into this one.
    #[inline(always)]
    pub(super) fn expired_at(self, offset: u64) -> u16 {
        match self.tick {
            1 => offset as u16,
            _ if offset == self.window - 1 => u16::MAX,
            tick => (offset / tick) as u16,
        }
    }

    /// The offset at which a stamp expires in the next window. All do before that window ends.
    #[inline(always)]
    pub(super) fn expiry(self, stamp: u16) -> u64 {
        (u64::from(stamp) * self.tick).min(self.window - 1)
    }
}

/// The units that one log entry stands for. The entry has the time of the last of them.
#[derive(Clone, Copy)]
pub(super) struct Grain(u32);

impl Grain {
    /// The entries that `units` complete.
    #[inline(always)]
    pub(super) fn entries_in(self, units: u32) -> usize {
        (if self.0 == 1 { units } else { units / self.0 }) as usize
    }

    #[inline(always)]
    pub(super) fn units_in(self, entries: usize) -> u32 {
        (entries as u32).saturating_mul(self.0)
    }
}
