//! The `serde` feature: a usage is a status report.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::{Decision, Usage};

impl Serialize for Usage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.limits().map(|(name, decision)| (name, Status(decision))))
    }
}

struct Status(Decision);

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Status", 3)?;
        fields.serialize_field("limit", &self.0.limit())?;
        fields.serialize_field("available", &self.0.available())?;
        fields.serialize_field("reset_unix_secs", &self.0.reset_unix_secs())?;
        fields.end()
    }
}
