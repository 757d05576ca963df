//! Resident bytes for each of 1,048,576 keys. Each row runs in a process of its own.

#[path = "../../../tests/resident/mod.rs"]
mod resident;

use std::process::Command;
use std::time::Duration;

use ratewindow::Quota;
use ratewindow_bench_embedded::contenders::{self, Contender};
use ratewindow_bench_embedded::traffic::{Key, until_boundary};

const KEYS: usize = 1 << 20;
const FIXED: Quota = Quota::per_hour(60);

fn bytes_per_key<K: Key, C: Contender<K>>(
    make: impl FnOnce() -> C,
    use_up: impl Fn(&dyn Fn()),
) -> f64 {
    let before = resident::bytes().unwrap();
    let limiter = make();
    use_up(&|| (0..KEYS as u32).for_each(|id| _ = limiter.decide(&K::numbered(id))));
    (resident::bytes().unwrap() - before) as f64 / KEYS as f64
}

fn once<K: Key, C: Contender<K>>(make: impl FnOnce() -> C) -> f64 {
    bytes_per_key(make, |pass| pass())
}

/// A whole limit of requests from each key, and then one in the next window.
fn busy<C: Contender<u64>>(make: impl FnOnce(Quota) -> C) -> f64 {
    let quota = Quota::new(60, Duration::from_secs(20)).unwrap().rolling();
    bytes_per_key(
        || make(quota),
        |pass| {
            (0..60).for_each(|_| pass());
            std::thread::sleep(until_boundary(quota.window()));
            pass();
        },
    )
}

type Row = (&'static str, fn() -> f64);

const ROWS: [Row; 8] = [
    ("ratewindow, u64", || once::<u64, _>(|| contenders::ratewindow(FIXED, KEYS))),
    ("ratewindow, str40", || once::<String, _>(|| contenders::ratewindow(FIXED, KEYS))),
    ("governor, u64", || once::<u64, _>(|| contenders::governor_tuned(FIXED))),
    ("governor, str40", || once::<String, _>(|| contenders::governor_tuned(FIXED))),
    ("rate-net, u64", || once::<u64, _>(|| contenders::rate_net(FIXED))),
    ("rate-net, str40", || once::<String, _>(|| contenders::rate_net(FIXED))),
    ("ratewindow, rolling", || busy(|quota| contenders::ratewindow(quota, KEYS))),
    ("rate-net, sliding log", || busy(contenders::rate_net)),
];

fn main() {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    if let Some((title, measure)) = ROWS.iter().find(|(title, _)| *title == wanted) {
        return println!("| {title} | {:.1} |", measure());
    }
    for (title, _) in ROWS {
        assert!(
            Command::new(std::env::current_exe().unwrap()).arg(title).status().unwrap().success()
        );
    }
}
