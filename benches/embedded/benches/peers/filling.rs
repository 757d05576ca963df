//! A new limiter meets each key once. Building it and dropping it are not timed.

use std::time::Duration;

use ratewindow_bench_embedded::contenders::Entrant;
use ratewindow_bench_embedded::traffic::{Key, shuffled};

use crate::rows::Row;
use crate::timing::{have_at_hand, medians, share, together};

pub fn measure<K: Key>(row: &Row) -> [f64; 2] {
    let quota = row.kind.quota(60, Duration::from_secs(3_600));
    let requests = shuffled::<K>(0..row.keys, 1);
    let pass = |side: Entrant| {
        give_back_free_memory();
        let limiter = side.build(quota, row.keys);
        have_at_hand(&requests);
        let (filling, admitted) = together(row.threads, |thread| {
            limiter.admit_each(share(&requests, thread, row.threads))
        });
        assert_eq!(admitted, row.keys, "admitted by {}", side.name());
        filling
    };
    // A short pass is noisy, and cheap to repeat.
    let passes = row.passes.unwrap_or((500_000 / row.keys).clamp(3, 31));
    medians((0..passes).map(|_| row.sides().map(pass)).collect(), row.keys)
}

/// A limiter fills once, in a process that has to get the pages from the system. Without this, a
/// peer would find those of its last pass still in the allocator.
#[allow(unsafe_code)]
fn give_back_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only releases memory that is not allocated.
    unsafe {
        libc::malloc_trim(0);
    }
}
