//! Hashes a value in serde's data model, to compare two values of a type that lacks `PartialEq`.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde::ser::{self, Serializer};
use serde_json::{Error, Result};

/// The order of a sequence or map is ignored, since two equal `HashSet`s can differ in it.
pub(super) fn hash_structure<T: Serialize + ?Sized>(value: &T) -> Result<u64> {
    value.serialize(StructureHasher(0))
}

fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Holds the hash of a compound value's elements so far.
struct StructureHasher(u64);

impl StructureHasher {
    fn add_element(&mut self, label: impl Hash, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.0 = self.0.wrapping_add(compute_hash((label, hash_structure(value)?)));
        Ok(())
    }
}

/// Defines each method as the hash of its name and an expression, passed to `$wrap`.
macro_rules! define_methods {
    ($output:ty, $wrap:expr; $($method:ident$(<$generic:ident>)?($($parameter:tt: $type:ty),*) => $hashed:expr;)*) => {$(
        fn $method$(<$generic: Serialize + ?Sized>)?(self, $($parameter: $type),*) -> Result<$output> {
            Ok($wrap(compute_hash((stringify!($method), $hashed))))
        }
    )*};
}

type Name = &'static str;

impl Serializer for StructureHasher {
    type Ok = u64;
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    define_methods! {
        u64, std::convert::identity;
        serialize_bool(value: bool) => value;
        serialize_i8(value: i8) => value;
        serialize_i16(value: i16) => value;
        serialize_i32(value: i32) => value;
        serialize_i64(value: i64) => value;
        serialize_i128(value: i128) => value;
        serialize_u8(value: u8) => value;
        serialize_u16(value: u16) => value;
        serialize_u32(value: u32) => value;
        serialize_u64(value: u64) => value;
        serialize_u128(value: u128) => value;
        serialize_f32(value: f32) => value.to_bits();
        serialize_f64(value: f64) => value.to_bits();
        serialize_char(value: char) => value;
        serialize_str(value: &str) => value;
        serialize_bytes(value: &[u8]) => value;
        serialize_none() => ();
        serialize_some<T>(value: &T) => hash_structure(value)?;
        serialize_unit() => ();
        serialize_unit_struct(name: Name) => name;
        serialize_unit_variant(name: Name, index: u32, _: Name) => (name, index);
        serialize_newtype_struct<T>(name: Name, value: &T) => (name, hash_structure(value)?);
        serialize_newtype_variant<T>(name: Name, index: u32, _: Name, value: &T) =>
            (name, index, hash_structure(value)?);
    }

    define_methods! {
        Self, Self;
        serialize_seq(_: Option<usize>) => ();
        serialize_tuple(_: usize) => ();
        serialize_tuple_struct(name: Name, _: usize) => name;
        serialize_tuple_variant(name: Name, index: u32, _: Name, _: usize) => (name, index);
        serialize_map(_: Option<usize>) => ();
        serialize_struct(name: Name, _: usize) => name;
        serialize_struct_variant(name: Name, index: u32, _: Name, _: usize) => (name, index);
    }
}

/// Implements each trait of a compound value, whose methods add one element.
macro_rules! impl_compounds {
    ($($compound:ident { $($method:ident($($field:ident)?)),* })*) => {$(
        impl ser::$compound for StructureHasher {
            type Ok = u64;
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Result<()> {
                self.add_element((stringify!($method), $($field)?), value)
            })*

            fn end(self) -> Result<u64> {
                Ok(self.0)
            }
        }
    )*};
}

impl_compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(name) }
    SerializeStructVariant { serialize_field(name) }
}
