use alloc::vec::Vec;
use core::net::IpAddr;
use core::str::FromStr;

use ipnet::IpNet;

use super::InvalidAddressSetting;

const MAPPED_PREFIX: u8 = 96;

/// A range of addresses, parsed from `10.0.0.0/8`, `2001:db8::/32` or a single address.
///
/// A range of IPv4-mapped addresses is its IPv4 range. No other IPv6 range holds an IPv4 address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IpRange(IpNet);

impl FromStr for IpRange {
    type Err = InvalidAddressSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text.trim()).map(Self).ok_or_else(|| InvalidAddressSetting::Range(text.into()))
    }
}

fn parse(text: &str) -> Option<IpNet> {
    let Some((address, bits)) = text.split_once('/') else {
        return Some(text.parse::<IpAddr>().ok()?.to_canonical().into());
    };
    let (address, bits): (IpAddr, u8) = (address.trim().parse().ok()?, bits.trim().parse().ok()?);
    let canonical = address.to_canonical();
    // `::ffff:10.0.0.0/8` is a slip for 10.0.0.0/8, and must not pass for the vast `::/8`.
    let bits = if canonical == address { bits } else { bits.checked_sub(MAPPED_PREFIX)? };
    Some(IpNet::new(canonical, bits).ok()?.trunc())
}

/// Sorted spans that do not overlap, so that a cloud's thousands of ranges cost a binary search.
#[derive(Clone, Debug, Default)]
pub(in crate::policy) struct RangeSet(Vec<(Position, Position)>);

/// Whether an address is IPv6, and its bits. This compares faster than `IpAddr`.
type Position = (bool, u128);

#[inline]
fn position(address: IpAddr) -> Position {
    match address {
        IpAddr::V4(address) => (false, address.to_bits().into()),
        IpAddr::V6(address) => (true, address.to_bits()),
    }
}

impl RangeSet {
    pub(in crate::policy) fn extend(&mut self, ranges: impl IntoIterator<Item = IpRange>) {
        let span = |IpRange(net)| (position(net.network()), position(net.broadcast()));
        self.0.extend(ranges.into_iter().map(span));
        self.0.sort_unstable();
        self.0.dedup_by(|(first, last), (_, kept_last)| {
            let overlaps = first <= kept_last;
            if overlaps {
                *kept_last = (*kept_last).max(*last);
            }
            overlaps
        });
    }

    #[inline]
    pub(in crate::policy) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn contains(&self, canonical: IpAddr) -> bool {
        let position = position(canonical);
        let candidate = self.0.partition_point(|(_, last)| *last < position);
        self.0.get(candidate).is_some_and(|(first, _)| *first <= position)
    }
}
