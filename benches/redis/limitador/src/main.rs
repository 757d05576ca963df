//! Decisions a second beside limitador, over a sweep of callers and keys.
//!
//! Both take turns on one loopback server, and each figure is a median of the rounds. Arguments
//! choose among the numbers of runtime threads, 1 and 2. On Debian, with `redis-server` on `PATH`:
//!
//! ```sh
//! apt-get install librocksdb-dev libsnappy-dev libssl-dev libclang-dev pkg-config
//! ROCKSDB_LIB_DIR=/usr/lib SNAPPY_LIB_DIR=/usr/lib \
//!     cargo run --release --manifest-path benches/redis/limitador/Cargo.toml
//! ```
//!
//! Without the two variables, RocksDB is built from source. It is linked and never run.

mod peer;

use std::process::ExitCode;
use std::time::Duration;

use ratewindow_test_redis::Server;
use ratewindow_test_redis::load::{
    AMPLE, CALLERS, account_keys, checks, limiter, median, runtime, verdict,
};

use self::peer::Peer;

const LEAST_RATIO: f64 = 2.0;
const SPAN: Duration = Duration::from_millis(50);
const ROUNDS: usize = 9;

/// Goes through the keys once, so that no round pays for a table's growth.
fn warm_up(key_count: usize, rate_of_a_span: impl Fn() -> f64) {
    let mut made = 0.0;
    while made < key_count as f64 {
        made += rate_of_a_span() * SPAN.as_secs_f64();
    }
}

/// Prints a row for each number of callers, and returns whether all met the target.
fn sweep(server: &Server, threads: usize, key_count: usize) -> bool {
    server.run("FLUSHALL");
    let (runtime, keys) = (runtime(threads), account_keys(key_count, 16));
    let peer = Peer::connect(&runtime, &server.url(), &keys);
    let ours = [AMPLE, AMPLE.smooth()].map(|quota| limiter(&runtime, &server.url(), quota));
    warm_up(key_count, || peer.checks(&runtime, CALLERS, SPAN));
    for ours in &ours {
        warm_up(key_count, || checks(&runtime, CALLERS, SPAN, ours, &keys));
    }
    let mut all_met = true;
    for callers in [1, 4, 16, 64, 256] {
        let round = |_| {
            let ours = ours.each_ref().map(|ours| checks(&runtime, callers, SPAN, ours, &keys));
            (peer.checks(&runtime, callers, SPAN), ours)
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let thousands = median(rounds.iter().map(|round| round.0)) / 1e3;
        print!("| {threads} | {key_count} | {callers} | {thousands:.1} |");
        for kind in 0..ours.len() {
            let ratio = median(rounds.iter().map(|(peer, ours)| ours[kind] / peer));
            let thousands = median(rounds.iter().map(|(_, ours)| ours[kind])) / 1e3;
            // A lone caller's target is set against a bare INCR.
            let met = ratio >= LEAST_RATIO || callers == 1;
            print!(" {thousands:.1} ({ratio:.2}x){} |", verdict(met));
            all_met &= met;
        }
        println!();
    }
    all_met
}

fn main() -> ExitCode {
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let (server, mut all_met) = (Server::start(), true);
    println!("Thousands a second\n");
    println!("| Runtime threads | Keys | Callers | limitador | Fixed | Smooth |");
    println!("|---|---|---|---|---|---|");
    for threads in [1, 2] {
        if chosen.is_empty() || chosen.contains(&threads.to_string()) {
            for key_count in [1, 1_000, 100_000] {
                all_met &= sweep(&server, threads, key_count);
            }
        }
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
