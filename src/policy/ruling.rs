//! From a budget's answer to a pass or a refusal, in the same way for every policy.

use alloc::string::ToString;
use core::fmt::Display;
use core::ops::ControlFlow::{self, Break, Continue};

use super::report::Report;
use super::settings::Settings;
use super::{Event, Head, Reply, Request, telemetry};
use crate::decision::Summary;
use crate::plan::Name;
use crate::store::{Answer, Key};
use crate::{Budget, Decision, Limiter, Terms, Usage};

impl Settings {
    /// Whether a request needs more of `budget` than the one decision that speaks for its plan.
    #[inline(always)]
    fn needs_usage(&self, budget: &Budget) -> bool {
        let has_names = || budget.plan().limits.len() > 1 || !budget.name(0).is_default();
        self.can_settle() || self.dialect.name().is_some() && has_names()
    }

    /// The limiter that can decide alone, as it can for most policies.
    #[inline(always)]
    pub(super) fn sole<'a>(&self, budget: &'a Budget) -> Option<&'a Limiter> {
        budget.sole().filter(|_| !self.needs_usage(budget))
    }

    /// Spends from any budget. One that is embedded, and whose usage is not needed, allocates nothing.
    #[inline]
    pub(super) fn spend(
        &self,
        budget: &Budget,
        key: &impl Key,
        terms: Terms,
    ) -> ControlFlow<Summary, Answer<Usage>> {
        match (!self.needs_usage(budget)).then(|| budget.check_embedded(key, terms)).flatten() {
            Some(summary) => Break(summary),
            None => Continue(budget.usage(key, terms, self.can_settle())),
        }
    }

    #[inline(always)]
    fn can_settle(&self) -> bool {
        self.shares_usage || self.settle.is_some()
    }

    /// Whether the request passes with nothing for the observer to hear, as nearly all do.
    #[inline(always)]
    pub(super) fn passes_quietly<'a>(
        &'a self,
        decision: &Decision,
        limit: impl FnOnce() -> &'a Name,
    ) -> bool {
        if decision.is_allowed() {
            telemetry::record_admission(|| self.shown(limit()));
        }
        decision.is_allowed() && !decision.is_overflowed()
    }

    /// Rules on any other request. The user's functions see `request`, and `head` is all of it.
    #[inline(always)]
    pub(super) fn rule_aloud(
        &self,
        report: Report,
        (limit, account): (&Name, Option<&dyn Display>),
        request: &Request<'_>,
        head: &dyn Head,
    ) -> Result<Report, Reply> {
        let (decision, request) = (report.decision, request.decided_by(self.shown(limit).as_str()));
        if self.observer.is_some() || telemetry::IS_ON {
            self.tell_of(&decision, account, &request);
        }
        let is_refused = !decision.is_allowed() && !self.is_shadow;
        if is_refused { Err(self.refusal(report, &request, head)) } else { Ok(report) }
    }

    fn tell_of(&self, &decision: &Decision, account: Option<&dyn Display>, request: &Request<'_>) {
        if decision.is_overflowed() {
            request.tell_overflow(&Event::Overflowed(decision), &decision);
        }
        if !decision.is_allowed() {
            request.tell(&match (account.map(ToString::to_string).as_deref(), self.is_shadow) {
                (Some(account), true) => Event::BudgetWouldRefuse { decision, account },
                (Some(account), false) => Event::BudgetRefused { decision, account },
                (None, true) => Event::WouldRefuse(decision),
                (None, false) => Event::Refused(decision),
            });
        }
    }

    #[inline(always)]
    pub(super) fn refusal(&self, report: Report, request: &Request<'_>, head: &dyn Head) -> Reply {
        let Some(write) = &self.write_refusal else {
            return Reply::refusal(head, report, self.json_body);
        };
        let (decision, reply) = (report.decision, Reply::refusal(head, report, self.json_body));
        if reply.is_grpc() { reply } else { write(reply, &decision, request) }
    }

    #[inline]
    fn shown<'a>(&'a self, limit: &'a Name) -> &'a Name {
        if limit.is_default() { &self.default_name } else { limit }
    }
}
