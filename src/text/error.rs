use alloc::string::{String, ToString};
use core::fmt;

const MAX_QUOTED_CHARS: usize = 80;

/// The error for an invalid quota, plan or tier.
///
/// The message quotes the part that is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidLimit {
    part: String,
    problem: String,
}

impl InvalidLimit {
    pub(crate) fn new(part: &str, problem: impl fmt::Display) -> Self {
        let mut chars = part.chars();
        let mut part: String = chars.by_ref().take(MAX_QUOTED_CHARS).collect();
        part.extend(chars.next().map(|_| '…'));
        Self { part, problem: problem.to_string() }
    }
}

impl fmt::Display for InvalidLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.part, self.problem)
    }
}

impl core::error::Error for InvalidLimit {}
