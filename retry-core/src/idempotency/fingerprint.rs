//! A digest of a payload. It is part of the stored format, so it must never change.
//!
//! JSON text would not do: its field order depends on the map type and on `serde_json`'s features,
//! and its spelling of floats on the version.

use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::store::Record;

/// The leading digits of a fingerprint, which an exclusive one keeps.
const PREFIX_LENGTH: usize = 32;

pub(super) fn compute_fingerprint<P: Serialize + ?Sized>(
    payload: &P,
) -> serde_json::Result<String> {
    let mut hasher = Sha256::new();
    hash_value(&mut hasher, &serde_json::to_value(payload)?);
    Ok(hasher.finalize().iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    }))
}

/// The fingerprint of an at-most-once claim, whose second half is its `token`.
///
/// A store replaces a lapsed claim only for an equal fingerprint, so it never replaces this one.
pub(super) fn make_exclusive(fingerprint: &str, token: Uuid) -> String {
    format!("{}{}", &fingerprint[..PREFIX_LENGTH], token.simple())
}

pub(super) fn is_exclusive(record: &Record) -> bool {
    record.fingerprint.get(PREFIX_LENGTH..) == Some(&record.token.simple().to_string())
}

/// Whether `record` is for the payload that has `fingerprint`.
pub(super) fn has_same_payload(record: &Record, fingerprint: &str) -> bool {
    record.fingerprint == fingerprint
        || record.fingerprint == make_exclusive(fingerprint, record.token)
}

fn hash_value(hasher: &mut Sha256, value: &Value) {
    match value {
        Value::Null => hasher.update("n"),
        Value::Bool(true) => hasher.update("t"),
        Value::Bool(false) => hasher.update("f"),
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) => hasher.update(format!("d{};", float.to_bits())),
            None => hasher.update(format!("i{number};")),
        },
        Value::String(text) => hash_string(hasher, text),
        Value::Array(items) => {
            hasher.update("[");
            for item in items {
                hash_value(hasher, item);
            }
            hasher.update("]");
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|&(name, _)| name);
            hasher.update("{");
            for (name, field) in fields {
                hash_string(hasher, name);
                hash_value(hasher, field);
            }
            hasher.update("}");
        }
    }
}

fn hash_string(hasher: &mut Sha256, text: &str) {
    hasher.update(format!("s{};", text.len()));
    hasher.update(text);
}
