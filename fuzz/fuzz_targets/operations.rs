//! Sequences of calls, limit changes and clock moves on both windows, against the tests' model.

#![no_main]

#[path = "../../tests/limiter/model.rs"]
mod model;

use std::time::Duration;

use arbitrary::{Result, Unstructured};
use model::{Model, Step};
use ratewindow::{Quota, Terms};

/// A number of any size up to `bits`, small ones as likely as large.
fn scaled(input: &mut Unstructured<'_>, bits: u32) -> Result<u64> {
    let size = input.int_in_range(0..=bits)?;
    input.int_in_range(0..=u64::MAX.checked_shr(u64::BITS - size).unwrap_or(0))
}

fn step(input: &mut Unstructured<'_>, own_limit: u32, window: i64) -> Result<Step> {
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
        0..=11 => Step::Check(key, terms),
        12..=13 => Step::CheckRefundable(key, terms),
        14..=16 => Step::Peek(key, terms),
        17 => Step::Reset(key, terms),
        18..=19 => Step::Refund(input.arbitrary::<u8>()?.into()),
        20..=26 => Step::MoveClock(input.int_in_range(0..=window / 16)?),
        27..=29 => Step::MoveClock(input.int_in_range(-2 * window..=2 * window)?),
        30 => Step::MoveClock(scaled(input, 64)? as i64),
        _ => Step::Crowd(scaled(input, 14)? as u16),
    })
}

fn run(mut input: Unstructured<'_>) -> Result<()> {
    let (limit, own_limit) = (scaled(&mut input, 32)? as u32, scaled(&mut input, 32)? as u32);
    let window = scaled(&mut input, 35)?;
    let Ok(quota) = Quota::new(limit, Duration::from_millis(window)) else { return Ok(()) };
    let start = scaled(&mut input, 64)?;
    let (mut steps, mut crowd) = (Vec::new(), 0);
    // Past twice the model's capacity, more crowds only cost time.
    while !input.is_empty() && crowd < 20_000 {
        steps.push(step(&mut input, own_limit, window as i64)?);
        if let Some(&Step::Crowd(keys)) = steps.last() {
            crowd += u32::from(keys);
        }
    }
    Model::run(quota, start, steps.iter().copied());
    Model::run(quota.rolling(), start, steps);
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _too_short = run(Unstructured::new(bytes));
});
