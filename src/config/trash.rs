//! The `[trash]` section.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trash {
    /// Without it, nothing leaves the trash unasked.
    #[serde(deserialize_with = "duration_or_never")]
    pub expire_after: Option<Duration>,
}

fn duration_or_never<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = super::word(deserializer)?.trim().to_owned();
    if text.eq_ignore_ascii_case("never") {
        return Ok(None);
    }
    match humantime::parse_duration(&text) {
        // Elsewhere a zero often means "never", and here it would delete everything.
        Ok(duration) if !duration.is_zero() => Ok(Some(duration)),
        _ => Err(serde::de::Error::custom(r#"expected a time such as "30d" or "12h", or "never""#)),
    }
}
