use alloc::vec::Vec;
use core::net::IpAddr;
use core::str::FromStr;

use ipnet::IpNet;

use super::InvalidAddressSetting;

const MAPPED_PREFIX: u8 = 96;

/// A range of addresses, parsed from `10.0.0.0/8`, `2001:db8::/32` or a single address.
///
/// A range of IPv4-mapped addresses is treated as the equivalent IPv4 range. No other IPv6 range
/// matches an IPv4 address.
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

/// Sorted ranges that do not overlap, so that a cloud's thousands of ranges cost a binary search.
#[derive(Clone, Debug, Default)]
pub(in crate::policy) struct RangeSet(Vec<IpNet>);

/// Whether an address is IPv6, and its bits. This compares faster than `IpAddr`.
#[inline]
fn position(address: IpAddr) -> (bool, u128) {
    match address {
        IpAddr::V4(address) => (false, address.to_bits().into()),
        IpAddr::V6(address) => (true, address.to_bits()),
    }
}

impl RangeSet {
    pub(in crate::policy) fn extend(&mut self, ranges: impl IntoIterator<Item = IpRange>) {
        self.0.extend(ranges.into_iter().map(|IpRange(net)| net));
        self.0 = IpNet::aggregate(&self.0);
    }

    #[inline]
    pub(in crate::policy) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn contains(&self, canonical: IpAddr) -> bool {
        let sought = position(canonical);
        let after = self.0.partition_point(|net| position(net.addr()) <= sought);
        self.0[..after].last().is_some_and(|net| net.contains(&canonical))
    }
}
