use std::time::Duration;

use ratewindow::{Clock, Limiter, Quota, Terms};
use ratewindow_reqwest::admit;
use tokio::time::{Instant, timeout};

struct PausedClock(Instant);

impl Clock for PausedClock {
    fn unix_millis(&self) -> u64 {
        1_750_000_020_000 + self.0.elapsed().as_millis() as u64
    }
}

fn two_a_minute(start: Instant) -> Limiter {
    Limiter::builder(Quota::per_minute(2).rolling()).clock(PausedClock(start)).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn it_waits_until_the_key_is_admitted() {
    let start = Instant::now();
    let limiter = two_a_minute(start);
    for due in [0, 0, 60, 60, 120] {
        assert!(admit(&limiter, "key", Terms::new()).await.is_allowed());
        assert_eq!(start.elapsed(), Duration::from_secs(due));
    }
}

#[tokio::test(start_paused = true)]
async fn it_does_not_wait_for_a_cost_that_never_fits() {
    let limiter = two_a_minute(Instant::now());
    let waited =
        timeout(Duration::from_millis(1), admit(&limiter, "key", Terms::new().with_cost(3)));
    assert!(waited.await.unwrap().can_never_fit());
}
