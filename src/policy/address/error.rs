use alloc::string::String;
use core::fmt;

/// A setting that a [`ClientAddress`](super::ClientAddress) or an [`IpRange`](super::IpRange)
/// cannot work with.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InvalidAddressSetting {
    /// The text is neither an address nor a range in CIDR notation.
    Range(String),
    /// The text is not a header's name.
    Header(String),
    /// The IPv6 prefix is not from 1 to 128 bits.
    Ipv6Prefix(u8),
}

impl fmt::Display for InvalidAddressSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(text) => write!(
                f,
                "expected an address or a range such as 10.0.0.0/8 or 2001:db8::/32, not {text:?}"
            ),
            Self::Header(text) => {
                write!(f, "expected one header name such as X-Forwarded-For, not {text:?}")
            }
            Self::Ipv6Prefix(bits) => write!(f, "ipv6_prefix must be from 1 to 128, not {bits}"),
        }
    }
}

impl core::error::Error for InvalidAddressSetting {}
