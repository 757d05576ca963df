//! The `tracing` and `metrics` features: every event goes to them as well as to the observer.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Event, Request};
use crate::Decision;
use crate::plan::Name;

pub(super) const IS_ON: bool = cfg!(any(feature = "tracing", feature = "metrics"));

/// The last minute in which a policy warned of each full table, counted from 1.
#[derive(Default)]
pub(super) struct OverflowWarnings {
    store: AtomicU32,
    guard: AtomicU32,
}

impl OverflowWarnings {
    /// Whether the decision's minute has had its warning. If not, this event is that warning.
    pub(super) fn is_repeat(&self, event: &Event<'_>, decision: &Decision) -> bool {
        let last = if matches!(event, Event::GuardFull) { &self.guard } else { &self.store };
        let minute = (decision.now / 60_000 + 1) as u32;
        // Loading first keeps a flood's threads from all writing to one cache line.
        last.load(Relaxed) == minute || last.swap(minute, Relaxed) == minute
    }
}

#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
pub(super) fn record(event: &Event<'_>, request: &Request<'_>, is_repeat: bool) {
    #[cfg(feature = "metrics")]
    count(&metric_key(event.name(), request.limit_name()));
    #[cfg(feature = "tracing")]
    trace(event, request, is_repeat);
}

/// Admissions go to `metrics` alone, as there is one for nearly every request.
#[inline(always)]
#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
pub(super) fn record_admission<'a>(limit: impl FnOnce() -> &'a Name) {
    #[cfg(feature = "metrics")]
    count(&limit().admissions);
}

#[cfg(feature = "metrics")]
pub(crate) fn metric_key(event: &'static str, limit: Option<&str>) -> metrics::Key {
    use alloc::string::String;
    let mut labels = alloc::vec![metrics::Label::new("event", event)];
    labels.extend(limit.map(|name| metrics::Label::new("limit", String::from(name))));
    metrics::Key::from_parts("ratewindow_events_total", labels)
}

#[cfg(feature = "metrics")]
fn count(key: &metrics::Key) {
    static ORIGIN: metrics::Metadata<'_> =
        metrics::Metadata::new("ratewindow", metrics::Level::INFO, Some(module_path!()));
    metrics::with_recorder(|recorder| recorder.register_counter(key, &ORIGIN)).increment(1);
}

#[cfg(feature = "tracing")]
fn trace(event: &Event<'_>, request: &Request<'_>, is_repeat: bool) {
    macro_rules! emit {
        ($level:ident $(, $field:ident = $value:expr)*) => {
            tracing::$level!(
                target: "ratewindow",
                event = event.name(),
                method = request.method(),
                path = request.path(),
                limit_name = request.limit_name()
                $(, $field = $value)*
            )
        };
    }
    let account = match event {
        Event::BudgetRefused { account, .. } | Event::BudgetWouldRefuse { account, .. } => {
            Some(*account)
        }
        _ => None,
    };
    match (event, event.decision()) {
        (_, Some(decision)) => emit!(
            info,
            account = account,
            limit = decision.limit(),
            retry_after = decision.retry_after_secs()
        ),
        (Event::NoClientAddress { remedy }, _) => emit!(error, remedy = *remedy),
        _ if is_repeat => emit!(debug),
        _ => emit!(warn),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Quota, Tally, Terms};

    #[test]
    fn each_minute_has_one_warning_from_the_first_of_1970() {
        let warnings = OverflowWarnings::default();
        let repeats = [0, 59_999, 60_000, 60_001, 120_000].map(|now| {
            let decision = Tally::new(0, now, now + 1).check(Quota::per_minute(1), Terms::new());
            warnings.is_repeat(&Event::GuardFull, &decision)
        });
        assert_eq!(repeats, [false, true, false, true, false]);
    }
}
