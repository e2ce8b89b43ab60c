//! How much fits in one batch request.

use aws_sdk_dynamodb::primitives::Blob;
use aws_sdk_dynamodb::types::{AttributeValue, WriteRequest};

use crate::dynamodb::table::Item;

pub(super) const MAX_GET_COUNT: usize = 100;
const MAX_WRITE_COUNT: usize = 25;
/// DynamoDB accepts 16 MB of JSON. The difference leaves room for the envelope.
const MAX_WRITE_BYTES: usize = 15_900_000;
/// An upper bound on a value's type tag and punctuation, as in `{"BOOL":false},`.
const VALUE_OVERHEAD_BYTES: usize = 15;
/// Two quotes and a separator.
const STRING_OVERHEAD_BYTES: usize = 3;

/// How many of `requests`, from the first, fit in one `BatchWriteItem`. The first always counts,
/// so that DynamoDB reports an item that is too large.
///
/// An item of at most 400 KB can be several times larger as JSON, so the count is not enough.
pub(super) fn count_writes_that_fit(requests: &[WriteRequest]) -> usize {
    let mut total_bytes = 0;
    let fitting = requests.iter().take(MAX_WRITE_COUNT).take_while(|request| {
        total_bytes += request.put_request().map_or(0, |put| measure_item(put.item()));
        total_bytes += request.delete_request().map_or(0, |delete| measure_item(delete.key()));
        total_bytes <= MAX_WRITE_BYTES
    });
    fitting.count().max(1)
}

/// An upper bound on the bytes of `item` as JSON.
fn measure_item(item: &Item) -> usize {
    item.iter().map(|(name, value)| measure_string(name) + measure_value(value)).sum()
}

fn measure_value(value: &AttributeValue) -> usize {
    VALUE_OVERHEAD_BYTES
        + match value {
            AttributeValue::S(text) | AttributeValue::N(text) => measure_string(text),
            AttributeValue::Ss(texts) | AttributeValue::Ns(texts) => {
                texts.iter().map(|text| measure_string(text)).sum()
            }
            AttributeValue::B(blob) => measure_blob(blob),
            AttributeValue::Bs(blobs) => blobs.iter().map(measure_blob).sum(),
            AttributeValue::L(values) => values.iter().map(measure_value).sum(),
            AttributeValue::M(item) => measure_item(item),
            _ => 0,
        }
}

fn measure_string(text: &str) -> usize {
    let escaped_lengths = text.bytes().map(|byte| match byte {
        ..b' ' => r"\u0000".len(),
        b'"' | b'\\' => 2,
        _ => 1,
    });
    STRING_OVERHEAD_BYTES + escaped_lengths.sum::<usize>()
}

fn measure_blob(blob: &Blob) -> usize {
    STRING_OVERHEAD_BYTES + aws_smithy_types::base64::encoded_length(blob.as_ref().len())
}
