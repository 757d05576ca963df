/// How full a limiter is, from [`Limiter::stats`](crate::Limiter::stats).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The number of keys that occupy a slot in the table. A key counts once for each limit and
    /// revision that it has used.
    pub keys_in_use: usize,
    /// The limiter's `max_keys`. The table holds somewhat more keys than this before it overflows.
    pub capacity: usize,
    /// Whether some keys are sharing counters at present, because the table had no room for them.
    pub overflowed: bool,
}
