//! Reads arbitrary responses, and feeds them to a pacer.
//!
//! The input is lines. The first byte of each picks a header's name, and the rest is its value, or
//! it ends a response.

#![no_main]

use std::time::{Duration, SystemTime};

use libfuzzer_sys::fuzz_target;
use ratewindow::pacer::{Pacer, Pacing, Reply, Step};

const NAMES: [&str; 12] = [
    "age",
    "date",
    "ratelimit",
    "ratelimit-limit",
    "ratelimit-policy",
    "ratelimit-remaining",
    "ratelimit-reset",
    "retry-after",
    "x-rate-limit-reset",
    "x-ratelimit-limit",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
];
const MAX_WAIT: Duration = Duration::from_secs(120);

fn read(status: u16, headers: &[(Vec<u8>, Vec<u8>)]) -> Reply {
    let local_time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_750_000_068);
    Reply::read(status, headers.iter().map(|(name, value)| (name, value)), local_time)
}

fn checked_read(status: u16, headers: &[(Vec<u8>, Vec<u8>)]) -> Reply {
    let reply = read(status, headers);
    assert_eq!(reply.refused, status == 429);
    assert!(reply.reset <= Some(Duration::from_secs(367 * 86_400)));
    if headers.iter().all(|(_, value)| value.len() < 4_000) {
        let retyped = |(name, value): &(Vec<u8>, Vec<u8>)| {
            (name.to_ascii_uppercase(), [b" \t", &value[..], b"\r\n"].concat())
        };
        assert_eq!(reply, read(status, &headers.iter().map(retyped).collect::<Vec<_>>()));
    }
    reply
}

fuzz_target!(|input: &[u8]| {
    let pacing = Pacing::new().with_max_wait(MAX_WAIT);
    let mut pacer =
        Pacer::new(if input.len().is_multiple_of(2) { pacing } else { pacing.spread_evenly() });
    let (mut headers, mut tickets) = (Vec::new(), Vec::new());
    let (mut now, mut asked_to_wait_until) = (Duration::ZERO, Duration::ZERO);

    for (&pick, rest) in input.split(|&byte| byte == b'\n').filter_map(<[u8]>::split_first) {
        match usize::from(pick % 16) {
            name @ ..12 => headers.push((NAMES[name].into(), rest.to_vec())),
            12 => headers.push((rest.to_vec(), rest.to_vec())),
            ending => {
                let reply = checked_read(if ending == 13 { 429 } else { 200 }, &headers);
                headers.clear();
                for _ in 0..3 {
                    match pacer.poll(now) {
                        Step::Send(ticket) => {
                            assert!(now >= asked_to_wait_until);
                            tickets.push(ticket);
                        }
                        Step::Wait(wait) => {
                            assert!(Duration::ZERO < wait && wait <= MAX_WAIT);
                            now = now.saturating_add(wait);
                        }
                        Step::TooLong(wait) => {
                            assert!(wait > MAX_WAIT);
                            now = now.saturating_add(wait);
                        }
                    }
                }
                let Some(which) = rest.len().checked_rem(tickets.len()) else { continue };
                let ticket = tickets.swap_remove(which);
                if ending == 14 {
                    pacer.cancel(ticket);
                    continue;
                }
                pacer.record(ticket, &reply, now);
                if let Some(wait) = reply.retry_after.filter(|_| reply.refused) {
                    asked_to_wait_until = asked_to_wait_until.max(now.saturating_add(wait));
                }
            }
        }
    }
});
