use core::fmt;

use super::PolicyName;

const U64_DIGITS: usize = 20;
const LONGEST: usize = r#""""#.len() + PolicyName::MAX_LEN + 2 * (";q=".len() + U64_DIGITS);

/// A header's value: always printable ASCII. Write it with `Display` or [`with_bytes`](Self::with_bytes).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value(Item);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Item {
    Integer(u64),
    Unnamed { limit: u64, window: u64 },
    Named(PolicyName, [(u8, u64); 2]),
}

impl Value {
    #[inline]
    pub(crate) const fn integer(integer: u64) -> Self {
        Self(Item::Integer(integer))
    }

    pub(super) const fn unnamed(limit: u64, window: u64) -> Self {
        Self(Item::Unnamed { limit, window })
    }

    pub(super) const fn named(name: PolicyName, parameters: [(u8, u64); 2]) -> Self {
        Self(Item::Named(name, parameters))
    }

    /// Returns the value as an integer, if it consists of a single number.
    #[inline]
    pub const fn as_integer(&self) -> Option<u64> {
        if let Item::Integer(integer) = self.0 { Some(integer) } else { None }
    }

    /// Returns the value as a static string if it is a number below 10,000, so that an adapter can
    /// set the header without allocating.
    #[inline]
    pub fn as_static(&self) -> Option<&'static str> {
        super::numerals::get(self.as_integer()?)
    }

    /// Formats the value in a buffer on the stack, and calls `read` with the bytes.
    pub fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        self.with_bytes_named(None, read)
    }

    /// `rename` is a plan's name for the limit, which is also a valid [`PolicyName`].
    #[inline]
    pub(crate) fn with_bytes_named<T>(
        &self,
        rename: Option<&str>,
        read: impl FnOnce(&[u8]) -> T,
    ) -> T {
        let mut text = Text { bytes: [0; LONGEST], len: 0 };
        match self.0 {
            Item::Integer(integer) => text.push_integer(integer),
            Item::Unnamed { limit, window } => {
                text.push_integer(limit);
                text.push_parameter((b'w', window));
            }
            Item::Named(name, [first, second]) => {
                text.push(b"\"");
                text.push(rename.unwrap_or(name.as_str()).as_bytes());
                text.push(b"\"");
                text.push_parameter(first);
                text.push_parameter(second);
            }
        }
        read(&text.bytes[..text.len])
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_bytes(|bytes| f.pad(core::str::from_utf8(bytes).map_err(|_| fmt::Error)?))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

struct Text {
    bytes: [u8; LONGEST],
    len: usize,
}

impl Text {
    #[inline]
    fn push(&mut self, bytes: &[u8]) {
        self.bytes[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    #[inline]
    fn push_integer(&mut self, integer: u64) {
        self.push(itoa::Buffer::new().format(integer).as_bytes());
    }

    #[inline]
    fn push_parameter(&mut self, (key, integer): (u8, u64)) {
        self.push(&[b';', key, b'=']);
        self.push_integer(integer);
    }
}
