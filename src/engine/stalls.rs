//! Races that loom cannot reach: other calls run before a chosen load or swap of one call.

use std::boxed::Box;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use crate::{Limiter, ManualClock, Quota, Receipt, Terms};

/// The steps to let pass, and what then happens.
type Stall = (usize, Box<dyn FnOnce()>);

std::thread_local! {
    static STALL: RefCell<Option<Stall>> = const { RefCell::new(None) };
}

/// Called before each load and swap.
pub(super) fn step() {
    match STALL.take() {
        Some((0, meanwhile)) => meanwhile(),
        Some((steps, meanwhile)) => STALL.set(Some((steps - 1, meanwhile))),
        None => {}
    }
}

/// `None` if the call ended in fewer steps.
fn stalled<T>(
    steps: usize,
    call: impl FnOnce() -> T,
    meanwhile: impl FnOnce() + 'static,
) -> Option<T> {
    STALL.set(Some((steps, Box::new(meanwhile))));
    let done = call();
    STALL.take().is_none().then_some(done)
}

#[derive(Clone)]
struct Key {
    limiter: Rc<Limiter>,
    clock: ManualClock,
    start: u64,
}

impl Key {
    fn new(quota: Quota, start: u64) -> Self {
        let clock = ManualClock::at_unix_millis(start);
        let limiter = Limiter::builder(quota.rolling()).max_keys(64).clock(clock.clone()).build();
        Self { limiter: Rc::new(limiter.unwrap()), clock, start }
    }

    fn at(&self, millis: u64) -> &Self {
        self.clock.set_unix_millis(self.start + millis);
        self
    }

    fn spend(&self, cost: u32) -> Receipt {
        let (decision, receipt) = self.limiter.check_refundable("a", Terms::new().with_cost(cost));
        assert!(decision.is_allowed());
        receipt
    }

    fn left(&self) -> u32 {
        self.limiter.peek("a", Terms::new()).remaining()
    }
}

#[test]
fn a_stalled_commit_does_not_meet_the_same_head_again() {
    // With two swaps a turn and two more for the new times, the head changes 4,096 times.
    for steps in 0.. {
        let key = Key::new(Quota::per_minute(100), 1_750_000_020_000);
        (1..=5).for_each(|secs| _ = key.at(secs * 1_000).spend(1));
        let mut receipt = key.at(6_000).spend(90);
        let other = key.clone();
        let meanwhile = move || {
            for turn in 0..2_047 {
                assert!(other.limiter.refund(receipt));
                receipt = other.at(if turn == 0 { 19_000 } else { 20_000 }).spend(90);
            }
        };
        let Some(_) = stalled(steps, || key.at(10_000).spend(1), meanwhile) else { break };
        key.at(30_000).spend(1);
        let left = key.at(70_000).left();
        assert!(
            left <= 9,
            "step {steps}: {left} left at t=70, with 90 spent at t=20 and 1 at t=30"
        );
    }
}

#[test]
fn two_refunds_leave_no_entry_below_nothing_at_a_rollover() {
    // A tick is 4 ms, and the second window starts inside one.
    const WINDOW: u64 = 4 * 86_400_000 + 1;
    for steps in 0.. {
        let quota = Quota::new(u32::MAX, Duration::from_millis(WINDOW)).unwrap();
        let key = Key::new(quota, 5_061 * WINDOW);
        let marks_the_log = key.at(WINDOW - 2_000).spend(2);
        let first = key.at(WINDOW - 1_000).spend(5);
        key.at(WINDOW - 1).spend(1);
        assert!(key.limiter.refund(marks_the_log));
        let second = key.at(WINDOW).spend(6);
        let other = key.clone();
        let meanwhile = move || assert!(other.limiter.refund(second));
        let Some(done) = stalled(steps, || key.limiter.refund(first), meanwhile) else { break };
        assert!(done);
        key.at(WINDOW + 1_000).spend(u32::MAX - 1);
        let left = key.at(2 * WINDOW).left();
        assert!(left <= 1, "step {steps}: {left} left");
    }
}
