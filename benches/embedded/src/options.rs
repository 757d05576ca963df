//! The command line, and the sweep of key counts that it asks for.

use crate::kinds::{KINDS, Kind};
use crate::traffic::KEY_TYPES;

const USAGE: &str = "\
Lists are separated by commas, and counts may end in k or M.

  --quota LIST        kinds of quota
  --row LIST          kinds of row
  --key LIST          types of key
  --threads LIST      1,2 by default
  --min-keys COUNT    1 by default
  --max-keys COUNT    10M by default
  --max-requests COUNT
                      the most requests in a window, and the most string keys to time:
                      3M by default, and 10M for memory
  --passes COUNT      timed passes for each row: 3 to 31 by default, fewer for long ones
  --seed NUMBER       repeat a run's key counts and requests
  --others            time known keys against the slower peers too
  --floor             in our place, time the least that a table like ours must do
  --quick             steps of 9x, with at most 1M keys and 1M requests by default";

/// What to run.
#[derive(Debug, Default)]
#[expect(missing_docs, reason = "`USAGE` describes each")]
pub struct Options {
    pub kinds: Vec<&'static Kind>,
    pub rows: Vec<&'static str>,
    /// Empty unless the command line names some.
    pub key_types: Vec<&'static str>,
    pub threads: Vec<usize>,
    pub min_keys: usize,
    pub max_keys: usize,
    pub max_requests: usize,
    pub passes: Option<usize>,
    pub seed: u64,
    pub others: bool,
    pub floor: bool,
    pub quick: bool,
}

impl Options {
    /// Reads the command line of a benchmark that has these `rows`, or exits with the usage.
    ///
    /// `max_requests` is the default for a full run.
    pub fn from_args(rows: &[&'static str], max_requests: usize) -> Self {
        let options = Self::parse(rows, max_requests).unwrap_or_else(|error| {
            eprintln!("{error}\n\n{USAGE}");
            std::process::exit(2)
        });
        println!("Repeat this run with --seed {}", options.seed);
        options
    }

    fn parse(rows: &[&'static str], max_requests: usize) -> Result<Self, String> {
        let quick = std::env::args().any(|arg| arg == "--quick");
        let [max_keys, max_requests] =
            if quick { [1_000_000; 2] } else { [10_000_000, max_requests] };
        let mut options = Self {
            kinds: KINDS.iter().collect(),
            rows: rows.to_vec(),
            threads: vec![1, 2],
            min_keys: 1,
            max_keys,
            max_requests,
            seed: fastrand::u64(1..1_000_000),
            quick,
            ..Self::default()
        };
        let kinds = options.kinds.clone();
        let mut args = std::env::args().skip(1);
        while let Some(flag) = args.next() {
            let mut value = || args.next().ok_or(format!("{flag} needs a value"));
            match flag.as_str() {
                "--quota" => options.kinds = choose(&value()?, &kinds, |kind| kind.name)?,
                "--row" => options.rows = choose(&value()?, rows, |row| row)?,
                "--key" => options.key_types = choose(&value()?, &KEY_TYPES, |key| key)?,
                "--threads" => {
                    options.threads = value()?.split(',').map(count).collect::<Result<_, _>>()?;
                }
                "--min-keys" => options.min_keys = count(&value()?)?,
                "--max-keys" => options.max_keys = count(&value()?)?,
                "--max-requests" => options.max_requests = count(&value()?)?,
                "--passes" => options.passes = Some(count(&value()?)?),
                "--seed" => options.seed = count(&value()?)? as u64,
                "--others" => options.others = true,
                "--floor" => options.floor = true,
                // cargo passes `--bench`.
                "--quick" | "--bench" => {}
                _ => return Err(format!("unknown flag {flag}")),
            }
        }
        if options.min_keys > options.max_keys {
            return Err("--min-keys is above --max-keys".into());
        }
        Ok(options)
    }

    /// Rising key counts, from an offset that the seed picks and `shift` moves by part of a step.
    pub fn sweep(&self, shift: f64) -> Vec<usize> {
        let step: f64 = if self.quick { 9.0 } else { 3.0 };
        let offset = (fastrand::Rng::with_seed(self.seed).f64() + shift).fract();
        let mut sizes: Vec<_> = (0..)
            .map(|index| step.powf(offset + f64::from(index)).ceil() as usize)
            .skip_while(|&keys| keys < self.min_keys)
            .take_while(|&keys| keys <= self.max_keys)
            .collect();
        if !self.quick || sizes.is_empty() {
            sizes.insert(0, self.min_keys);
            sizes.push(self.max_keys);
            sizes.dedup();
        }
        sizes
    }
}

fn count(text: &str) -> Result<usize, String> {
    let digits = text.replace('k', "000").replace('M', "000000");
    digits.parse().ok().filter(|&count| count > 0).ok_or(format!("{text} is not a count above 0"))
}

fn choose<T: Copy>(list: &str, all: &[T], name: fn(T) -> &'static str) -> Result<Vec<T>, String> {
    let names: Vec<_> = all.iter().copied().map(name).collect();
    let find = |wanted| match names.iter().position(|&name| name == wanted) {
        Some(index) => Ok(all[index]),
        None => Err(format!("{wanted} is not one of {}", names.join(","))),
    };
    list.split(',').map(find).collect()
}
