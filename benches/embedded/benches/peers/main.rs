//! Time for each decision, ours against a peer's, over a sweep of key counts that moves each run.

mod filling;
mod rows;
mod steady;
mod timing;
mod windowed;

use std::fs::File;
use std::io::Write;
use std::time::Instant;

use ratewindow_bench_embedded::contenders::{Entrant, start_clocks};
use ratewindow_bench_embedded::kinds::Kind;
use ratewindow_bench_embedded::options::Options;
use ratewindow_bench_embedded::traffic::{KEY_TYPES, Key};
use ratewindow_bench_embedded::{csv, with_key_type};

use crate::rows::{ROWS, Row, Work, measure};

const OTHER_PEERS: [Entrant; 3] = [Entrant::Governor, Entrant::RateNet, Entrant::Pingora];

/// The rows that share a mean.
struct Group {
    kind: &'static Kind,
    name: &'static str,
    work: Work,
    peer: Entrant,
    threads: usize,
}

fn main() {
    let options = Options::from_args(&ROWS.map(|(name, _)| name), 3_000_000);
    println!("String keys stop at {}: raise --max-requests for more", options.max_requests);
    start_clocks();
    let (start, mut means) = (Instant::now(), Vec::new());
    for &kind in &options.kinds {
        let groups = groups(&options, kind);
        if groups.is_empty() {
            continue;
        }
        let name = format!("{}-{}", if options.floor { "floor" } else { "time" }, kind.name);
        let header = "quota,row,threads,peer,key,keys,ours,theirs";
        let mut file = csv::create(env!("CARGO_TARGET_TMPDIR"), &name, header);
        means.extend(groups.iter().filter_map(|group| group.run(&options, &mut file)));
    }
    println!("\nThe peer's time over ours, after {:.0?}:\n{}", start.elapsed(), means.join("\n"));
}

fn groups(options: &Options, kind: &'static Kind) -> Vec<Group> {
    let mut groups = Vec::new();
    for (name, work) in ROWS {
        if !options.rows.contains(&name) || !work.suits(kind) {
            continue;
        }
        let others = OTHER_PEERS.into_iter().filter(|_| options.others && work == Work::Known);
        for peer in [kind.peer].into_iter().chain(others) {
            let group = |&threads| Group { kind, name, work, peer, threads };
            groups.extend(options.threads.iter().map(group));
        }
    }
    groups
}

impl Group {
    /// Each row's key count and type of key.
    fn points(&self, options: &Options) -> Vec<(usize, &'static str)> {
        let types = if options.key_types.is_empty() { &KEY_TYPES[..] } else { &options.key_types };
        // Peers take several seconds just to free millions of strings.
        let affordable =
            |&(keys, key_type): &_| key_type != String::NAME || keys <= options.max_requests;
        if options.quick || !self.work.is_headline() {
            let mut turns = types.iter().cycle().skip(options.seed as usize % types.len());
            let next_turn = |keys| {
                turns.by_ref().take(types.len()).map(|&key_type| (keys, key_type)).find(affordable)
            };
            return options.sweep(0.0).into_iter().filter_map(next_turn).collect();
        }
        let sweep = |(index, &key_type)| {
            let sizes = options.sweep(index as f64 / types.len() as f64);
            sizes.into_iter().map(move |keys| (keys, key_type))
        };
        let mut points: Vec<_> =
            types.iter().enumerate().flat_map(sweep).filter(affordable).collect();
        points.sort_by_key(|&(keys, _)| keys);
        points
    }

    /// Prints and records each row, and returns the line that sums them up.
    fn run(&self, options: &Options, file: &mut File) -> Option<String> {
        let Self { kind, name, work, peer, threads } = *self;
        let (quota, peer_name) = (kind.name, peer.name());
        let title = format!("{quota:7} {name:8} t{threads} {peer_name:14}");
        let max_keys = work.max_keys(kind, options.max_requests);
        let mut ratios = Vec::new();
        for (keys, key_type) in self.points(options) {
            if keys > max_keys {
                println!("{title} stops at {max_keys} keys: raise --max-requests for more");
                break;
            }
            fastrand::seed(options.seed ^ keys as u64);
            let ours = match (options.floor, work) {
                (false, _) => Entrant::Ours,
                (true, Work::Refused) => Entrant::RefusingFloor,
                (true, _) => Entrant::Floor,
            };
            let row = Row { kind, work, ours, peer, keys, threads, passes: options.passes };
            let [ours, theirs] = with_key_type!(key_type, measure(&row));
            let ratio = theirs / ours;
            println!(
                "{title} {keys:8} {key_type:5} ours {ours:7.1} ns  peer {theirs:7.1} ns {ratio:6.2}x"
            );
            let labels = format!("{quota},{name},{threads},{peer_name},{key_type},{keys}");
            writeln!(file, "{labels},{ours:.2},{theirs:.2}").unwrap();
            ratios.push((ratio, keys, key_type));
        }
        let (worst, keys, key_type) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        let mean = (ratios.iter().map(|row| row.0.ln()).sum::<f64>() / ratios.len() as f64).exp();
        Some(format!("{title} mean {mean:5.2}x  worst {worst:5.2}x at {keys} {key_type} keys"))
    }
}
