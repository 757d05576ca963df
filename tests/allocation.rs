//! What a limiter asks of the allocator.

#![allow(unsafe_code, reason = "an allocator is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use ratewindow::{Budget, Limiter, ManualClock, Quota, Terms};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static BYTES_HELD: Cell<isize> = const { Cell::new(0) };
}

/// Counts each thread's allocations.
struct Counting;

// SAFETY: every block comes from `System` and goes back to it.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        BYTES_HELD.set(BYTES_HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promises about `layout` are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BYTES_HELD.set(BYTES_HELD.get() - layout.size() as isize);
        // SAFETY: the block came from `System` with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const FIXED: Quota = Quota::per_second(3);
const QUOTAS: [Quota; 3] = [FIXED, FIXED.rolling(), FIXED.smooth()];

#[test]
fn no_operation_allocates_through_growth_overflow_and_rollover() {
    for quota in QUOTAS {
        let (clock, one) = (ManualClock::at_unix_millis(0), Terms::new());
        // A manual clock may allocate when it first moves.
        clock.advance(Duration::ZERO);
        let at_first = ALLOCATIONS.get();
        let manual = Limiter::builder(quota).max_keys(9_300).clock(clock.clone()).build().unwrap();
        let system = Limiter::builder(quota).max_keys(100).build().unwrap();
        let limits = format!("{quota}, 20000/h per site").parse().unwrap();
        let plan = Budget::builder(limits).max_keys(100).build().unwrap();
        let mut decisions = Vec::with_capacity(2);
        let built = ALLOCATIONS.get();
        assert!(built > at_first, "the allocator is not counting");
        for key in 0..30_000 {
            let _ = (manual.check(&key), system.check("a key"), manual.peek(&key, one));
            manual.refund(manual.check_refundable(&key, one).1);
            drop(plan.check(&key, one));
            let _ = Limiter::check_all([manual.claim(&key, one), system.claim(&key, one)]);
            manual.reset(&key, one);
            manual.settle(manual.check_refundable(&key, one).1, 2);
            decisions.clear();
            manual.check_batch([(key, one), (key / 2, one)], &mut decisions);
        }
        assert!(manual.stats().overflowed);
        clock.advance(Duration::from_secs(1));
        assert!(manual.check(&0).is_allowed());
        assert_eq!(ALLOCATIONS.get(), built);
    }
}

#[test]
fn dropping_a_limiter_frees_all_of_it() {
    for quota in QUOTAS {
        let build = || Limiter::builder(quota).max_keys(1_000).seed([0; 32]).build().unwrap();
        let before = BYTES_HELD.get();
        drop(build());
        assert_eq!(BYTES_HELD.get(), before);
    }
}

#[test]
#[cfg(feature = "wait")]
fn nothing_is_kept_for_keys_that_nobody_waits_on() {
    use std::task::{Context, Waker};

    let clock = ManualClock::at_unix_millis(0);
    let limiter = Limiter::builder(Quota::per_second(1)).clock(clock.clone()).build().unwrap();
    let budget = &Budget::from(limiter);
    let context = &mut Context::from_waker(Waker::noop());
    // Of each key's three waits, one passes at once, one passes later and one is cancelled.
    let mut bytes_after_waiting_on = |keys: u32| {
        let wait = |n| Box::pin(async move { budget.wait(&(n / 3), Terms::new()).await });
        let mut waits: Vec<_> = (0..3 * keys).map(wait).collect();
        for left in [2 * keys, keys] {
            clock.advance(Duration::from_secs(1));
            waits.retain_mut(|wait| wait.as_mut().poll(context).is_pending());
            assert_eq!(waits.len(), left as usize);
        }
        drop(waits);
        BYTES_HELD.get()
    };
    assert_eq!(bytes_after_waiting_on(1), bytes_after_waiting_on(10_000));
}
