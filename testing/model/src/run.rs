//! Runs a store beside the model, and compares their answers.

use ratewindow::{Decision, Terms};

use crate::model::{Model, Slack};
use crate::{Scenario, Step, Subject};

impl Scenario {
    /// Takes the steps on `subject`, which must be new and have the scenario's quota.
    ///
    /// # Panics
    ///
    /// At the first answer that differs from the model's.
    pub fn run(&self, subject: impl Subject) {
        let model = Model::new(self.quota, self.start);
        let mut run = Run { subject, model, clock: 0, receipts: Vec::new() };
        run.set_clock(self.start);
        self.steps.iter().for_each(|&step| run.take(step));
    }
}

/// A receipt in hand, and the decision that it came with.
struct Held<R> {
    receipt: R,
    key: u8,
    terms: Terms,
    decision: Decision,
    step: usize,
}

struct Run<S: Subject> {
    subject: S,
    model: Model,
    clock: u64,
    receipts: Vec<Held<S::Receipt>>,
}

impl<S: Subject> Run<S> {
    fn take(&mut self, step: Step) {
        match step {
            Step::Check(key, terms) => {
                let decision = self.subject.check(key, terms);
                self.judge(key, terms, decision, true);
            }
            Step::CheckRefundable(key, terms) => {
                let (decision, receipt) = self.subject.check_refundable(key, terms);
                self.judge(key, terms, decision, true);
                self.receipts.push(Held { receipt, key, terms, decision, step: self.model.step });
            }
            Step::Peek(key, terms) => _ = self.peek(key, terms),
            Step::Reset(key, terms) => {
                if self.subject.reset(key, terms) {
                    self.model.reset(key, terms);
                } else {
                    assert!(
                        self.peek(key, terms).is_overflowed(),
                        "step {}: no reset",
                        self.model.step
                    );
                }
            }
            Step::Refund(pick) => self.settle(pick, None),
            Step::Settle(pick, cost) => self.settle(pick, Some(cost)),
            Step::MoveClock(millis) => self.set_clock(self.clock.saturating_add_signed(millis)),
            Step::MoveToReset(by) => {
                self.set_clock(self.model.last_reset.saturating_add_signed(by.into()))
            }
            Step::Crowd(keys) => self.subject.crowd(keys),
        }
        self.model.step += 1;
    }

    fn set_clock(&mut self, unix_millis: u64) {
        self.clock = if S::SHARES_TIME { unix_millis } else { unix_millis.max(self.clock) };
        self.subject.set_clock(self.clock);
        self.model.read_clock(self.clock);
    }

    fn peek(&mut self, key: u8, terms: Terms) -> Decision {
        let decision = self.subject.peek(key, terms);
        self.judge(key, terms, decision, false);
        decision
    }

    /// Settles a receipt at `cost`, or refunds it if there is none.
    fn settle(&mut self, pick: usize, cost: Option<u32>) {
        let Some(newest) = self.receipts.len().checked_sub(1) else { return };
        let Held { receipt, key, terms, decision, step: admission } =
            self.receipts.remove(newest - pick % (newest + 1));
        let (step, estimate, late) =
            (self.model.step, terms.cost(), self.subject.rounding_millis(terms));
        let is_smooth = self.model.quota.is_smooth();
        let is_shared = decision.is_overflowed()
            || self.subject.may_overflow() && self.peek(key, terms).is_overflowed();

        // A window's count saturates, after which it no longer equals the sum of a list.
        let (ledger, time) = self.model.ledger(key, terms);
        let counted = if is_smooth { 0 } else { ledger.counted(time.latest.saturating_sub(late)) };
        let most = (u64::from(u32::MAX) + u64::from(estimate)).saturating_sub(counted);
        let cost = cost.map(|cost| most.min(cost.into()) as u32);
        let answer = match cost {
            Some(cost) => self.subject.settle(receipt, cost),
            None => self.subject.refund(receipt),
        };

        let (ledger, time) = self.model.ledger(key, terms);
        match cost {
            _ if !decision.is_allowed() => assert!(!answer, "step {step}: settled a refusal"),
            Some(cost) if cost >= estimate => {
                assert!(answer, "step {step}: declined to settle {estimate} at {cost}");
                if cost > estimate {
                    ledger.spend(step, cost - estimate, time);
                }
            }
            _ => {
                // A bucket that rounds may not see the last fraction of a millisecond's refill.
                let unseen = if is_smooth { late } else { 0 };
                let is_due = ledger.can_refund(admission, time.latest + unseen);
                let may_be_due = ledger.can_refund(admission, time.latest.saturating_sub(late))
                    || is_smooth && late > 0;
                let is_right = if answer { may_be_due } else { !is_due };
                assert!(is_right || is_shared, "step {step}: refund of step {admission}: {answer}");
                if answer {
                    ledger.refund(admission, estimate - cost.unwrap_or(0), time.latest);
                }
            }
        }
        // A wrong amount shows at once, and not only if the key is used again in time.
        let _ = self.peek(key, terms);
    }

    fn judge(&mut self, key: u8, terms: Terms, decision: Decision, spends: bool) {
        let (late, may_overflow) =
            (self.subject.rounding_millis(terms), self.subject.may_overflow());
        self.model.judge(key, terms, decision, spends, Slack { late, may_overflow });
    }
}
