//! The work for each admission does not depend on how many wait.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::store::Server;
use crate::tasks::Tasks;
use crate::{ONE, embedded};

const PLAN: &str = "1000/s smooth burst 1";

#[test]
fn an_admission_takes_two_wake_ups_with_10_or_10_000_waiting() {
    for waiting in [10, 10_000] {
        let ((budget, clock), mut tasks) = (embedded(PLAN), Tasks::new());
        for _ in 0..=waiting {
            tasks.start(&budget, "api", ONE);
        }
        for _ in 0..20_000 {
            assert_eq!(tasks.run_for(&clock, 1).len(), 1);
            tasks.start(&budget, "api", ONE);
        }
        assert!(tasks.finished().into_iter().eq(0..=20_000));
        assert_eq!(tasks.wake_ups, 2 * 20_000, "{waiting} waiting");
    }
}

#[test]
fn an_admission_takes_two_calls_to_a_store_with_10_or_10_000_waiting() {
    for waiting in [10, 10_000] {
        let ((budget, server), mut tasks) = (Server::start(PLAN), Tasks::new());
        for _ in 0..=waiting {
            tasks.start(&budget, "api", ONE);
        }
        // A thread that is kept waiting past the real timer's millisecond asks once more.
        assert!((2..10).contains(&server.checks.swap(0, SeqCst)), "{waiting} waiting");
        for _ in 0..50 {
            let admitted = tasks.done.len();
            server.clock.advance(Duration::from_millis(1));
            while tasks.done.len() == admitted {
                tasks.run_next();
            }
            tasks.run_next();
            tasks.start(&budget, "api", ONE);
        }
        assert!(tasks.finished().into_iter().eq(0..=50));
        let checks = server.checks.load(SeqCst);
        assert!((2 * 50..3 * 50).contains(&checks), "{checks} with {waiting} waiting");
    }
}
