//! Reads the fuzzer's bytes as a scenario for the reference model.

use std::time::Duration;

use arbitrary::{Error, Result, Unstructured};
use ratewindow::{Quota, Terms};
use ratewindow_model::{Scenario, Step};

/// How far a scenario may go on one store.
pub struct Bounds {
    /// The most steps.
    pub steps: usize,
    /// The most keys that its crowds bring in all.
    pub crowd: u16,
}

/// A number of any size up to `bits`, small ones as likely as large.
fn scaled(input: &mut Unstructured<'_>, bits: u32) -> Result<u64> {
    let size = input.int_in_range(0..=bits)?;
    input.int_in_range(0..=u64::MAX.checked_shr(u64::BITS - size).unwrap_or(0))
}

fn step(input: &mut Unstructured<'_>, own_limit: u32, window: i64, crowd: u16) -> Result<Step> {
    let choice: u8 = input.arbitrary()?;
    let key = choice & 1;
    let mut terms = Terms::new();
    if choice & 2 != 0 {
        terms = terms.with_limit(own_limit, input.int_in_range(0..=1)?);
    }
    if choice & 4 != 0 {
        terms = terms.with_cost(scaled(input, 32)? as u32);
    }
    Ok(match choice >> 3 {
        0..=8 => Step::Check(key, terms),
        9..=12 => Step::CheckRefundable(key, terms),
        13..=14 => Step::Peek(key, terms),
        15 => Step::Reset(key, terms),
        16..=17 => Step::Refund(input.arbitrary::<u8>()?.into()),
        18..=19 => Step::Settle(input.arbitrary::<u8>()?.into(), terms.cost()),
        20 => Step::MoveToReset(input.int_in_range(-1..=1)?),
        21..=26 => Step::MoveClock(input.int_in_range(0..=window / 16)?),
        27..=29 => Step::MoveClock(input.int_in_range(-2 * window..=2 * window)?),
        30 => Step::MoveClock(scaled(input, 64)? as i64),
        _ => Step::Crowd(crowd.min(scaled(input, 14)? as u16)),
    })
}

/// A quota of any kind, if its settings go together.
fn quota(input: &mut Unstructured<'_>) -> Result<Quota> {
    let (limit, burst) = (scaled(input, 32)? as u32, scaled(input, 32)? as u32);
    let fixed = Quota::new(limit, Duration::from_millis(scaled(input, 35)?));
    let keep = input.arbitrary()?;
    let quota = match input.int_in_range(0..=5)? {
        0 => fixed.map(|quota| quota.keep_count(keep)),
        1 => Ok(Quota::per_month(limit).keep_count(keep)),
        2 | 3 => fixed.map(|quota| quota.rolling().keep_count(keep)),
        4 => fixed.map(Quota::smooth),
        _ => fixed.and_then(|quota| quota.smooth().with_burst(burst)),
    };
    quota.map_err(|_| Error::IncorrectFormat)
}

/// The scenario that `bytes` stand for, if they make a valid quota.
pub fn scenario(bytes: &[u8], bounds: Bounds) -> Result<Scenario> {
    let input = &mut Unstructured::new(bytes);
    let quota = quota(input)?;
    let own_limit = scaled(input, 32)? as u32;
    let (start, window) = (scaled(input, 64)?, quota.window().as_millis() as i64);
    let (mut steps, mut crowd) = (Vec::new(), bounds.crowd);
    while !input.is_empty() && steps.len() < bounds.steps {
        steps.push(step(input, own_limit, window, crowd)?);
        if let Some(&Step::Crowd(keys)) = steps.last() {
            crowd -= keys;
        }
    }
    Ok(Scenario { quota, start, steps })
}
