//! The `tracing` and `metrics` features: every event goes to them as well as to the observer.

use super::{Event, Request};

#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
pub(super) fn record(event: &Event<'_>, request: &Request<'_>) {
    #[cfg(feature = "metrics")]
    metrics::counter!("ratewindow_events_total", "event" => event.name()).increment(1);
    #[cfg(feature = "tracing")]
    trace(event, request);
}

#[cfg(feature = "tracing")]
fn trace(event: &Event<'_>, request: &Request<'_>) {
    macro_rules! emit {
        ($level:ident $(, $field:ident = $value:expr)*) => {
            tracing::$level!(
                target: "ratewindow",
                event = event.name(),
                method = request.method(),
                path = request.path()
                $(, $field = $value)*
            )
        };
    }
    let account = match event {
        Event::BudgetRefused { account, .. } => Some(*account),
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
        _ => emit!(warn),
    }
}
