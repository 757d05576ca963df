//! The limits that a server has reported, each kept apart.

use alloc::vec::Vec;
use core::time::Duration;

use super::limit::Limit;
use super::reply::{LimitState, MOST_LIMITS};
use super::step::Hold;
use super::ticket::{Ticket, Traffic};
use super::{Cost, Pacing, Reply};

#[derive(Debug, Default)]
pub(super) struct Limits(Vec<Limit>);

impl Limits {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A request waits until every limit has room for it.
    pub(super) fn hold(
        &self,
        cost: &Cost,
        traffic: &Traffic,
        pacing: &Pacing,
        now: Duration,
    ) -> Hold {
        let holds = self.0.iter().map(|limit| limit.hold(cost, traffic, pacing, now));
        holds.fold(Hold::default(), Hold::and)
    }

    pub(super) fn send(&mut self, ticket: &Ticket) {
        self.0.iter_mut().for_each(|limit| limit.spending.send(ticket));
    }

    pub(super) fn finish(&mut self, ticket: &Ticket) {
        self.0.iter_mut().for_each(|limit| limit.spending.finish(ticket));
    }

    pub(super) fn record(
        &mut self,
        reply: &Reply,
        ticket: &Ticket,
        traffic: &Traffic,
        pacing: &Pacing,
        now: Duration,
    ) {
        self.0.retain_mut(|limit| is_in(reply, limit) || !limit.record_silence(ticket));
        for state in reply.states() {
            let known = self.0.iter().position(|limit| limit.id == state.id);
            let index = known.unwrap_or_else(|| self.add(Limit::new(state.id, traffic), reply));
            self.0[index].record(&state, ticket, traffic, pacing, now);
        }
    }

    /// A refusal adds no new limit. If the server reported that limit only in refusals, no later
    /// response would show that it has room again.
    pub(super) fn record_refusal(
        &mut self,
        refusal: &Reply,
        ticket: &Ticket,
        traffic: &Traffic,
        retry_at: Duration,
        now: Duration,
    ) {
        self.0
            .iter_mut()
            .for_each(|limit| limit.record_refusal(refusal, ticket, traffic, retry_at, now));
    }

    /// The last reset among the limits that a refusal shows to have no room for its request.
    pub(super) fn reset_of_exhausted(&self, refusal: &Reply, cost: &Cost) -> Option<Duration> {
        if refusal.remaining.is_none() {
            return refusal.reset;
        }
        let need = |state: &LimitState| match self.0.iter().find(|limit| limit.id == state.id) {
            Some(limit) => limit.spending.need(cost, true),
            None => cost.on(state.id.name).unwrap_or(1),
        };
        refusal
            .states()
            .filter(|state| state.remaining < need(state))
            .map(|state| state.reset)
            .max()?
    }

    /// Adds a limit and returns its index. If the list is full, it replaces one that `reply` omits.
    fn add(&mut self, limit: Limit, reply: &Reply) -> usize {
        if self.0.len() == MOST_LIMITS {
            let left_out = self.0.iter().enumerate().filter(|(_, old)| !is_in(reply, old));
            let first_to_reset = left_out.min_by_key(|(_, old)| old.reset());
            self.0.swap_remove(first_to_reset.map_or(0, |(index, _)| index));
        }
        // Most servers have one limit, and a crawler has many servers.
        self.0.reserve_exact(1);
        self.0.push(limit);
        self.0.len() - 1
    }
}

fn is_in(reply: &Reply, limit: &Limit) -> bool {
    reply.states().any(|state| state.id == limit.id)
}
