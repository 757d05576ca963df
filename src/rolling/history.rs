//! Reading a record: how many units have expired, and when one was admitted.

use super::head::Head;
use super::record::Record;
use super::scale::Scale;

/// A record as of one load of its head.
#[derive(Clone, Copy)]
pub(super) struct History<'a> {
    record: Option<Record<'a>>,
    pub(super) head: Head,
    units_per_entry: u32,
}

impl<'a> History<'a> {
    #[inline(always)]
    pub(super) fn of(record: Option<Record<'a>>, units_per_entry: u32) -> Self {
        Self { record, head: record.map_or(Head::EMPTY, Record::head), units_per_entry }
    }

    #[inline(always)]
    pub(super) fn count(self) -> u32 {
        self.head.count()
    }

    /// The stamp of the unit that has `older` units before it.
    #[inline(always)]
    pub(super) fn stamp_after(self, older: u32) -> u16 {
        let entry = if self.units_per_entry == 1 { older } else { older / self.units_per_entry };
        match self.record {
            Some(record) if (entry as usize) < self.head.logged() => {
                record.logged_stamp(entry as usize)
            }
            _ => self.head.last(),
        }
    }

    /// The units that no longer count at `offset` into the next window.
    #[inline(always)]
    pub(super) fn expired_at(self, offset: u64, scale: Scale) -> u32 {
        let has_expired = |stamp| scale.expiry(stamp) <= offset;
        let Some(record) = self.record.filter(|_| !has_expired(self.head.last())) else {
            return self.count();
        };
        let (mut expired, mut unknown) = (0, self.head.logged());
        while unknown > 0 {
            let half = unknown.div_ceil(2);
            expired += half * usize::from(has_expired(record.logged_stamp(expired + half - 1)));
            unknown -= half;
        }
        // A record that is being reused reads as noise, which must not overflow on its way out.
        (expired as u32).saturating_mul(self.units_per_entry).min(self.count())
    }
}
