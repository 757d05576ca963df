use alloc::borrow::{Cow, ToOwned};
use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::hash::Hash;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::policy::Client;

/// A key that any [`Budget`](crate::Budget) can count, whether in this process or in a shared
/// store.
///
/// An in-process limiter only hashes the key. A shared store needs bytes that are the same on every
/// machine and in every build, which `Hash` does not guarantee. To implement this trait for your
/// own type, encode its fields in order:
///
/// ```
/// use ratewindow::store::Key;
///
/// #[derive(Hash)]
/// struct Seat {
///     tenant: String,
///     user: u64,
/// }
///
/// impl Key for Seat {
///     fn encode(&self, out: &mut Vec<u8>) {
///         (&self.tenant, self.user).encode(out);
///     }
/// }
/// ```
pub trait Key: Hash {
    /// Appends the key's portable encoding to `out`. The bytes may contain a secret, so a store
    /// should hash them before it sends them anywhere.
    ///
    /// Equal keys must give equal bytes, and one key's bytes must not be a prefix of those of
    /// another key of the same type.
    fn encode(&self, out: &mut Vec<u8>);

    /// Returns the client that is counted by a plan's limits per address. Use [`Client::with_key`]
    /// to attach a client to a key.
    #[inline]
    fn sender(&self) -> Option<Client> {
        None
    }
}

// These bytes name live counts on shared servers. A change to any of them restarts those counts.
const BYTES: u8 = b's';
const NATURAL: u8 = b'+';
const NEGATIVE: u8 = b'-';
const IPV4: u8 = b'4';
const IPV6: u8 = b'6';
const NONE: u8 = b'n';
const SOME: u8 = b'y';

/// Seven bits a byte, lowest first, so that a number's bytes do not depend on its type's width.
fn push_number(tag: u8, mut number: u128, out: &mut Vec<u8>) {
    out.push(tag);
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

impl Key for [u8] {
    fn encode(&self, out: &mut Vec<u8>) {
        push_number(BYTES, self.len() as u128, out);
        out.extend_from_slice(self);
    }
}

impl Key for str {
    fn encode(&self, out: &mut Vec<u8>) {
        self.as_bytes().encode(out);
    }
}

macro_rules! integers {
    ($($unsigned:ty, $signed:ty;)*) => {$(
        impl Key for $unsigned {
            fn encode(&self, out: &mut Vec<u8>) {
                push_number(NATURAL, *self as u128, out);
            }
        }

        impl Key for $signed {
            fn encode(&self, out: &mut Vec<u8>) {
                let sign = if *self < 0 { NEGATIVE } else { NATURAL };
                push_number(sign, self.unsigned_abs() as u128, out);
            }
        }
    )*};
}
integers!(u8, i8; u16, i16; u32, i32; u64, i64; u128, i128; usize, isize;);

impl Key for Ipv4Addr {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(IPV4);
        out.extend_from_slice(&self.octets());
    }
}

impl Key for Ipv6Addr {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(IPV6);
        out.extend_from_slice(&self.octets());
    }
}

impl Key for IpAddr {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::V4(address) => address.encode(out),
            Self::V6(address) => address.encode(out),
        }
    }
}

impl<K: Key> Key for Option<K> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            None => out.push(NONE),
            Some(key) => {
                out.push(SOME);
                key.encode(out);
            }
        }
    }
}

macro_rules! as_contents {
    ($([$($generics:tt)*] $owner:ty => $contents:ty;)*) => {$(
        impl<$($generics)*> Key for $owner {
            fn encode(&self, out: &mut Vec<u8>) {
                <$contents>::encode(self, out);
            }

            #[inline]
            fn sender(&self) -> Option<Client> {
                <$contents>::sender(self)
            }
        }
    )*};
}
as_contents! {
    [] String => str;
    [] Vec<u8> => [u8];
    [const N: usize] [u8; N] => [u8];
    [K: Key + ?Sized] &K => K;
    [K: Key + ?Sized] Box<K> => K;
    [K: Key + ?Sized] Arc<K> => K;
    [K: Key + ToOwned + ?Sized] Cow<'_, K> => K;
}

/// The key for a site-wide limit, under which all requests share one count.
impl Key for () {
    fn encode(&self, _: &mut Vec<u8>) {}
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),+))*) => {$(
        impl<$($part: Key),+> Key for ($($part,)+) {
            fn encode(&self, out: &mut Vec<u8>) {
                $(self.$index.encode(out);)+
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(key: impl Key) -> Vec<u8> {
        let mut out = Vec::new();
        key.encode(&mut out);
        out
    }

    #[test]
    fn the_format_is_pinned() {
        assert_eq!(bytes("acme"), b"s\x04acme");
        assert_eq!(bytes(127_u8), b"+\x7f");
        assert_eq!(bytes(128_u8), b"+\x80\x01");
        assert_eq!(bytes(-300), b"-\xac\x02");
        assert_eq!(bytes(IpAddr::from([192, 0, 2, 9])), b"4\xc0\x00\x02\x09");
        assert_eq!(bytes(IpAddr::from([7_u8; 16])), [&b"6"[..], &[7; 16]].concat());
        assert_eq!(bytes((Some(0), None::<u8>, ())), b"y+\x00n");
    }

    #[test]
    fn width_and_ownership_make_no_difference() {
        assert_eq!(bytes(300_u16), bytes(300_isize));
        for owned in [
            bytes(String::from("acme")),
            bytes(Arc::<str>::from("acme")),
            bytes(Box::<str>::from("acme")),
            bytes(Cow::from("acme")),
            bytes(*b"acme"),
            bytes(b"acme".to_vec()),
        ] {
            assert_eq!(owned, bytes("acme"));
        }
    }

    #[test]
    fn the_parts_of_a_tuple_do_not_run_together() {
        assert_ne!(bytes(("ab", "c")), bytes(("a", "bc")));
        assert_ne!(bytes((1, 23)), bytes((12, 3)));
    }
}
