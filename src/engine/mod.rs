//! The counting itself, which users never name. docs/design.md explains it, and has a glossary.
//!
//! | Module | Job |
//! |---|---|
//! | `memory` | Atomic words, and lazily committed memory |
//! | `time` | The clock, and which window is current |
//! | `table` | A word for each key |
//! | `kind` | The interface that `fixed`, `rolling` and `smooth` implement |

mod charge;
mod fingerprint;
mod fixed;
mod kind;
mod memory;
#[cfg(all(test, ratewindow_loom))]
mod models;
mod operations;
mod prepared;
mod resets;
mod rolling;
mod set;
mod smooth;
#[cfg(all(test, not(ratewindow_loom)))]
mod stalls;
mod table;
#[cfg(all(test, not(ratewindow_loom)))]
mod tests;
mod time;

use alloc::boxed::Box;

pub(crate) use self::charge::Spent;
pub(crate) use self::fingerprint::Fingerprinter;
use self::fixed::Fixed;
use self::kind::Kind;
pub(crate) use self::prepared::{Prepared, Unprepared};
use self::resets::Resets;
use self::rolling::{Rolling, Room};
pub(crate) use self::set::Engines;
use self::smooth::Smooth;
use self::table::{Shape, Table};
#[cfg(test)]
pub(crate) use self::time::Lag;
pub(crate) use self::time::Source;
use self::time::Timeline;
use crate::Quota;
use crate::quota::Algorithm;

/// Another thread changed something under an attempt, which has to start again.
#[derive(Debug)]
pub(crate) struct Retry;

pub(crate) struct Engine {
    quota: Quota,
    timeline: Timeline,
    table: Table,
    kind: AnyKind,
    resets: Resets,
}

/// With a tag of its own, telling the kinds apart is one comparison.
#[repr(u8)]
enum AnyKind {
    Fixed(Fixed),
    Rolling(Box<Rolling>),
    Smooth(Smooth),
}

/// Evaluates `$body` with `$kind` bound to the engine's kind of quota.
macro_rules! with_kind {
    ($engine:expr, |$kind:ident| $body:expr) => {
        match &$engine.kind {
            $crate::engine::AnyKind::Fixed($kind) => $body,
            $crate::engine::AnyKind::Smooth($kind) => $body,
            $crate::engine::AnyKind::Rolling($kind) => {
                let $kind = &**$kind;
                $body
            }
        }
    };
}
use with_kind;

/// The sizes of an engine's parts.
#[derive(Clone)]
struct Sizes {
    table: Shape,
    arena: Room,
    reset_counters: usize,
    credit_ledgers: usize,
}

impl Sizes {
    fn new(quota: Quota, max_keys: usize) -> Option<Self> {
        // Where a count outlasts its window, the keys of two windows hold slots at once.
        let slots = if quota.algorithm() == Algorithm::Fixed {
            max_keys
        } else {
            max_keys.checked_mul(2)?
        };
        Some(Self {
            table: Shape::new(slots, max_keys.max(8)),
            arena: Room::new(quota, if quota.is_rolling() { max_keys } else { 0 }),
            reset_counters: max_keys.clamp(8, 256),
            credit_ledgers: max_keys.clamp(8, 256).max(max_keys / 32),
        })
    }
}

impl Engine {
    /// Each window of its timeline is `length` milliseconds long. `None` if the memory cannot be had.
    fn new(quota: Quota, length: u64, sizes: &Sizes, clock: Source) -> Option<Self> {
        let (span, kind) = match quota.algorithm() {
            Algorithm::Fixed => (Fixed::SPAN, AnyKind::Fixed(Fixed)),
            Algorithm::Rolling => {
                (Rolling::SPAN, AnyKind::Rolling(Box::new(Rolling::new(quota, &sizes.arena)?)))
            }
            Algorithm::Smooth => {
                (Smooth::SPAN, AnyKind::Smooth(Smooth::new(quota, length, sizes.credit_ledgers)?))
            }
        };
        Some(Self {
            quota,
            timeline: Timeline::new(clock, quota, length, span),
            table: Table::new(&sizes.table, span)?,
            kind,
            resets: Resets::new(sizes.reset_counters),
        })
    }

    /// No two engines that are alive have the same address, and moving one does not change it.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.table.address()
    }
}
