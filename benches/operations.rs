//! Each operation of the limiter on each kind of quota, on inputs of many shapes. Nanoseconds a call.
//!
//! For a consumer without LTO: `CARGO_PROFILE_BENCH_LTO=false cargo bench`.

use std::hash::Hash;
use std::hint::black_box;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Instant;

use ratewindow::{Limiter, Quota, Terms};

const CALLS: usize = 200_000;
const ONE: Terms = Terms::new();
const DEFAULT_KEYS: usize = 1 << 20;

/// Nothing is refused under these, however long the run.
const GENEROUS: [Quota; 3] = [FIXED, FIXED.rolling(), FIXED.smooth()];
const FIXED: Quota = Quota::per_minute(u32::MAX);

/// The median of five rounds, in each of which every thread runs `round` on its own share.
fn time<K: Sync>(requests: &[K], threads: usize, round: impl Fn(&[K]) + Sync) -> f64 {
    let mut rounds = requests.chunks(CALLS).cycle().take(5).map(|requests| {
        let start = Instant::now();
        std::thread::scope(|scope| {
            let mut shares = requests.chunks(requests.len() / threads);
            let own = shares.next().unwrap();
            shares.for_each(|share| _ = scope.spawn(|| round(share)));
            round(own);
        });
        start.elapsed().as_nanos() as f64 / requests.len() as f64
    });
    let mut rounds: [f64; 5] = std::array::from_fn(|_| rounds.next().unwrap());
    rounds.sort_by(f64::total_cmp);
    rounds[2]
}

fn each<K, T>(call: impl Fn(&K) -> T) -> impl Fn(&[K]) {
    move |requests| requests.iter().for_each(|key| _ = black_box(call(key)))
}

fn random_ids(keys: usize) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(11);
    (0..5 * CALLS).map(|_| random.usize(..keys)).collect()
}

fn filled<K: Hash>(
    quota: Quota,
    max_keys: usize,
    terms: Terms,
    keys: impl Iterator<Item = K> + Clone,
) -> Limiter {
    let limiter = Limiter::builder(quota).max_keys(max_keys).build().unwrap();
    // Twice, so that the keys from before the table grew have moved.
    keys.clone().chain(keys).for_each(|key| _ = limiter.check_with(&key, terms));
    limiter
}

fn print_row(title: &str, times: impl IntoIterator<Item = f64>) {
    let cells: String = times.into_iter().map(|nanos| format!(" {nanos:.0} |")).collect();
    println!("| {title} |{cells}");
}

fn operations(quota: Quota, keys: usize) -> [(&'static str, f64); 9] {
    let (ids, own) = (random_ids(keys), ONE.with_limit(u32::MAX - 1, 3));
    let limiter = filled(quota, keys.max(DEFAULT_KEYS), ONE, 0..keys);
    let (with_own, site) =
        (filled(quota, keys.max(DEFAULT_KEYS), own, 0..keys), Limiter::new(quota));
    let batch = |ids: &[usize]| {
        let mut decisions = Vec::with_capacity(32);
        for ids in ids.chunks(32) {
            limiter.check_batch(ids.iter().map(|id| (id, ONE)), &mut decisions);
            black_box(&mut decisions).clear();
        }
    };
    let two_limits =
        |id: &usize| Limiter::check_all([limiter.claim(id, ONE), site.claim(&(), ONE)]);
    [
        ("check", time(&ids, 1, each(|id| limiter.check(id)))),
        ("check, own limit", time(&ids, 1, each(|id| with_own.check_with(id, own)))),
        ("check, cost 5", time(&ids, 1, each(|id| limiter.check_with(id, ONE.with_cost(5))))),
        ("batch of 32, each key", time(&ids, 1, batch)),
        ("peek", time(&ids, 1, each(|id| limiter.peek(id, ONE)))),
        ("two limits", time(&ids, 1, each(two_limits))),
        ("stats, in µs", time(&[()], 1, each(|()| limiter.stats())) / 1_000.0),
        (
            "check and refund",
            time(&ids, 1, each(|id| limiter.refund(limiter.check_refundable(id, ONE).1))),
        ),
        ("check and reset", time(&ids, 1, each(|id| (limiter.check(id), limiter.reset(id, ONE))))),
    ]
}

fn checks<K: Hash + Sync>(title: &str, keys: &[K], max_keys: usize, threads: usize) {
    let ids = random_ids(keys.len());
    let times = GENEROUS.map(|quota| {
        let limiter = filled(quota, max_keys, ONE, keys.iter());
        time(&ids, threads, each(|&id| limiter.check(&keys[id])))
    });
    print_row(title, times);
}

fn main() {
    println!(
        "| Operation | Fixed, 1 key | 30,000 | 1M | Rolling, 1 key | 30,000 | 1M | Smooth, 1 key | 30,000 | 1M |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let columns = GENEROUS.map(|quota| [1, 30_000, 1_000_000].map(|keys| operations(quota, keys)));
    let columns = columns.as_flattened();
    for (row, (title, _)) in columns[0].iter().enumerate() {
        print_row(title, columns.iter().map(|column| column[row].1));
    }

    println!("\n| Check on | Fixed | Rolling | Smooth |\n|---|--:|--:|--:|");
    for len in [1, 16, 200, 8_192] {
        let keys: Vec<_> =
            (b'A'..=b'z').map(|last| format!("{:/>len$}", char::from(last))).collect();
        checks(&format!("58 keys of length {len}, alike but for the end"), &keys, DEFAULT_KEYS, 1);
    }
    let prefixes: Vec<_> = (0..300_000).map(|n| IpAddr::from(Ipv6Addr::from(n << 72))).collect();
    checks("300,000 consecutive IPv6 /56 prefixes", &prefixes, DEFAULT_KEYS, 1);
    for percent in [99, 400] {
        let ids: Vec<_> = (0..100_000 * percent / 100).collect();
        checks(&format!("sequential ids, {percent}% of a `max_keys` of 100,000"), &ids, 100_000, 1);
    }
    for keys in [1, 30_000] {
        for threads in [2, 4, 16] {
            let ids: Vec<_> = (0..keys).collect();
            checks(
                &format!("{threads} threads, {keys} keys, wall time"),
                &ids,
                DEFAULT_KEYS,
                threads,
            );
        }
    }
}
