use core::fmt;

/// The name of a quota in the headers of IETF drafts 8 to 12, such as `"default"` or `"burst"`.
///
/// A name read from configuration at start-up can be made `'static` with `String::leak`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PolicyName(&'static str);

impl PolicyName {
    /// The name `"default"`.
    pub const DEFAULT: Self = Self("default");

    pub(super) const MAX_LEN: usize = 64;

    /// Creates a name, after checking that it needs no escaping in an RFC 9651 string.
    ///
    /// # Errors
    ///
    /// Fails unless `name` is 1 to 64 printable ASCII characters, without `"` or `\`.
    pub const fn new(name: &'static str) -> Result<Self, InvalidPolicyName> {
        let mut rest = name.as_bytes();
        if rest.is_empty() || rest.len() > Self::MAX_LEN {
            return Err(InvalidPolicyName(name));
        }
        while let [byte, tail @ ..] = rest {
            if matches!(byte, ..b' ' | b'"' | b'\\' | 0x7f..) {
                return Err(InvalidPolicyName(name));
            }
            rest = tail;
        }
        Ok(Self(name))
    }

    pub(crate) const fn as_str(self) -> &'static str {
        self.0
    }
}

/// A name that [`PolicyName::new`] refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidPolicyName(&'static str);

impl fmt::Display for InvalidPolicyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a policy name must be 1 to {} printable ASCII characters without quotes or \
             backslashes, not {:?}",
            PolicyName::MAX_LEN,
            self.0
        )
    }
}

impl core::error::Error for InvalidPolicyName {}
