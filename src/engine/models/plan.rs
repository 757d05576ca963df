//! A plan of fixed windows, whose charges are worked out before any is made.

use alloc::sync::Arc;

use loom::thread::{Builder, spawn};

use super::{fixed, model, passes, sorted_remaining};
use crate::limiter::several;
use crate::{Decision, Limiter, Terms};

/// Two limiters, in which the key has spent one unit each.
fn limiters(rig: &super::Rig, limits: [u32; 2]) -> Arc<[Limiter; 2]> {
    let time = rig.time.clone();
    let build = move |limit| {
        let builder = Limiter::builder(fixed(limit)).max_keys(1).seed([0; 32]);
        let limiter = builder.clock(time.clone()).build().unwrap();
        assert!(limiter.check(&()).is_allowed());
        limiter
    };
    // Two limiters, moved by value, can overflow the small stack that loom gives a thread.
    let roomy = Builder::new().stack_size(1 << 16);
    roomy.spawn(move || Arc::new(limits.map(build))).unwrap().join().unwrap()
}

fn check(limiters: &[Limiter; 2]) -> Decision {
    several::check(2, |at| limiters[at].claim(&(), Terms::new()), |summary| summary.decision)
}

fn left(limiters: &[Limiter; 2]) -> [u32; 2] {
    limiters.each_ref().map(|limiter| limiter.peek(&(), Terms::new()).available())
}

#[test]
fn a_plan_that_loses_a_swap_charges_each_limit_once() {
    model([fixed(1)], 1, |rig| {
        let limiters = limiters(&rig, [5, 9]);
        let shared = Arc::clone(&limiters);
        let other = spawn(move || check(&shared));
        assert_eq!(sorted_remaining([check(&limiters), other.join().unwrap()]), [2, 3]);
        assert_eq!(left(&limiters), [2, 6]);
    });
}

#[test]
fn a_plan_that_loses_the_last_unit_gives_back_what_it_charged() {
    model([fixed(1)], 1, |rig| {
        let limiters = limiters(&rig, [5, 2]);
        let shared = Arc::clone(&limiters);
        let other = spawn(move || check(&shared));
        assert_eq!(passes(&[check(&limiters), other.join().unwrap()]), 1);
        assert_eq!(left(&limiters), [3, 0]);
    });
}
