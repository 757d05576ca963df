//! Keys that the limiter knows, in a window that does not end during the passes.

use std::time::{Duration, Instant};

use ratewindow::Quota;
use ratewindow_bench_embedded::contenders::{Contender, Entrant};
use ratewindow_bench_embedded::kinds::LOG_LIMIT;
use ratewindow_bench_embedded::traffic::{Key, drawn, shuffled};
use ratewindow_bench_embedded::windows::{LEAD_IN, spin_until, until_boundary};

use crate::rows::Row;
use crate::timing::{medians, share, together};

const DAY: Duration = Duration::from_secs(86_400);

type Limiters<K> = [Box<dyn Contender<K>>; 2];
type Admit<K> = fn(&dyn Contender<K>, &[K]) -> usize;

pub fn admitted<K: Key>(row: &Row, admit: Admit<K>) -> [f64; 2] {
    let limiters = with_each_key_once(row, row.kind.quota(u32::MAX as usize, DAY));
    alternate(row, &limiters, admit, true)
}

pub fn refused<K: Key>(row: &Row) -> [f64; 2] {
    let limiters = match row.kind.keeps_log() {
        true => with_full_logs::<K>(row),
        false => with_each_key_once(row, row.kind.quota(1, DAY)),
    };
    alternate(row, &limiters, |limiter, keys| limiter.admit_each(keys), false)
}

fn with_each_key_once<K: Key>(row: &Row, quota: Quota) -> Limiters<K> {
    let limiters = row.sides().map(|side| side.build(quota, row.keys));
    spend(row, &limiters, 1);
    limiters
}

/// Half of each key's admissions come before a boundary, and half after it.
fn with_full_logs<K: Key>(row: &Row) -> Limiters<K> {
    let first_half = LEAD_IN + Duration::from_micros(10) * row.keys as u32;
    // Of the windows of about a minute, one ends just when it is needed.
    let windows = (50_000..=60_000).map(Duration::from_millis);
    let window = windows.min_by_key(|&window| until_boundary(window).abs_diff(first_half)).unwrap();
    let boundary = Instant::now() + until_boundary(window);
    let limiters = row.sides().map(|side| side.build(row.kind.quota(LOG_LIMIT, window), row.keys));
    spend(row, &limiters, LOG_LIMIT / 2);
    spin_until(boundary + LEAD_IN);
    spend(row, &limiters, LOG_LIMIT / 2);
    limiters
}

fn spend<K: Key>(row: &Row, limiters: &Limiters<K>, each: usize) {
    let all = shuffled(0..row.keys, 1);
    let sides = limiters.iter().zip(row.sides());
    for (limiter, _) in sides.filter(|&(_, side)| side != Entrant::RefusingFloor) {
        (0..each).for_each(|_| assert_eq!(limiter.admit_each(&all), row.keys));
    }
}

fn alternate<K: Key>(row: &Row, limiters: &Limiters<K>, admit: Admit<K>, admits: bool) -> [f64; 2] {
    // Too many for the branch predictor to learn, and enough to win the cache back from the other side.
    let requests = drawn::<K>(row.keys, (8 * row.keys).clamp(1 << 18, 1 << 21));
    let pass = |side: usize| {
        let (time, admitted) = together(row.threads, |thread| {
            admit(&*limiters[side], share(&requests, thread, row.threads))
        });
        let name = row.sides()[side].name();
        assert_eq!(admitted, if admits { requests.len() } else { 0 }, "admitted by {name}");
        time
    };
    let passes = row.passes.unwrap_or(if row.keys < 200_000 { 7 } else { 3 });
    medians((0..passes).map(|_| [0, 1].map(pass)).collect(), requests.len())
}
