//! An item's version, and the ids of its latest writes.
//!
//! A version alone cannot tell a writer whose reply was lost whether the next version was its own.

use aws_sdk_dynamodb::operation::put_item::builders::PutItemFluentBuilder;
use aws_sdk_dynamodb::types::AttributeValue;
use uuid::Uuid;

use super::item::encode_number;
use super::table::Item;

const VERSION: &str = "_version";
const WRITES: &str = "_writes";
/// At 8 bytes each, these take half of a 1 KB write unit.
const MAX_WRITE_IDS: usize = 64;

type WriteId = [u8; 8];

/// Version 0 is an item that is absent, or has never been updated this way.
#[derive(Default)]
pub(super) struct History {
    version: u64,
    /// Oldest first.
    writes: Vec<WriteId>,
}

impl History {
    /// Removes the history from `item`. `None` if its attributes hold something else.
    pub(super) fn take(item: Option<&mut Item>) -> Option<Self> {
        let Some(item) = item else {
            return Some(Self::default());
        };
        match (item.remove(VERSION), item.remove(WRITES)) {
            (None, None) => Some(Self::default()),
            (Some(AttributeValue::N(version)), Some(AttributeValue::B(writes))) => {
                let (writes @ [_, ..], []) = writes.as_ref().as_chunks() else {
                    return None;
                };
                Some(Self { version: version.parse().ok()?, writes: writes.to_vec() })
            }
            _ => None,
        }
    }

    /// The history after one more write.
    pub(super) fn append_write(&self) -> Self {
        let (high, low) = Uuid::new_v4().as_u64_pair();
        let kept = &self.writes[self.writes.len().saturating_sub(MAX_WRITE_IDS - 1)..];
        let writes = [kept, &[(high ^ low).to_be_bytes()]].concat();
        Self { version: self.version.saturating_add(1), writes }
    }

    pub(super) fn to_attributes(&self) -> [(String, AttributeValue); 2] {
        [
            (VERSION.to_owned(), encode_number(self.version)),
            (WRITES.to_owned(), self.encode_write_ids()),
        ]
    }

    /// Makes `put` conditional on the item still having this history. `key` is one of its key's names.
    pub(super) fn add_condition(
        &self,
        put: PutItemFluentBuilder,
        key: &str,
        existed: bool,
    ) -> PutItemFluentBuilder {
        if !existed {
            put.condition_expression("attribute_not_exists(#key)")
                .expression_attribute_names("#key", key)
        } else if self.writes.is_empty() {
            put.condition_expression("attribute_exists(#key) AND attribute_not_exists(#version)")
                .expression_attribute_names("#key", key)
                .expression_attribute_names("#version", VERSION)
        } else {
            // The ids tell this item from one that was deleted and has reached the same version.
            put.condition_expression("#version = :version AND #writes = :writes")
                .expression_attribute_names("#version", VERSION)
                .expression_attribute_names("#writes", WRITES)
                .expression_attribute_values(":version", encode_number(self.version))
                .expression_attribute_values(":writes", self.encode_write_ids())
        }
    }

    /// Whether the last write of `earlier` is among these.
    pub(super) fn includes(&self, earlier: &Self) -> bool {
        earlier.writes.last().is_some_and(|id| self.writes.contains(id))
    }

    /// Whether this lists every write that came after `earlier`.
    pub(super) fn covers_writes_since(&self, earlier: &Self) -> bool {
        if earlier.writes.is_empty() {
            self.version > 0 && self.version == self.writes.len() as u64
        } else {
            self.includes(earlier)
        }
    }

    fn encode_write_ids(&self) -> AttributeValue {
        AttributeValue::B(self.writes.concat().into())
    }
}
