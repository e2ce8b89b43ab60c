//! Loads a [`Policy`] from configuration, with the attribute's names and checks.
//!
//! Environment variables hold only text, so every value is read as text, whatever its format.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::jitter::Jitter;
use crate::model::policy::{Policy, PolicyBuilder};
use crate::model::time_unit::{TimeUnit, needs_nanoseconds};

const JITTERS: &str = "`spread`, `full`, `decorrelated` or `none`";
const MILLIS: &str = "a whole number of milliseconds, with no unit and not negative";
const DURATION: &str = "a duration with a unit, such as \"250ms\" or \"1.5s\"";

struct Field {
    name: &'static str,
    takes: &'static str,
    /// `None` if the text is not what the field takes.
    set: fn(PolicyBuilder, &str) -> Option<PolicyBuilder>,
}

const FIELDS: [Field; 10] = [
    Field {
        name: "max",
        takes: "a whole number of attempts, from 1 to 4294967295",
        set: |policy, text| Some(policy.max(parse_integer(text)?)),
    },
    Field {
        name: "forever",
        takes: "`true` or `false`",
        set: |policy, text| Some(if parse_flag(text)? { policy.forever() } else { policy }),
    },
    Field {
        name: "base_ms",
        takes: MILLIS,
        set: |policy, text| Some(policy.base_ms(parse_integer(text)?)),
    },
    Field {
        name: "factor",
        takes: "a number, such as 2 or 1.5",
        set: |policy, text| Some(policy.factor(text.parse().ok()?)),
    },
    Field {
        name: "max_delay_ms",
        takes: MILLIS,
        set: |policy, text| Some(policy.max_delay_ms(parse_integer(text)?)),
    },
    Field {
        name: "jitter",
        takes: JITTERS,
        set: |policy, text| Some(policy.jitter(text.parse().ok()?)),
    },
    Field {
        name: "budget_ms",
        takes: MILLIS,
        set: |policy, text| Some(policy.budget_ms(parse_integer(text)?)),
    },
    Field {
        name: "base",
        takes: DURATION,
        set: |policy, text| Some(policy.base(parse_duration(text)?)),
    },
    Field {
        name: "max_delay",
        takes: DURATION,
        set: |policy, text| Some(policy.max_delay(parse_duration(text)?)),
    },
    Field {
        name: "budget",
        takes: DURATION,
        set: |policy, text| Some(policy.budget(parse_duration(text)?)),
    },
];

const NAMES: [&str; FIELDS.len()] = {
    let mut names = [""; FIELDS.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = FIELDS[index].name;
        index += 1;
    }
    names
};

/// Drops spaces, and the quotes that `docker --env-file` leaves around a value.
fn trim_quotes(text: &str) -> &str {
    text.trim().trim_matches(['"', '\'']).trim()
}

/// `60000`, `60_000` or `60000.0`. Not `60.000`, which is sixty thousand in much of the world.
fn parse_integer<T: FromStr>(text: &str) -> Option<T> {
    text.strip_suffix(".0").unwrap_or(text).replace('_', "").parse().ok()
}

/// Case is ignored, so `5M` is five minutes and not five months.
fn parse_duration(text: &str) -> Option<Duration> {
    // humantime accepts a bare `0`, and can panic at `u64::MAX` seconds, which these bounds exclude.
    let is_short = |number: &str| number.bytes().filter(u8::is_ascii_digit).count() <= 11;
    if text == "0" || text.len() > 64 || !text.split(char::is_alphabetic).all(is_short) {
        return None;
    }
    humantime::parse_duration(&text.to_ascii_lowercase()).ok()
}

fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Makes `base_ms`, `BASE_MS`, `base-ms` and `baseMs` alike.
fn normalize_field_name(name: &str) -> impl Iterator<Item = char> {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, '_' | '-');
    name.chars().filter(move |&c| !is_separator(c)).map(|c| c.to_ascii_lowercase())
}

/// Reads one field's value as text. A null is a value left out.
impl<'de> DeserializeSeed<'de> for &Field {
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_as_text {
    ($($visit:ident: $scalar:ty),*) => {$(
        fn $visit<E>(self, value: $scalar) -> Result<Self::Value, E> {
            Ok(Some(value.to_string()))
        }
    )*};
}

impl Visitor<'_> for &Field {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` to be {}", self.name, self.takes)
    }

    visit_as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }
}

struct PolicyVisitor;

impl<'de> Visitor<'de> for PolicyVisitor {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of retry settings, such as `max` and `base_ms`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Policy, A::Error> {
        use de::Error;

        let mut policy = Policy::builder();
        let mut seen = Vec::new();
        let (mut limited, mut forever) = (false, false);
        while let Some(key) = map.next_key::<String>()? {
            let Some(field) = FIELDS
                .iter()
                .find(|field| normalize_field_name(field.name).eq(normalize_field_name(&key)))
            else {
                return Err(Error::unknown_field(&key.escape_debug().to_string(), &NAMES));
            };
            let Field { name, takes, set } = *field;
            if seen.contains(&name) {
                return Err(Error::duplicate_field(name));
            }
            seen.push(name);

            let Some(text) = map.next_value_seed(field)? else { continue };
            let text = trim_quotes(&text);
            policy = set(policy, text).ok_or_else(|| {
                Error::custom(format_args!("`{name}` must be {takes}, but is {text:?}"))
            })?;
            limited |= name == "max";
            forever |= name == "forever" && parse_flag(text) == Some(true);
        }
        if limited && forever {
            return Err(Error::custom("`max` and `forever` contradict each other; remove one"));
        }
        policy.build().map_err(Error::custom)
    }
}

/// Reads a table with any of `max`, `forever`, `base`, `factor`, `max_delay`, `jitter` and `budget`,
/// from a self-describing format. A time is a string such as `"250ms"`, or an integer under the
/// name with `_ms`. An error names the field at fault.
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Not as a struct: under `#[serde(flatten)]` that would drop a misspelt field in silence.
        deserializer.deserialize_map(PolicyVisitor)
    }
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match self.max() {
            Some(max) => map.serialize_entry("max", &max)?,
            None => map.serialize_entry("forever", &true)?,
        }
        serialize_time(&mut map, "base_ms", self.get_base())?;
        map.serialize_entry("factor", &self.factor())?;
        if self.max_delay_is_set {
            serialize_time(&mut map, "max_delay_ms", self.get_max_delay())?;
        }
        map.serialize_entry("jitter", &self.jitter())?;
        if let Some(budget) = self.get_budget() {
            serialize_time(&mut map, "budget_ms", budget)?;
        }
        map.end()
    }
}

/// Writes whole milliseconds under `ms_name`, which every release reads, and any other time as a string.
fn serialize_time<M: SerializeMap>(
    map: &mut M,
    ms_name: &str,
    time: Duration,
) -> Result<(), M::Error> {
    if needs_nanoseconds(time) {
        let text = humantime::format_duration(time).to_string();
        map.serialize_entry(ms_name.trim_end_matches("_ms"), &text)
    } else {
        map.serialize_entry(ms_name, &TimeUnit::Millisecond.to_ticks(time))
    }
}

/// Reads `spread`, `full`, `decorrelated` or `none`, in any case.
impl<'de> Deserialize<'de> for Jitter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        trim_quotes(&text).parse().map_err(|_| {
            de::Error::custom(format_args!("`jitter` must be {JITTERS}, but is {text:?}"))
        })
    }
}

impl Serialize for Jitter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
