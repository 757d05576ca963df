use alloc::vec::Vec;

use super::name::Name;

/// The units that one request will spend from a server's limits, if you know them.
///
/// For any limit without a given cost, the pacer estimates one from how much Remaining has been
/// falling. The default value gives no costs.
///
/// ```
/// use ratewindow::pacer::Cost;
///
/// let bulk_update = Cost::new(10);
/// let completion = Cost::default().with_limit("tokens", 4_000);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Cost {
    on_others: Option<u32>,
    by_name: Vec<(Name, u32)>,
}

impl Cost {
    /// A request that spends `units` from every limit.
    pub const fn new(units: u32) -> Self {
        Self { on_others: Some(units), by_name: Vec::new() }
    }

    /// Sets what the request spends from the limit called `name`, in any letter case.
    ///
    /// The name is the resource in the limit's headers, such as `tokens` in
    /// `x-ratelimit-remaining-tokens`, or its policy's name in the IETF `RateLimit` field.
    pub fn with_limit(mut self, name: &str, units: u32) -> Self {
        self.by_name.push((Name::new(name.as_bytes()), units));
        self
    }

    pub(super) fn on(&self, limit: Name) -> Option<u32> {
        let named = self.by_name.iter().rfind(|(name, _)| *name == limit);
        named.map(|&(_, units)| units).or(self.on_others)
    }
}
