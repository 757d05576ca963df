use alloc::format;
use alloc::string::String;
use core::fmt;

const MAX_QUOTED_CHARS: usize = 80;

/// The error for an invalid quota, plan, tier or client address setting.
///
/// The message quotes the part that is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidSetting(pub(crate) String);

impl InvalidSetting {
    pub(crate) fn new(part: &str, problem: impl fmt::Display) -> Self {
        let mut chars = part.chars();
        let mut part: String = chars.by_ref().take(MAX_QUOTED_CHARS).collect();
        part.extend(chars.next().map(|_| '…'));
        Self(format!("{part:?}: {problem}"))
    }
}

impl fmt::Display for InvalidSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for InvalidSetting {}
