//! Converts a result to and from the JSON that is stored.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::ser::Error as _;

use super::error::Error;
use super::store::MAX_RESULT_BYTES;
use super::structure::hash_structure;
use crate::classify::json::describe_json_error;

/// Fails unless the JSON would replay as `value`.
pub(super) fn encode_result<T: Serialize + DeserializeOwned, E>(
    value: &T,
) -> Result<String, Error<E>> {
    let json = serde_json::to_string(value).map_err(Error::InvalidResult)?;
    if json.len() > MAX_RESULT_BYTES {
        return Err(Error::ResultTooLarge { bytes: json.len() });
    }
    check_replay(value, &json).map_err(Error::InvalidResult)?;
    Ok(json)
}

/// A result can hold secrets, so the error does not quote it.
pub(super) fn decode_result<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json)
        .map_err(|error| serde_json::Error::custom(describe_json_error(&error)))
}

/// JSON writes `None`, `Some(())`, `Some(None)` and NaN alike, so comparing text is not enough.
fn check_replay<T: Serialize + DeserializeOwned>(value: &T, json: &str) -> serde_json::Result<()> {
    let replayed: T = decode_result(json)?;
    if hash_structure(&replayed)? == hash_structure(value)? {
        Ok(())
    } else {
        Err(serde_json::Error::custom(
            "the result would replay as a different value, as `Some(())` would replay as `None`",
        ))
    }
}
