use crate::Decision;
use crate::headers::{Dialect, Field, Value};

/// The headers to put on the response to a request that passed.
///
/// They replace earlier values, except on a [`Reply`](super::adapter::Reply) from a policy further
/// in, whose headers must go on describing the limiter that refused.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub(super) dialect: Dialect,
    pub(super) decision: Decision,
}

impl Report {
    #[inline]
    pub(super) fn new(dialect: Dialect, decision: Decision) -> Self {
        Self { dialect, decision }
    }

    /// Calls `set` once for each header.
    #[inline(always)]
    pub fn render(&self, mut set: impl FnMut(Field, Value)) {
        self.dialect.render(
            &self.decision,
            #[inline(always)]
            |field, value| {
                // In shadow mode a request passes on a refusing decision, and needs no retry.
                if field != Field::RetryAfter {
                    set(field, value);
                }
            },
        );
    }
}
