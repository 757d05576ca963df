//! What a token bucket gives back when refunds to one key overlap.

use std::collections::BTreeMap;

use ratewindow::{Quota, Receipt};

use crate::{FIXED, ONE, Rig};

fn spend(rig: &Rig, cost: u32) -> Receipt {
    let (decision, receipt) = rig.check_refundable("a", ONE.with_cost(cost));
    assert!(decision.is_allowed());
    receipt
}

fn left(rig: &Rig) -> u32 {
    rig.peek("a", ONE).available()
}

#[test]
fn units_that_an_earlier_refund_let_refill_are_not_given_back() {
    let rig = Rig::new(FIXED.smooth());
    let (first, second) = (spend(&rig, 30), spend(&rig, 30));
    assert!(rig.refund(first));
    assert_eq!(rig.at(30.0).passes("a", 100), 60);
    assert!(!rig.refund(second));
    assert_eq!(left(&rig), 0);
}

#[test]
fn refunds_in_reverse_order_return_everything() {
    let rig = Rig::new(FIXED.smooth());
    assert_eq!(rig.passes("a", 30), 30);
    let receipts = [0.0, 0.1, 0.2, 5.0].map(|secs| spend(rig.at(secs), 7));
    rig.at(20.0);
    assert!(receipts.into_iter().rev().all(|receipt| rig.refund(receipt)));
    assert_eq!(left(&rig), 50);
}

#[test]
fn a_flood_of_immediate_refunds_leaves_an_older_receipt_whole() {
    let rig = Rig::new(FIXED.smooth());
    assert_eq!(rig.passes("a", 40), 40);
    let held = spend(&rig, 10);
    for tenth in 0..350 {
        assert!(rig.refund(spend(rig.at(f64::from(tenth) / 10.0), 10)));
    }
    assert!(rig.at(35.0).refund(held));
    assert_eq!(left(&rig), 55);
}

#[test]
fn refunds_of_later_decisions_leave_an_older_receipt_whole() {
    let rig = Rig::new(FIXED.smooth());
    assert_eq!(rig.passes("a", 40), 40);
    let held = spend(&rig, 10);
    for secs in 2..20 {
        let pair = [spend(rig.at(secs.into()), 5), spend(&rig, 5)];
        assert!(pair.into_iter().all(|receipt| rig.refund(receipt)));
    }
    assert!(rig.at(20.0).refund(held));
    assert_eq!(left(&rig), 40);
}

#[test]
fn the_debt_is_never_below_that_of_the_true_costs() {
    // A unit refills each second, so a debt is a number of milliseconds.
    let replay = |costs: &[(u32, u32)], now: u32| {
        let full_at = costs.iter().fold(0, |full_at, &(at, cost)| at.max(full_at) + cost * 1_000);
        full_at.saturating_sub(now)
    };
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (rig, longest_pause) = (Rig::new(FIXED.smooth()), 300 << (seed % 7));
        let (mut costs, mut held, mut now) = (Vec::new(), Vec::new(), 0);
        for step in 0..300 {
            match random.u8(..3) {
                0 => now += random.u32(..longest_pause),
                1 if !held.is_empty() => {
                    let (index, receipt): (usize, _) = held.swap_remove(random.usize(..held.len()));
                    let (_, cost): &mut (u32, u32) = &mut costs[index];
                    *cost = if random.bool() { 0 } else { random.u32(..*cost) };
                    rig.settle(receipt, *cost);
                }
                _ => {
                    let cost = random.u32(1..=30);
                    let (decision, receipt) = rig.check_refundable("a", ONE.with_cost(cost));
                    if decision.is_allowed() {
                        held.push((costs.len(), receipt));
                        costs.push((now, cost));
                    }
                }
            }
            let counted = 60 - left(rig.at(f64::from(now) / 1e3));
            assert!(counted * 1_000 >= replay(&costs, now), "seed {seed}, step {step}");
        }
    }
}

const TOKENS_A_MINUTE: u32 = 100_000;
const STEPS_A_SECOND: u32 = 20;

/// A bucket in front of a gateway. Time passes in steps.
trait Gate {
    type Ticket;
    fn step_to(&mut self, step: u32);
    fn reserve(&mut self, estimate: u32) -> Option<Self::Ticket>;
    fn lower(&mut self, ticket: Self::Ticket, estimate: u32, cost: u32);
}

impl Gate for Rig {
    type Ticket = Receipt;

    fn step_to(&mut self, step: u32) {
        self.at(f64::from(step) / f64::from(STEPS_A_SECOND));
    }

    fn reserve(&mut self, estimate: u32) -> Option<Receipt> {
        let (decision, receipt) = self.check_refundable("a", ONE.with_cost(estimate));
        decision.is_allowed().then_some(receipt)
    }

    fn lower(&mut self, receipt: Receipt, _: u32, cost: u32) {
        self.settle(receipt, cost);
    }
}

/// Exactly first in, first out: the tokens of each request that have not refilled.
#[derive(Default)]
struct Queue {
    unrefilled: BTreeMap<u32, f64>,
    requests: u32,
}

impl Gate for Queue {
    type Ticket = u32;

    fn step_to(&mut self, _: u32) {
        let mut refill = f64::from(TOKENS_A_MINUTE) / f64::from(60 * STEPS_A_SECOND);
        self.unrefilled.retain(|_, tokens| {
            let refilled = tokens.min(refill);
            (*tokens, refill) = (*tokens - refilled, refill - refilled);
            *tokens > 0.0
        });
    }

    fn reserve(&mut self, estimate: u32) -> Option<u32> {
        let debt: f64 = self.unrefilled.values().sum();
        (debt <= f64::from(TOKENS_A_MINUTE - estimate)).then(|| {
            self.requests += 1;
            self.unrefilled.insert(self.requests, estimate.into());
            self.requests
        })
    }

    fn lower(&mut self, request: u32, estimate: u32, cost: u32) {
        if let Some(tokens) = self.unrefilled.get_mut(&request) {
            *tokens -= tokens.min((estimate - cost).into());
        }
    }
}

/// The requests that pass in half an hour, if one is always waiting.
fn served(mut gate: impl Gate, estimate: u32, cost: u32, longest_secs: u32) -> u32 {
    let (mut random, mut in_flight, mut served) = (fastrand::Rng::with_seed(1), BTreeMap::new(), 0);
    for step in 0..1_800 * STEPS_A_SECOND {
        gate.step_to(step);
        for ticket in in_flight.remove(&step).into_iter().flatten() {
            gate.lower(ticket, estimate, cost);
        }
        while let Some(ticket) = gate.reserve(estimate) {
            let end = step + random.u32(STEPS_A_SECOND..=longest_secs * STEPS_A_SECOND);
            in_flight.entry(end).or_insert_with(Vec::new).push(ticket);
            served += 1;
        }
    }
    served
}

#[test]
fn a_gateway_that_overestimates_is_served_nearly_as_by_an_exact_queue() {
    for (cost, longest_secs, percent) in
        [(500, 10, 93), (500, 30, 93), (2_000, 10, 99), (2_000, 30, 99)]
    {
        let rig = Rig::new(Quota::per_minute(TOKENS_A_MINUTE).smooth());
        let ours = served(rig, 4_000, cost, longest_secs);
        let exact = served(Queue::default(), 4_000, cost, longest_secs);
        println!("cost {cost}, held up to {longest_secs} s: {ours} of {exact}");
        assert!(ours * 100 >= exact * percent);
    }
}
