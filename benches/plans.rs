//! A plan of several limits beside one limit, embedded. Nanoseconds a call.

use std::hint::black_box;
use std::time::Instant;

use ratewindow::{Budget, Limiter, Quota, Terms};

const CALLS: usize = 200_000;
const ROUNDS: usize = 15;
const ONE: Terms = Terms::new();

type Round<'a> = Box<dyn Fn(&[usize]) + 'a>;

fn each<'a, T>(call: impl Fn(&usize) -> T + 'a) -> Round<'a> {
    Box::new(move |ids| ids.iter().for_each(|id| _ = black_box(&call(id))))
}

/// Each limit is `N`, which nothing reaches.
fn budget(plan: &str) -> Budget {
    Budget::new(plan.replace('N', "4000000000").parse().unwrap()).unwrap()
}

/// The cases take turns, so that a noisy spell hits them all alike.
fn medians(keys: usize) -> Vec<(&'static str, f64)> {
    let mut random = fastrand::Rng::with_seed(11);
    let ids: Vec<_> = (0..CALLS).map(|_| random.usize(..keys)).collect();
    let [fixed, rolling] =
        [Quota::per_hour(u32::MAX), Quota::per_hour(u32::MAX).rolling()].map(Limiter::new);
    let [one, three, mixed] =
        ["N/h", "N/min, N/h, N/month", "N/min, N/h rolling, N/month"].map(budget);
    let full = budget("N/min, N/h, 1/month");
    let cases = [
        ("`Limiter::check`, fixed", each(|id| fixed.check(id))),
        ("`Limiter::check`, rolling", each(|id| rolling.check(id))),
        ("`Budget::check`, one fixed limit", each(|id| one.check(id, ONE))),
        ("`Budget::check`, three fixed limits", each(|id| three.check(id, ONE))),
        ("the same, one of them rolling", each(|id| mixed.check(id, ONE))),
        ("three fixed limits, refused by the last", each(|id| full.check(id, ONE))),
        ("`Budget::reserve`, three fixed limits", each(|id| three.reserve(id, ONE))),
    ];
    let mut samples = vec![Vec::new(); cases.len()];
    for _ in 0..ROUNDS {
        for ((_, round), samples) in cases.iter().zip(&mut samples) {
            let start = Instant::now();
            round(&ids);
            samples.push(start.elapsed().as_nanos() as f64 / CALLS as f64);
        }
    }
    samples.iter_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
    cases.iter().zip(samples).map(|((title, _), samples)| (*title, samples[ROUNDS / 2])).collect()
}

fn main() {
    println!("| Call | 1 key | 3,000 keys | 100,000 keys |\n|---|--:|--:|--:|");
    let columns = [1, 3_000, 100_000].map(medians);
    for (row, (title, _)) in columns[0].iter().enumerate() {
        let cells: String = columns.iter().map(|it| format!(" {:.1} |", it[row].1)).collect();
        println!("| {title} |{cells}");
    }
}
