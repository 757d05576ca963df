use alloc::boxed::Box;
use core::fmt;

use super::settings::{CostOfStatus, Settings};
use super::stacking;
use crate::headers::{Dialect, Field, Value};
use crate::{Decision, Usage};

/// The work that remains for an allowed request: writing its headers, and settling its cost. An
/// adapter calls [`finish`](Self::finish) once it has the response.
#[derive(Clone)]
pub struct Report {
    pub(super) decision: Decision,
    task: Task,
}

/// The box shares the dialect's bytes, as a report is moved several times for each request.
#[derive(Clone)]
enum Task {
    Headers(Dialect),
    Detailed(Box<Detail>),
}

#[derive(Clone)]
struct Detail {
    dialect: Dialect,
    usage: Usage,
    settle: Option<CostOfStatus>,
    is_for_handler: bool,
}

/// Access to a response's headers. Each framework's adapter implements it for the policies.
pub trait ResponseHeaders {
    /// Sets `field` unless the response has it already, and says whether it did.
    fn insert_new(&mut self, field: Field, value: Value) -> bool;

    /// Each line of `field`, in order.
    fn lines(&self, field: Field) -> impl Iterator<Item = &[u8]>;

    /// Removes every line of `field`.
    fn remove(&mut self, field: Field);

    /// Adds a value for `field`, and keeps any earlier ones. `line` contains only printable ASCII
    /// and parts of the header's earlier values.
    fn append(&mut self, field: Field, line: &[u8]);

    /// Sets a header that is not a [`Field`]. The name and the value are always valid, but the name
    /// may contain capital letters.
    fn insert(&mut self, name: &str, line: &[u8]);
}

impl Report {
    #[inline]
    pub(super) fn new(dialect: Dialect, decision: Decision) -> Self {
        Self { decision, task: Task::Headers(dialect) }
    }

    pub(super) fn of_usage(usage: &Usage, settings: &Settings) -> Self {
        let detail = Detail {
            dialect: settings.dialect,
            usage: usage.clone(),
            settle: settings.settle.clone(),
            is_for_handler: settings.shares_usage,
        };
        Self { decision: usage.decision(), task: Task::Detailed(Box::new(detail)) }
    }

    /// Returns the [`Usage`] to insert into the request's extensions before calling the handler, if
    /// the policy shares one.
    #[inline]
    pub fn usage(&self) -> Option<&Usage> {
        match &self.task {
            Task::Detailed(detail) if detail.is_for_handler => Some(&detail.usage),
            _ => None,
        }
    }

    /// Settles the cost by the response's `status`, and puts the headers on that response.
    ///
    /// The response may already have rate-limit headers from an inner policy. If the header names
    /// are the same, they report the limit that refused the request, or else the one with the least
    /// remaining. The dialects that name their limits list all of them.
    #[inline(always)]
    pub fn finish(&self, status: u16, headers: &mut impl ResponseHeaders) {
        if let Task::Detailed(detail) = &self.task {
            detail.settle_by(status);
        }
        self.write(headers);
    }

    /// Writes every header but `Retry-After`, which a pass in shadow mode must not have.
    #[inline(always)]
    pub(super) fn write(&self, headers: &mut impl ResponseHeaders) {
        let dialect = match &self.task {
            Task::Headers(dialect) => dialect,
            Task::Detailed(detail) if detail.dialect.name().is_none() => &detail.dialect,
            Task::Detailed(detail) => {
                return stacking::list(detail.dialect, &detail.usage, headers);
            }
        };
        // Most responses have one limit, so look for another only if a field turns out to be taken.
        let (mut written, mut is_taken) = (0, false);
        dialect.render(
            &self.decision,
            #[inline(always)]
            |field, value| {
                if field != Field::RetryAfter {
                    is_taken = is_taken || !headers.insert_new(field, value);
                    written += usize::from(!is_taken);
                }
            },
        );
        if is_taken {
            dialect.fields()[..written].iter().for_each(|&field| headers.remove(field));
            stacking::merge(*dialect, &self.decision, None, headers);
        }
    }
}

impl Detail {
    #[inline(never)]
    fn settle_by(&self, status: u16) {
        if let Some(cost) = self.settle.as_ref().and_then(|cost_of| cost_of(status)) {
            self.usage.settle(cost);
        }
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("decision", &self.decision).finish_non_exhaustive()
    }
}
