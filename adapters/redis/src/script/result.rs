//! Unpacks what a run of the script returns.

use redis::Value;

use crate::call::{Reply, Stamp};

const UNCHANGED: u8 = 0;
const STAMPED: u8 = 2;

/// The server's time and the replies in the result of a run, if it has one for each of `calls`.
pub(crate) fn read(result: &Value, calls: usize) -> Option<(u64, Vec<Reply>)> {
    let Value::BulkString(bytes) = result else { return None };
    let mut unread = Unread(bytes);
    let (now, mut replies) = (unread.double()?, Vec::with_capacity(calls));
    for _ in 0..calls {
        replies.push(unread.reply(now)?);
    }
    unread.0.is_empty().then_some((now, replies))
}

struct Unread<'a>(&'a [u8]);

impl Unread<'_> {
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    fn fraction(&mut self) -> Option<f64> {
        self.bytes().map(f64::from_be_bytes)
    }

    fn double(&mut self) -> Option<u64> {
        Some(self.fraction()? as u64)
    }

    fn reply(&mut self, now: u64) -> Option<Reply> {
        let [outcome] = self.bytes()?;
        let (count_before, count_after, reset) = (self.double()?, self.double()?, self.double()?);
        let (spent, spilled) = (self.fraction()? as i64, self.fraction()?);
        let stamp =
            if outcome == STAMPED { Some(self.stamp(count_after, spent as u32)?) } else { None };
        Some(Reply {
            took_effect: outcome != UNCHANGED,
            count_before,
            count_after,
            spent,
            spilled,
            now,
            reset,
            stamp,
        })
    }

    fn stamp(&mut self, count: u64, cost: u32) -> Option<Stamp> {
        let (time, life) = (self.double()?, u32::from_be_bytes(self.bytes()?));
        let (part, credited) = (self.double()?, [self.double()?, self.double()?]);
        Some(Stamp { count, time, life, part, cost, credited })
    }
}
