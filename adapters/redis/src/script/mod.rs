//! The server-side script, and the packing of its input.
//!
//! The script only counts. The core's `Tally` turns its replies into decisions.

mod kind;
mod result;

use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use ratewindow::{Clock, Quota};
use redis::Cmd;

pub(crate) use self::kind::Kind;
pub(crate) use self::result::read;
use crate::call::{Call, Operation, Part};
use crate::local::ServerClock;

const HEADER_BYTES: usize = 13;
const QUOTA_BYTES: usize = 25;
const CHECK_BYTES: usize = 5;

pub(crate) struct Script {
    /// The kinds of all the tables that have been opened.
    kinds: AtomicU8,
    /// The source and its SHA-1, for each set of kinds.
    sources: [OnceLock<(String, String)>; 16],
    pub(crate) clock: Option<ServerClock>,
}

impl Script {
    /// With a `clock`, the script is handed its time and does not read the server's.
    pub(crate) fn new(clock: Option<ServerClock>) -> Self {
        Self { kinds: AtomicU8::new(0), sources: Default::default(), clock }
    }

    /// From now on the script can count `quota`. A server that lacks the new script asks for it.
    pub(crate) fn include(&self, quota: Quota) {
        self.kinds.fetch_or(Kind::of(quota).bits(), Relaxed);
    }

    /// One run of the script over `calls`, in their order.
    pub(crate) fn command(&self, calls: &[Call]) -> Cmd {
        self.command_split(calls, Call::has_counters_of)
    }

    /// The script reads and writes its keys once for each stretch of calls that go `together`.
    pub(crate) fn command_split(&self, calls: &[Call], together: fn(&Call, &Call) -> bool) -> Cmd {
        let keys: usize = calls.chunk_by(together).map(|calls| calls[0].parts.len()).sum();
        let input_bytes = HEADER_BYTES + keys * QUOTA_BYTES + keys.max(calls.len()) * CHECK_BYTES;
        let kinds = self.kinds.load(Relaxed);
        let (source, sha1) = self.sources[usize::from(kinds)].get_or_init(|| {
            let source = Kind::source(kinds);
            let sha1 = redis::Script::new(&source).get_hash().to_owned();
            (source, sha1)
        });
        let mut command = Cmd::with_capacity(keys + 4, 128 + keys * 96 + input_bytes);
        // Sending the source caches it.
        if calls.iter().any(|call| call.detours > 0) {
            command.arg("EVAL").arg(source);
        } else {
            command.arg("EVALSHA").arg(sha1);
        }
        command.arg(keys);

        let mut name = Vec::with_capacity(160);
        let mut input = Vec::with_capacity(input_bytes);
        input.push(self.clock.is_some().into());
        push_double(&mut input, self.clock.as_ref().map_or(0, |clock| clock.unix_millis()));
        // A random seed, from which the script names the lives of rolling logs.
        input.extend((RandomState::new().hash_one(()) as u32).to_be_bytes());
        for calls in calls.chunk_by(together) {
            for (at, Part { table, counter, .. }) in calls[0].parts.iter().enumerate() {
                table.names.write(*counter, &mut name);
                command.arg(&name);
                input.push(Kind::of(table.quota) as u8);
                push_double(&mut input, table.quota.window().as_millis() as u64);
                input.extend(counter.limit.to_be_bytes());
                input.extend(counter.burst.to_be_bytes());
                input.extend(table.local.unreported(*counter).to_be_bytes());
                let is_last = at + 1 == calls[0].parts.len();
                input.extend((if is_last { calls.len() as u32 } else { 0 }).to_be_bytes());
            }
            let parts = calls.iter().flat_map(|call| &call.parts);
            parts.for_each(|part| push_operation(&mut input, part.operation));
        }
        command.arg(input);
        command
    }
}

fn push_double(input: &mut Vec<u8>, number: u64) {
    input.extend((number as f64).to_be_bytes());
}

fn push_operation(input: &mut Vec<u8>, operation: Operation) {
    let (code, units) = match operation {
        Operation::Check { cost, refundable: false } => (1, cost),
        Operation::Check { cost, refundable: true } => (2, cost),
        Operation::Peek { cost } => (3, cost),
        Operation::Charge { units } => (4, units),
        Operation::Refund { units, .. } => (5, units),
        Operation::Reset => (6, 0),
    };
    input.push(code);
    input.extend(units.to_be_bytes());
    if let Operation::Refund { charged, .. } = operation {
        push_double(input, charged.time);
        input.extend(charged.life.to_be_bytes());
        push_double(input, charged.count);
        push_double(input, charged.part);
        input.extend(charged.cost.to_be_bytes());
        charged.credited.into_iter().for_each(|number| push_double(input, number));
    }
}
