use alloc::sync::Arc;
use core::fmt;

use crate::InvalidLimit;

const MAX_LEN: usize = 64;

/// What a limit is called in headers, logs, metrics and a shared store's keys.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Name {
    text: Arc<str>,
    /// Made once, so that counting an admission does not allocate.
    #[cfg(feature = "metrics")]
    pub(crate) admissions: metrics::Key,
}

impl Name {
    /// The name of a limit that was given as a bare quota.
    pub(crate) const DEFAULT: &str = "default";

    /// Takes only characters that need no escaping in any of the places where a name goes.
    pub(crate) fn new(text: &str) -> Result<Self, InvalidLimit> {
        let text = text.trim();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if !(1..=MAX_LEN).contains(&text.len()) || !text.bytes().all(is_plain) {
            let rule = "a limit's name must be 1 to 64 ASCII letters, digits, '-', '_' or '.'";
            return Err(InvalidLimit::new(text, rule));
        }
        Ok(Self::unchecked(&text.to_ascii_lowercase()))
    }

    pub(crate) fn unchecked(text: &str) -> Self {
        Self {
            #[cfg(feature = "metrics")]
            admissions: crate::policy::metric_key("admitted", Some(text)),
            text: text.into(),
        }
    }

    #[inline]
    pub(crate) fn is_default(&self) -> bool {
        self.as_str() == Self::DEFAULT
    }

    #[inline]
    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}
