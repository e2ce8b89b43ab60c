//! Idempotency records as items.

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::delete_item::DeleteItemError;
use aws_sdk_dynamodb::operation::scan::ScanOutput;
use retry_core::idempotency::{Record, State, Store, StoreError};
use retry_core::retry;
use uuid::Uuid;

use super::item::{self, FORMAT, Reader, convert_sdk_error, encode_number, encode_string};
use super::table::{Item, Put, Table};

const RUNNING: &str = "running";
const DONE: &str = "done";
const DONE_WITHOUT_RESULT: &str = "done_without_result";
const IN_DOUBT: &str = "in_doubt";

/// [`Record::yields_to`], as a condition. It never replaces an item in another format.
const YIELDS: &str = "attribute_not_exists(id) OR (format_version = :format AND \
    (expires_ms <= :now OR (lease_ends_ms <= :now AND fingerprint = :fingerprint)))";

/// Keeps [idempotency](retry_core::idempotency) records in a table that all instances share.
///
/// The table's only key is the string `id`. Turn on time to live for the attribute `ttl`, to have
/// old records deleted. A new key costs two requests; a duplicate costs one. It needs
/// `dynamodb:PutItem` and `dynamodb:DeleteItem`, and `dynamodb:Scan` to list the keys in doubt.
///
/// ```
/// use retry_aws::dynamodb::DynamoStore;
/// use retry_core::idempotency::Idempotency;
///
/// fn create_idempotency(client: &aws_sdk_dynamodb::Client) -> Idempotency<DynamoStore> {
///     Idempotency::new(DynamoStore::new(client, "retry-state"), "charge")
/// }
/// ```
#[derive(Clone, Debug)]
pub struct DynamoStore(Table);

impl DynamoStore {
    /// A store in `table`, which must exist.
    pub fn new(client: &Client, table: impl Into<String>) -> Self {
        Self(Table::new(client, table.into()))
    }

    /// Writes `record` under a `condition` on `:token`. Returns whether it held.
    async fn put_with_token(
        &self,
        key: &str,
        record: &Record,
        condition: &str,
    ) -> Result<bool, StoreError> {
        let put = self.0.put_if(encode_record(key, record), |put| {
            put.condition_expression(condition)
                .expression_attribute_values(":token", encode_string(record.token.to_string()))
        });
        Ok(matches!(put.await.map_err(convert_sdk_error)?, Put::Written))
    }

    #[retry(idempotent, max = 8, name = "dynamodb_scan")]
    async fn scan_page(
        &self,
        prefix: &str,
        start_key: Option<&Item>,
    ) -> Result<ScanOutput, StoreError> {
        let request = (self.0.client.scan())
            .table_name(&self.0.name)
            .consistent_read(true)
            .set_exclusive_start_key(start_key.cloned())
            .filter_expression("begins_with(id, :prefix) AND #state IN (:running, :in_doubt)")
            .expression_attribute_names("#state", "state")
            .expression_attribute_values(":prefix", encode_string(prefix))
            .expression_attribute_values(":running", encode_string(RUNNING))
            .expression_attribute_values(":in_doubt", encode_string(IN_DOUBT));
        Box::pin(request.send()).await.map_err(convert_sdk_error)
    }

    async fn delete_if(&self, key: &str, name: &str, value: &str) -> Result<bool, StoreError> {
        let request = (self.0.client.delete_item())
            .table_name(&self.0.name)
            .set_key(Some(item::build_key(key)))
            .condition_expression("format_version = :format AND #name = :value")
            .expression_attribute_names("#name", name)
            .expression_attribute_values(":format", encode_number(FORMAT))
            .expression_attribute_values(":value", encode_string(value));
        let Err(error) = Box::pin(request.send()).await else {
            return Ok(true);
        };
        match error.as_service_error() {
            Some(DeleteItemError::ConditionalCheckFailedException(_)) => Ok(false),
            _ => Err(convert_sdk_error(error)),
        }
    }
}

impl Store for DynamoStore {
    async fn claim(
        &self,
        key: &str,
        claim: &Record,
        now_ms: u64,
    ) -> Result<Option<Record>, StoreError> {
        let put = self.0.put_if(encode_record(key, claim), |put| {
            put.condition_expression(YIELDS)
                .expression_attribute_values(":format", encode_number(FORMAT))
                .expression_attribute_values(":now", encode_number(now_ms))
                .expression_attribute_values(":fingerprint", encode_string(&claim.fingerprint))
        });
        match put.await.map_err(convert_sdk_error)? {
            Put::Written => Ok(None),
            Put::Refused(found) => decode_record(&Reader::open(found)?).map(Some),
        }
    }

    async fn complete(&self, key: &str, record: &Record) -> Result<bool, StoreError> {
        self.put_with_token(key, record, "attribute_not_exists(id) OR claim_token = :token").await
    }

    async fn release(&self, key: &str, token: Uuid) -> Result<(), StoreError> {
        self.delete_if(key, "claim_token", &token.to_string()).await.map(drop)
    }

    async fn release_in_doubt(&self, key: &str) -> Result<bool, StoreError> {
        self.delete_if(key, "state", IN_DOUBT).await
    }

    async fn renew(&self, key: &str, claim: &Record) -> Result<bool, StoreError> {
        self.put_with_token(key, claim, "claim_token = :token AND attribute_exists(lease_ends_ms)")
            .await
    }

    async fn list_unfinished(&self, prefix: &str) -> Result<Vec<(String, Record)>, StoreError> {
        let (mut records, mut start_key) = (Vec::new(), None);
        loop {
            let page = self.scan_page(prefix, start_key.as_ref()).await?;
            for item in page.items.unwrap_or_default() {
                let item = Reader::open(Some(item))?;
                records.push((item.get("id")?, decode_record(&item)?));
            }
            start_key = page.last_evaluated_key;
            if start_key.is_none() {
                return Ok(records);
            }
        }
    }
}

fn encode_record(key: &str, record: &Record) -> Item {
    let (state, detail) = match &record.state {
        State::Running { lease_ends_ms } => {
            (RUNNING, Some(("lease_ends_ms", encode_number(*lease_ends_ms))))
        }
        State::Done { result } => (DONE, Some(("result", encode_string(result)))),
        State::DoneWithoutResult => (DONE_WITHOUT_RESULT, None),
        State::InDoubt => (IN_DOUBT, None),
    };
    let attributes = [
        ("state", encode_string(state)),
        ("fingerprint", encode_string(&record.fingerprint)),
        ("claim_token", encode_string(record.token.to_string())),
        ("expires_ms", encode_number(record.expires_ms)),
    ];
    item::build_item(key, record.expires_ms, attributes.into_iter().chain(detail))
}

fn decode_record(item: &Reader) -> Result<Record, StoreError> {
    let state = match item.get::<String>("state")?.as_str() {
        RUNNING => State::Running { lease_ends_ms: item.get("lease_ends_ms")? },
        DONE => State::Done { result: item.get("result")? },
        DONE_WITHOUT_RESULT => State::DoneWithoutResult,
        IN_DOUBT => State::InDoubt,
        _ => return Err(item::build_attribute_error("state")),
    };
    Ok(Record {
        fingerprint: item.get("fingerprint")?,
        token: item.get("claim_token")?,
        expires_ms: item.get("expires_ms")?,
        state,
    })
}
