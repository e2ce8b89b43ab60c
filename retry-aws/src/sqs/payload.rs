//! Reduces a JSON body to the fields that the handler's type reads.

use std::cell::RefCell;
use std::collections::HashSet;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde_json::{Error, Value};

/// The addresses of the values that the type skipped.
type IgnoredValues = HashSet<*const Value>;

/// `body` without the fields that `T` ignores, or `None` if it is not known to ignore any.
pub(super) fn remove_ignored_fields<T: DeserializeOwned>(body: &Value) -> Option<Value> {
    let ignored = RefCell::default();
    T::deserialize(TrackedValue { value: body, ignored: &ignored }).ok()?;
    let ignored = ignored.into_inner();
    (!ignored.is_empty()).then(|| copy_without(body, &ignored))
}

fn copy_without(value: &Value, ignored: &IgnoredValues) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| copy_without(item, ignored)).collect(),
        Value::Object(fields) => (fields.iter())
            .filter(|&(_, field)| !ignored.contains(&std::ptr::from_ref(field)))
            .map(|(name, field)| (name.clone(), copy_without(field, ignored)))
            .collect(),
        _ => value.clone(),
    }
}

/// A deserializer that records which values are skipped. `serde_ignored` reports paths that omit
/// an enum's variant, so they do not identify a value.
#[derive(Clone, Copy)]
struct TrackedValue<'a> {
    value: &'a Value,
    ignored: &'a RefCell<IgnoredValues>,
}

impl<'a> TrackedValue<'a> {
    fn track_fields(
        self,
        fields: &'a serde_json::Map<String, Value>,
    ) -> MapDeserializer<'a, impl Iterator<Item = (&'a str, Self)>, Error> {
        let track = move |(name, value): (&'a String, _)| (name.as_str(), Self { value, ..self });
        MapDeserializer::new(fields.iter().map(track))
    }
}

impl<'a> Deserializer<'a> for TrackedValue<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Array(items) => {
                SeqDeserializer::new(items.iter().map(|value| Self { value, ..self }))
                    .deserialize_any(visitor)
            }
            Value::Object(fields) => self.track_fields(fields).deserialize_any(visitor),
            value => value.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.ignored.borrow_mut().insert(self.value);
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            Value::Object(fields) => {
                visitor.visit_enum(MapAccessDeserializer::new(self.track_fields(fields)))
            }
            value => value.deserialize_enum(name, variants, visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier
    }
}

impl<'a> IntoDeserializer<'a, Error> for TrackedValue<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
