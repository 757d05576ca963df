use alloc::vec::Vec;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::net::{IpAddr, Ipv6Addr};

use super::RangeSet;
use crate::policy::Event;
use crate::store::Key;

/// The address of the client that sent a request. As a key, it counts by the whole IPv4 address, or
/// by the prefix of an IPv6 address.
///
/// An IPv4-mapped address is treated as its IPv4 address. An address in the NAT64 prefix
/// `64:ff9b::/96` shares the count of its IPv4 address, but is otherwise treated as IPv6. `Display`
/// shows the full address.
#[derive(Clone, Copy)]
pub struct Client {
    /// IPv4 is kept mapped. Two words move through registers, where an `IpAddr`'s 17 bytes stall.
    halves: [u64; 2],
    /// Applies to IPv6 alone.
    ipv6_prefix: u8,
    fault: Option<Fault>,
}

/// Why a trusted proxy's address stands in for the client's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::policy) enum Fault {
    HeaderAbsent,
    UnreadableHop,
}

impl From<Fault> for Event<'_> {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::HeaderAbsent => Self::ProxyHeaderAbsent,
            Fault::UnreadableHop => Self::UnreadableHop,
        }
    }
}

/// Keeps a client apart from a key of the user's that is a bare number or address.
const TAG: u8 = b'c';

/// The first 96 bits of an IPv4-mapped address.
const MAPPED: u128 = 0xffff;

/// The first 96 bits of an IPv4 client's address behind a NAT64 translator (RFC 6052).
const NAT64: u128 = 0x64_ff9b << 64;

impl Client {
    #[inline(always)]
    pub(super) fn new(address: IpAddr, ipv6_prefix: u8, fault: Option<Fault>) -> Self {
        let bits = match address {
            IpAddr::V4(address) => MAPPED << 32 | u128::from(address.to_bits()),
            IpAddr::V6(address) => address.to_bits(),
        };
        Self { halves: [(bits >> 64) as u64, bits as u64], ipv6_prefix, fault }
    }

    /// The full address.
    #[inline]
    pub const fn ip(self) -> IpAddr {
        Ipv6Addr::from_bits(self.bits()).to_canonical()
    }

    /// Combines `key` with this client, for a plan that has both limits per key and limits per
    /// address.
    #[inline]
    pub fn with_key<K: Key>(self, key: K) -> impl Key {
        Sent { key, client: self }
    }

    #[inline]
    const fn bits(self) -> u128 {
        (self.halves[0] as u128) << 64 | self.halves[1] as u128
    }

    #[inline]
    pub(in crate::policy) fn fault(self) -> Option<Fault> {
        self.fault
    }

    #[inline]
    pub(in crate::policy) fn is_within(self, ranges: &RangeSet) -> bool {
        self.fault != Some(Fault::UnreadableHop) && ranges.contains(self.ip())
    }

    /// No IPv6 prefix of a canonical address lies among the mapped addresses, so the two never meet.
    #[inline]
    fn network(self) -> u128 {
        let bits = self.bits();
        match bits >> 32 {
            MAPPED | NAT64 => MAPPED << 32 | u128::from(bits as u32),
            _ => bits & (u128::MAX << (128 - self.ipv6_prefix)),
        }
    }
}

impl PartialEq for Client {
    fn eq(&self, other: &Self) -> bool {
        self.network() == other.network()
    }
}

impl Eq for Client {}

impl Hash for Client {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (TAG, self.network()).hash(hasher);
    }
}

impl Key for Client {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(TAG);
        Ipv6Addr::from_bits(self.network()).to_canonical().encode(out);
    }

    #[inline]
    fn sender(&self) -> Option<Client> {
        Some(*self)
    }
}

/// A key that counts as it does alone, and names its sender too.
struct Sent<K> {
    key: K,
    client: Client,
}

impl<K: Hash> Hash for Sent<K> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key.hash(hasher);
    }
}

impl<K: Key> Key for Sent<K> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.key.encode(out);
    }

    #[inline]
    fn sender(&self) -> Option<Client> {
        Some(self.client)
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ip().fmt(f)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.ip()).finish()
    }
}
