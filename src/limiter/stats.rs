/// How full a limiter is, from [`Limiter::stats`](crate::Limiter::stats).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The keys that hold a slot. A key counts once for each limit and revision that it has used.
    pub keys_in_use: usize,
    /// The limiter's `max_keys`. Somewhat more keys than this find a slot before any overflow.
    pub capacity: usize,
    /// Whether some keys found no slot, and share counters for now.
    pub overflowed: bool,
}
