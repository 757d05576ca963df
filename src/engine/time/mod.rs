//! Reading the clock, and agreeing on which window is current.

mod epoch;
mod kernel;
mod lag;
mod lease;
mod moment;
mod period;
mod source;
mod timeline;

pub(super) use self::epoch::Epoch;
pub(crate) use self::lag::Lag;
pub(super) use self::moment::{Moment, Window};
pub(super) use self::period::{MAX_LEVELS, Period};
pub(crate) use self::source::Source;
pub(super) use self::timeline::Timeline;
