//! A token bucket of burst 1 spaces calls evenly.

use std::time::{Duration, Instant};

use futures_executor::block_on;
use ratewindow::{Budget, Clock, SystemClock};

use crate::tasks::Tasks;
use crate::{ONE, embedded};

#[test]
fn each_call_goes_in_the_millisecond_in_which_its_unit_is_back() {
    for (rate, gap) in [("1000/s", 1), ("50/s", 20), ("30/s", 34), ("40/min", 1_500)] {
        let (budget, clock) = embedded(&format!("{rate} smooth burst 1"));
        let mut tasks = Tasks::new();
        for _ in 0..=100 {
            tasks.start(&budget, "api", ONE);
        }
        let due: Vec<_> = (1..=100).map(|call| call * gap).collect();
        assert_eq!(tasks.run_for(&clock, 100 * gap), due, "{rate}");
    }
}

#[test]
fn the_system_clock_sleeps_until_the_time_has_come() {
    let start = Instant::now();
    block_on(SystemClock.sleep_until(SystemClock.unix_millis() + 20));
    assert!(start.elapsed() >= Duration::from_millis(18));
}

#[test]
fn in_real_time_no_call_is_early() {
    struct OwnClock;

    impl Clock for OwnClock {
        fn unix_millis(&self) -> u64 {
            SystemClock.unix_millis() - 3_600_000
        }
    }

    let builder = || Budget::builder("200/s smooth burst 1".parse().unwrap());
    for budget in [builder().build().unwrap(), builder().clock(OwnClock).build().unwrap()] {
        let start = Instant::now();
        for _ in 0..=20 {
            assert!(block_on(budget.wait("api", ONE)).decision().is_allowed());
        }
        assert!(start.elapsed() >= Duration::from_millis(99));
    }
}
