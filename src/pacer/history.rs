//! When this client's own spending will leave a rolling window.
//!
//! On a rolling window, the reset frees only the oldest request, which is too little if the next
//! request costs more. Each later request is freed one window after it was counted.

use alloc::collections::VecDeque;
use core::time::Duration;

use super::readings::Reading;

/// Requests within this fraction of a window share an entry.
const ENTRIES_IN_WINDOW: u32 = 128;
const MOST_ENTRIES: usize = 2 * ENTRIES_IN_WINDOW as usize;
/// Headers round to whole seconds, so the window may be this much shorter than it seems.
const ROUNDING: Duration = Duration::from_secs(1);

/// The server counted `units` between these two times.
#[derive(Clone, Copy, Debug)]
struct Entry {
    sent_at: Duration,
    answered_at: Duration,
    units: u32,
}

#[derive(Debug, Default)]
pub(super) struct History {
    entries: VecDeque<Entry>,
    /// Answers before this join the last entry.
    last_entry_ends: Duration,
}

impl History {
    pub(super) fn record(
        &mut self,
        units: u32,
        sent_at: Duration,
        now: Duration,
        window: Duration,
    ) {
        if let Some(last) = self.entries.back_mut().filter(|_| now < self.last_entry_ends) {
            last.sent_at = last.sent_at.min(sent_at);
            last.answered_at = now;
            last.units = last.units.saturating_add(units);
            return;
        }
        let has_left = |old: &Entry| old.answered_at.saturating_add(window) <= sent_at;
        while self.entries.len() >= MOST_ENTRIES || self.entries.front().is_some_and(has_left) {
            self.entries.pop_front();
        }
        self.entries.push_back(Entry { sent_at, answered_at: now, units });
        self.last_entry_ends = now.saturating_add(window / ENTRIES_IN_WINDOW);
    }

    /// When `units` of what `reading` counted will have left the window.
    ///
    /// `None` if the reset comes before any of these requests could leave. Then the window is a
    /// fixed one, or holds somebody else's requests.
    pub(super) fn returns_at(
        &self,
        units: u32,
        reading: Reading,
        window: Duration,
    ) -> Option<Duration> {
        let leaves_from =
            |entry: &Entry| entry.sent_at.saturating_add(window.saturating_sub(ROUNDING));
        if self.entries.iter().all(|entry| leaves_from(entry) > reading.reset) {
            return None;
        }
        let mut missing = units;
        let mut counted =
            self.entries.iter().filter(|entry| leaves_from(entry) > reading.arrived_at);
        let enough = counted.find(|entry| {
            missing = missing.saturating_sub(entry.units);
            missing == 0
        });
        enough.or(self.entries.back()).map(|entry| entry.answered_at.saturating_add(window))
    }
}
