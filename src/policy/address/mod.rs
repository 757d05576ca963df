//! Finding out who sent a request.

mod client;
mod error;
mod hops;
mod range;
#[cfg(test)]
mod tests;

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;
use core::net::IpAddr;

pub use client::Client;
use client::Fault;
pub use error::InvalidAddressSetting;
use hops::Syntax;
pub use range::IpRange;
pub(super) use range::RangeSet;

use super::Head;

type Find = Arc<dyn Fn(&dyn Head) -> Option<IpAddr> + Send + Sync>;

/// How a policy finds a request's [`Client`].
///
/// ```
/// use ratewindow::policy::{AddressPolicy, ClientAddress};
///
/// let proxies = ClientAddress::behind_proxies("X-Forwarded-For", ["10.0.0.0/8".parse()?])?;
/// let policy = AddressPolicy::default().client_address(proxies.ipv6_prefix(64)?);
/// # Ok::<(), ratewindow::policy::InvalidAddressSetting>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClientAddress {
    source: Source,
    ipv6_prefix: u8,
}

#[derive(Clone)]
enum Source {
    Peer,
    Proxies(Proxies),
    Function(Find),
}

#[derive(Clone, Debug)]
struct Proxies {
    header: Box<str>,
    syntax: Syntax,
    trusted: RangeSet,
}

impl ClientAddress {
    /// Uses the address of the socket's peer, and ignores forwarding headers. This is the default.
    pub const fn peer() -> Self {
        Self::of(Source::Peer)
    }

    /// Uses the nearest address that is not in the `trusted` ranges. The search starts at the
    /// socket's peer, and then reads `header` from right to left.
    ///
    /// Name the one header that your proxies write: `X-Forwarded-For`, `Forwarded`, or one with a
    /// single value, such as `X-Real-IP` or `CloudFront-Viewer-Address`. If every hop is trusted,
    /// the client is the leftmost. If the header is absent or a hop is unreadable, it is the last
    /// trusted hop, and the observer is told. With no trusted ranges, the header is never read.
    ///
    /// # Errors
    ///
    /// If `header` is not a header's name.
    pub fn behind_proxies(
        header: &str,
        trusted: impl IntoIterator<Item = IpRange>,
    ) -> Result<Self, InvalidAddressSetting> {
        let name = header.trim().to_ascii_lowercase();
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        if name.is_empty() || !name.chars().all(is_token) {
            return Err(InvalidAddressSetting::Header(header.into()));
        }
        let syntax = Syntax::of(&name);
        let mut proxies = Proxies { header: name.into(), syntax, trusted: RangeSet::default() };
        proxies.trusted.extend(trusted);
        Ok(Self::of(Source::Proxies(proxies)))
    }

    /// Uses the address that `find` returns, for example on a Unix socket. If it returns `None` for
    /// a request that needs an address, the request gets a 500.
    pub fn from_fn(find: impl Fn(&dyn Head) -> Option<IpAddr> + Send + Sync + 'static) -> Self {
        Self::of(Source::Function(Arc::new(find)))
    }

    const fn of(source: Source) -> Self {
        Self { source, ipv6_prefix: 56 }
    }

    /// Counts IPv6 clients by their first `bits`, as one subscriber holds many addresses.
    ///
    /// The default is 56.
    ///
    /// # Errors
    ///
    /// Fails unless `bits` is from 1 to 128.
    pub fn ipv6_prefix(self, bits: u8) -> Result<Self, InvalidAddressSetting> {
        match bits {
            1..=128 => Ok(Self { ipv6_prefix: bits, ..self }),
            _ => Err(InvalidAddressSetting::Ipv6Prefix(bits)),
        }
    }

    /// Returns the key under which a policy counts `address`. Use it to peek at that client's
    /// count, or to reset it.
    #[inline]
    pub fn client(&self, address: IpAddr) -> Client {
        Client::new(address, self.ipv6_prefix, None)
    }

    #[inline(always)]
    pub(super) fn find(&self, head: &dyn Head) -> Option<Client> {
        match &self.source {
            Source::Peer => Some(self.client(head.peer()?)),
            Source::Proxies(proxies) => {
                let (address, fault) = proxies.walk(head.peer()?.to_canonical(), head);
                Some(Client::new(address, self.ipv6_prefix, fault))
            }
            Source::Function(find) => Some(self.client(find(head)?)),
        }
    }

    pub(super) fn remedy(&self, head: &dyn Head) -> &'static str {
        match self.source {
            Source::Function(_) => "have the function given to `ClientAddress::from_fn` return one",
            Source::Peer | Source::Proxies(_) => head.peer_setup(),
        }
    }
}

impl Proxies {
    fn walk(&self, peer: IpAddr, head: &dyn Head) -> (IpAddr, Option<Fault>) {
        if !self.trusted.contains(peer) {
            return (peer, None);
        }
        let mut last_trusted = (peer, Some(Fault::HeaderAbsent));
        for line in (0..).map_while(|index| head.header_from_last(&self.header, index)) {
            for hop in self.syntax.hops_from_right(line) {
                match hop {
                    None => return (last_trusted.0, Some(Fault::UnreadableHop)),
                    Some(hop) if self.trusted.contains(hop) => last_trusted = (hop, None),
                    Some(hop) => return (hop, None),
                }
            }
        }
        last_trusted
    }
}

impl fmt::Debug for ClientAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source: &dyn fmt::Debug = match &self.source {
            Source::Peer => &"peer",
            Source::Proxies(proxies) => proxies,
            Source::Function(_) => &"function",
        };
        f.debug_struct("ClientAddress")
            .field("source", source)
            .field("ipv6_prefix", &self.ipv6_prefix)
            .finish()
    }
}
