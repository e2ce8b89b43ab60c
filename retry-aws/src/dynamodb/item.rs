//! What the items of the store and the breaker have in common. docs/dynamodb.md gives the format.

use std::error::Error;
use std::str::FromStr;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::AttributeValue;
use aws_smithy_types::retry::ProvideErrorKind;
use retry_core::Class;
use retry_core::idempotency::StoreError;

use super::table::Item;

/// The format that this release writes. Every later release must still read it.
pub(super) const FORMAT: u64 = 1;

pub(super) fn encode_number(value: u64) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

pub(super) fn encode_string(value: impl Into<String>) -> AttributeValue {
    AttributeValue::S(value.into())
}

pub(super) fn build_key(id: &str) -> Item {
    Item::from([("id".to_owned(), encode_string(id))])
}

/// An item that DynamoDB may delete from `expires_ms` on.
pub(super) fn build_item<'a>(
    id: &str,
    expires_ms: u64,
    attributes: impl IntoIterator<Item = (&'a str, AttributeValue)>,
) -> Item {
    let common = [
        ("format_version", encode_number(FORMAT)),
        ("ttl", encode_number(expires_ms.div_ceil(1000))),
    ];
    let attributes = common.into_iter().chain(attributes);
    attributes.map(|(name, value)| (name.to_owned(), value)).chain(build_key(id)).collect()
}

/// An item in a format that this release reads.
pub(super) struct Reader(Item);

impl Reader {
    pub(super) fn open(item: Option<Item>) -> Result<Self, StoreError> {
        let item =
            item.ok_or_else(|| build_format_error("DynamoDB refused a write, and sent no item"))?;
        let reader = Self(item);
        match reader.get("format_version")? {
            FORMAT => Ok(reader),
            0 => Err(build_attribute_error("format_version")),
            newer => Err(build_format_error(format!(
                "the item has format version {newer}, and this release of retry-aws reads up to \
                 {FORMAT}: upgrade it"
            ))),
        }
    }

    pub(super) fn get<T: FromStr>(&self, name: &str) -> Result<T, StoreError> {
        match self.0.get(name) {
            Some(AttributeValue::S(value) | AttributeValue::N(value)) => value.parse().ok(),
            _ => None,
        }
        .ok_or_else(|| build_attribute_error(name))
    }
}

pub(super) fn build_attribute_error(name: &str) -> StoreError {
    build_format_error(format!("the item's `{name}` attribute is missing or invalid"))
}

fn build_format_error(message: impl Into<String>) -> StoreError {
    StoreError::new(Class::Permanent, message.into()).with_code("UnreadableItem")
}

pub(super) fn convert_sdk_error<E>(error: SdkError<E>) -> StoreError
where
    E: Error + ProvideErrorKind + ProvideErrorMetadata + 'static,
    aws_sdk_dynamodb::Error: From<SdkError<E>>,
{
    let verdict = crate::sdk::classify(&error);
    let code =
        ProvideErrorMetadata::code(&error).or(verdict.category).unwrap_or_default().to_owned();
    StoreError::new(verdict.class, aws_sdk_dynamodb::Error::from(error)).with_code(&code)
}
