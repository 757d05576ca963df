//! What a key's two windows add up to at one instant.

use super::history::History;
use super::scale::{Grain, Scale};
use crate::decision::Verdict;
use crate::timeline::Moment;

/// One request's cost, under its key's limit.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) cost: u32,
    pub(super) limit: u32,
    pub(super) grain: Grain,
    pub(super) scale: Scale,
}

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) current: Option<History<'a>>,
    pub(super) previous: Option<History<'a>>,
    /// Whether the key's limit has bounded the two together. Not so where keys share a count.
    pub(super) within_limit: bool,
}

impl View<'_> {
    /// The units that count at `offset`, and the reset for `demand`.
    #[inline(always)]
    pub(super) fn assess(self, demand: Demand, moment: Moment<'_>, offset: u64) -> (u64, u64) {
        let Demand { cost, limit, grain, scale } = demand;
        let room =
            if self.within_limit { limit.saturating_sub(count(self.current)) } else { u32::MAX };
        let expired = match self.previous {
            Some(previous) => previous.units_up_to(scale.expired_at(offset), room, grain),
            None => 0,
        };
        let lingering = u64::from(count(self.previous) - expired);
        let counted = lingering + u64::from(count(self.current));

        // The reset is when one unit expires: the oldest, or the last that is in the way.
        let older = (counted + u64::from(cost)).saturating_sub(u64::from(limit) + 1);
        let waits = counted > 0 && Verdict::of(counted, cost, limit) != Verdict::NeverFits;
        let (window, stamp) = match (self.previous, self.current) {
            (Some(previous), _) if waits && older < lingering => {
                (moment.start(), previous.stamp_after(expired + older as u32, grain))
            }
            (_, Some(current)) if waits => {
                (moment.end, current.stamp_after((older - lingering) as u32, grain))
            }
            _ => (moment.end, scale.stamp(offset)),
        };
        (counted, window + scale.expiry(stamp))
    }
}

#[inline(always)]
fn count(history: Option<History<'_>>) -> u32 {
    history.map_or(0, |history| history.head.count())
}
