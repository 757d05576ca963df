use crate::ConfigError;

/// The name that the later IETF drafts give a quota, such as `"default"` or `"burst"`.
///
/// A name read from configuration at start-up can be made `'static` with `String::leak`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PolicyName(&'static str);

impl PolicyName {
    /// `"default"`.
    pub const DEFAULT: Self = Self("default");

    pub(crate) const MAX_LEN: usize = 64;

    /// Checks that `name` can stand between the quotes of an RFC 9651 string as it is.
    ///
    /// # Errors
    ///
    /// Unless it is 1 to 64 printable ASCII characters, none of them `"` or `\`.
    pub const fn new(name: &'static str) -> Result<Self, ConfigError> {
        let mut rest = name.as_bytes();
        if rest.is_empty() || rest.len() > Self::MAX_LEN {
            return Err(ConfigError::PolicyName(name));
        }
        while let [byte, tail @ ..] = rest {
            if matches!(byte, ..b' ' | b'"' | b'\\' | 0x7f..) {
                return Err(ConfigError::PolicyName(name));
            }
            rest = tail;
        }
        Ok(Self(name))
    }

    pub(crate) const fn as_str(self) -> &'static str {
        self.0
    }
}
