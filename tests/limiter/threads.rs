//! Real threads, more of them than cores, on a clock that stands still.

use std::sync::Arc;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ratewindow::{Clock, Limiter, ManualClock, Quota};

use crate::{FIXED, ONE, Rig, T0, every_kind};

const THREADS: usize = 8;

fn on_each_thread<T: Send>(work: impl Fn() -> Vec<T> + Sync) -> Vec<T> {
    let start = Barrier::new(THREADS);
    std::thread::scope(|scope| {
        let spawn = |_| {
            scope.spawn(|| {
                start.wait();
                work()
            })
        };
        let threads: Vec<_> = (0..THREADS).map(spawn).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn each_remaining_value_of_a_hot_key_is_handed_out_once() {
    for quota in every_kind(Quota::per_minute(20_000)) {
        let rig = Rig::new(quota);
        let mut handed_out = on_each_thread(|| {
            let passes = (0..5_000).map(|_| rig.check("a")).filter(|pass| pass.is_allowed());
            passes.map(|pass| pass.remaining()).collect()
        });
        handed_out.sort_unstable();
        assert!(handed_out.into_iter().eq(0..20_000));
    }
}

#[test]
fn first_uses_are_exact_while_the_table_grows_and_at_rollover() {
    for quota in every_kind(Quota::per_minute(3)) {
        let rig = Rig::sized(quota, 9_300);
        for window in [0.0, 60.0] {
            rig.at(window);
            let mut handed_out = on_each_thread(|| {
                let passes = (0..9_300).map(|key| (key, rig.check(&key)));
                passes
                    .filter(|pass| pass.1.is_allowed())
                    .map(|(key, pass)| key * 3 + pass.remaining())
                    .collect()
            });
            handed_out.sort_unstable();
            assert!(handed_out.into_iter().eq(0..9_300 * 3));
        }
    }
}

#[test]
fn no_key_passes_its_limit_while_the_table_overflows() {
    for quota in every_kind(Quota::per_minute(2)) {
        let rig = Rig::sized(quota, 9_300);
        let mut passes =
            on_each_thread(|| (0..16_000).filter(|key| rig.check(key).is_allowed()).collect());
        passes.sort_unstable();
        assert!(passes.len() >= 2 * 9_300 && passes.windows(3).all(|run| run[0] != run[2]));
    }
}

#[test]
fn refunds_and_several_limits_lose_no_count() {
    let (user, site) = (Rig::new(Quota::per_minute(1_000)), Rig::new(Quota::per_minute(9_000)));
    let passes = on_each_thread(|| {
        let request = |_: &u32| {
            assert!(site.refund(site.check_refundable("all", ONE.with_cost(3)).1));
            Limiter::check_all([site.claim("all", ONE), user.claim("a", ONE)]).is_allowed()
        };
        (0..2_000).filter(request).collect()
    });
    assert_eq!((passes.len(), site.peek("all", ONE).remaining()), (1_000, 8_000));
}

/// Stops the first thread that reads it once armed, with its reading in hand.
#[derive(Clone)]
struct Trap {
    time: ManualClock,
    armed: Arc<AtomicBool>,
    meeting: Arc<Barrier>,
}

impl Clock for Trap {
    fn unix_millis(&self) -> u64 {
        let reading = self.time.unix_millis();
        if self.armed.swap(false, SeqCst) {
            self.meeting.wait();
            self.meeting.wait();
        }
        reading
    }
}

#[test]
fn a_stalled_thread_holds_up_nobody_and_reopens_no_window() {
    for quota in every_kind(FIXED) {
        for stall in [61, 3_600] {
            let time = ManualClock::at_unix_millis(T0 * 1_000);
            let trap =
                Trap { time, armed: Arc::new(true.into()), meeting: Arc::new(Barrier::new(2)) };
            let limiter = Limiter::builder(quota).clock(trap.clone()).build().unwrap();
            let rig = Rig { limiter, clock: trap.time.clone() };
            std::thread::scope(|scope| {
                let stalled = scope.spawn(|| rig.passes("a", 1));
                trap.meeting.wait();
                let meanwhile = rig.at(stall.into()).passes("a", 100);
                trap.meeting.wait();
                assert_eq!((meanwhile, stalled.join().unwrap(), rig.passes("a", 1)), (60, 0, 0));
            });
        }
    }
}

#[test]
fn a_reading_from_before_a_large_step_back_is_not_a_second_step() {
    // This bucket takes 100 s to refill, so both times are in one window of its timeline.
    let quota = Quota::per_second(1).smooth().with_burst(100).unwrap();
    let time = ManualClock::at_unix_millis(90_000);
    let trap = Trap { time, armed: Arc::new(false.into()), meeting: Arc::new(Barrier::new(2)) };
    let limiter = Limiter::builder(quota).clock(trap.clone()).build().unwrap();
    let rig = Rig { limiter, clock: trap.time.clone() };
    assert_eq!(rig.passes("a", 200), 100);
    trap.armed.store(true, SeqCst);
    std::thread::scope(|scope| {
        let stalled = scope.spawn(|| rig.passes("b", 1));
        trap.meeting.wait();
        rig.clock.set_unix_millis(10_000);
        let after_the_step = rig.passes("a", 200);
        trap.meeting.wait();
        assert_eq!((after_the_step, stalled.join().unwrap(), rig.passes("a", 200)), (100, 1, 0));
    });
}
