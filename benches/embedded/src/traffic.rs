//! Keys, and the orders in which they arrive.

use std::hash::Hash;
use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rate_net::{CoarseClock, Decision, RateLimiter};

/// A type of key.
pub trait Key: Hash + Eq + Clone + Send + Sync {
    /// The type's name in a row's title.
    const NAME: &str;

    /// A different key for each `id`.
    fn numbered(id: u32) -> Self;

    /// The quickest way to hand rate-net this type.
    fn check_rate_net(&self, limiter: &RateLimiter<CoarseClock>) -> Decision;
}

impl Key for u64 {
    const NAME: &str = "u64";

    fn numbered(id: u32) -> Self {
        id.into()
    }

    #[inline(always)]
    fn check_rate_net(&self, limiter: &RateLimiter<CoarseClock>) -> Decision {
        limiter.check(*self)
    }
}

impl Key for IpAddr {
    const NAME: &str = "ip";

    fn numbered(id: u32) -> Self {
        Ipv4Addr::from(id.wrapping_mul(2_654_435_761)).into()
    }

    #[inline(always)]
    fn check_rate_net(&self, limiter: &RateLimiter<CoarseClock>) -> Decision {
        limiter.check(*self)
    }
}

impl Key for String {
    const NAME: &str = "str40";

    fn numbered(id: u32) -> Self {
        format!("account_{:032x}", u128::from(id) * 0x9e37_79b9_7f4a_7c15_f39c_c061)
    }

    #[inline(always)]
    fn check_rate_net(&self, limiter: &RateLimiter<CoarseClock>) -> Decision {
        limiter.check_bytes(self)
    }
}

/// The order in which keys arrive.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// Each key in turn.
    Cyclic,
    /// Each key once in a pass, in a random order.
    Shuffled,
    /// Independent uniform draws.
    Random,
    /// Independent draws, the key of rank n about 1/n as often as the first.
    Zipf,
}

/// Requests laid out in arrival order, so that a key is at hand as it would be in a server.
pub fn requests<K: Key>(keys: usize, order: Order) -> Vec<K> {
    let mut random = fastrand::Rng::with_seed(7);
    // Too many draws for the branch predictor to learn.
    let draws = 0..keys.max(1 << 17);
    let mut ids: Vec<u32> = (0..keys as u32).collect();
    match order {
        Order::Cyclic if keys == 1 => ids = vec![0; 1_024],
        Order::Cyclic => {}
        Order::Shuffled => random.shuffle(&mut ids),
        Order::Random => ids = draws.map(|_| random.u32(..keys as u32)).collect(),
        Order::Zipf => {
            // Rank has nothing to do with who came first.
            random.shuffle(&mut ids);
            ids = draws.map(|_| ids[(keys as f64).powf(random.f64()) as usize - 1]).collect();
        }
    }
    ids.into_iter().map(K::numbered).collect()
}

/// The time until an aligned window of this length next ends.
pub fn until_boundary(window: Duration) -> Duration {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    window - Duration::from_nanos((now.as_nanos() % window.as_nanos()) as u64)
}
