//! The `serde` feature: a quota or a plan is its text.

use alloc::string::String;
use core::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Plan, Quota};

impl Serialize for Quota {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quota {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(Error::custom)
    }
}

/// Deserializes a plan from a string, or from a list of strings whose limits are combined.
impl<'de> Deserialize<'de> for Plan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A binary format may not say which of the two it holds.
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(TextOrList)
        } else {
            deserializer.deserialize_str(TextOrList)
        }
    }
}

struct TextOrList;

impl<'de> Visitor<'de> for TextOrList {
    type Value = Plan;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plan such as \"10/s, 1000/h\", or a list of limits")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Plan, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Plan, A::Error> {
        let mut plan = self.visit_str(&list.next_element::<String>()?.unwrap_or_default())?;
        while let Some(text) = list.next_element::<String>()? {
            plan = text.parse().and_then(|more| plan.and(more)).map_err(Error::custom)?;
        }
        Ok(plan)
    }
}
