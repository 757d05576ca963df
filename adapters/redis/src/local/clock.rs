use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ratewindow::Clock;
use tokio::time::Instant;

/// 2180-01-01T00:00:00Z, at which the core's clocks saturate too.
const LAST_UNIX_MILLIS: u64 = 6_626_966_400_000;

/// The server's time as this process knows it, so that local windows end when the server's do.
#[derive(Clone)]
pub(crate) enum ServerClock {
    /// The server's time at `origin` is learnt from replies. This machine's wall clock plays no part.
    Followed { origin: Instant, millis_at_origin: Arc<AtomicU64> },
    /// The time that the script is handed.
    Handed(Arc<dyn Clock>),
}

impl ServerClock {
    pub(crate) fn new(handed: Option<Arc<dyn Clock>>) -> Self {
        let followed =
            || Self::Followed { origin: Instant::now(), millis_at_origin: Arc::default() };
        handed.map_or_else(followed, Self::Handed)
    }

    /// The server read `millis` between `sent` and now. Moves no further than that demands.
    pub(crate) fn follow(&self, millis: u64, sent: Instant) {
        let Self::Followed { origin, millis_at_origin } = self else { return };
        let if_read_at = |at: Instant| millis.saturating_sub((at - *origin).as_millis() as u64);
        let known = millis_at_origin.load(Relaxed);
        let corrected = known.min(if_read_at(sent)).max(if_read_at(Instant::now()));
        if corrected != known {
            millis_at_origin.store(corrected, Relaxed);
        }
    }
}

impl Clock for ServerClock {
    fn unix_millis(&self) -> u64 {
        match self {
            Self::Followed { origin, millis_at_origin } => {
                millis_at_origin.load(Relaxed) + origin.elapsed().as_millis() as u64
            }
            Self::Handed(clock) => clock.unix_millis().min(LAST_UNIX_MILLIS),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_server_in_both_directions() {
        let clock = ServerClock::new(None);
        for server_time in [1_750_000_020_000, 1_750_000_080_000, 1_700_000_000_000] {
            let sent = Instant::now();
            clock.follow(server_time, sent);
            let ahead = clock.unix_millis() - server_time;
            assert!(u128::from(ahead) <= sent.elapsed().as_millis() + 1, "{ahead} ms ahead");
        }
    }
}
