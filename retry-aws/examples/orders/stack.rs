//! What the template and Lambda would provide: queues, tables, and the event source mapping.

use std::collections::HashMap;

use aws_config::SdkConfig;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType,
};
use aws_sdk_sqs::types::{MessageSystemAttributeName, QueueAttributeName as Attribute};
use lambda_runtime::Error;
use serde_json::json;

/// A queue and its dead-letter queue.
pub struct Queues {
    pub sqs: aws_sdk_sqs::Client,
    pub url: String,
    pub dead_letter_url: String,
    arn: String,
}

impl Queues {
    /// Makes `name` and `name-dlq`, both empty, with five receives for a message.
    pub async fn create(config: &SdkConfig, name: &str) -> Result<Self, Error> {
        let sqs = aws_sdk_sqs::Client::new(config);
        let stem = name.strip_suffix(".fifo");
        let fifo = stem.map(|_| (Attribute::FifoQueue, "true".to_owned()));
        let dead_letter = stem.map_or(format!("{name}-dlq"), |stem| format!("{stem}-dlq.fifo"));

        let (dead_letter_url, target) = create_queue(&sqs, &dead_letter, fifo.clone()).await?;
        let redrive = json!({ "deadLetterTargetArn": target, "maxReceiveCount": "5" });
        let attributes = fifo.into_iter().chain([(Attribute::RedrivePolicy, redrive.to_string())]);
        let (url, arn) = create_queue(&sqs, name, attributes).await?;
        Ok(Self { sqs, url, dead_letter_url, arn })
    }

    /// Gives batches to `function` as Lambda does, until the queue is empty.
    pub async fn drain(
        &self,
        mut function: impl AsyncFnMut(SqsEvent) -> Result<SqsBatchResponse, Error>,
    ) -> Result<(), Error> {
        while self.count_messages(&self.url).await? > 0 {
            let event = self.receive_batch(1).await?;
            if event.records.is_empty() {
                continue;
            }
            // After an error, Lambda deletes nothing.
            let Ok(response) = function(event.clone()).await else { continue };
            let failed: Vec<_> =
                response.batch_item_failures.into_iter().map(|f| Some(f.item_identifier)).collect();
            for message in event.records.into_iter().filter(|m| !failed.contains(&m.message_id)) {
                let request = self.sqs.delete_message().queue_url(&self.url);
                request.set_receipt_handle(message.receipt_handle).send().await?;
            }
        }
        Ok(())
    }

    /// The messages in the queue at `url`, hidden ones included.
    pub async fn count_messages(&self, url: &str) -> Result<u32, Error> {
        let attributes = read_attributes(&self.sqs, url).await?;
        let count = |name| attributes[&name].parse::<u32>();
        Ok(count(Attribute::ApproximateNumberOfMessages)?
            + count(Attribute::ApproximateNumberOfMessagesNotVisible)?)
    }

    /// The next event, which is empty if no message is visible within `wait_seconds`.
    pub async fn receive_batch(&self, wait_seconds: i32) -> Result<SqsEvent, Error> {
        let request = (self.sqs.receive_message().queue_url(&self.url))
            .message_system_attribute_names(MessageSystemAttributeName::All)
            .max_number_of_messages(10)
            .wait_time_seconds(wait_seconds);
        let reply = request.send().await?;
        let records = reply.messages().iter().map(|message| {
            let attributes = message.attributes.iter().flatten();
            let attributes: HashMap<_, _> = attributes.map(|(k, v)| (k.as_str(), v)).collect();
            json!({
                "messageId": message.message_id,
                "receiptHandle": message.receipt_handle,
                "body": message.body,
                "attributes": attributes,
                "eventSourceARN": self.arn,
            })
        });
        Ok(serde_json::from_value(json!({ "Records": records.collect::<Vec<_>>() }))?)
    }
}

/// Returns the URL and the ARN. It replaces a queue of that name.
async fn create_queue(
    sqs: &aws_sdk_sqs::Client,
    name: &str,
    settings: impl IntoIterator<Item = (Attribute, String)>,
) -> Result<(String, String), Error> {
    if let Ok(old) = sqs.get_queue_url().queue_name(name).send().await {
        sqs.delete_queue().set_queue_url(old.queue_url).send().await?;
    }
    let request = sqs.create_queue().queue_name(name);
    let reply = request.set_attributes(Some(settings.into_iter().collect())).send().await?;
    let url = reply.queue_url.ok_or("the queue has no URL")?;
    let arn = read_attributes(sqs, &url).await?.remove(&Attribute::QueueArn);
    Ok((url, arn.ok_or("the queue has no ARN")?))
}

async fn read_attributes(
    sqs: &aws_sdk_sqs::Client,
    url: &str,
) -> Result<HashMap<Attribute, String>, Error> {
    let request = sqs.get_queue_attributes().queue_url(url).attribute_names(Attribute::All);
    Ok(request.send().await?.attributes.unwrap_or_default())
}

/// Makes a table whose key is the string `id`. It replaces a table of that name.
pub async fn create_table(config: &SdkConfig, name: &str) -> Result<(), Error> {
    let dynamodb = aws_sdk_dynamodb::Client::new(config);
    if dynamodb.describe_table().table_name(name).send().await.is_ok() {
        dynamodb.delete_table().table_name(name).send().await?;
    }
    let id = AttributeDefinition::builder().attribute_name("id");
    let request = (dynamodb.create_table().table_name(name))
        .billing_mode(BillingMode::PayPerRequest)
        .attribute_definitions(id.attribute_type(ScalarAttributeType::S).build()?)
        .key_schema(
            KeySchemaElement::builder().attribute_name("id").key_type(KeyType::Hash).build()?,
        );
    request.send().await?;
    Ok(())
}

/// How many of the table's items have an id that starts with `prefix`, and the sum of their cents.
pub async fn sum_cents(config: &SdkConfig, table: &str, prefix: &str) -> Result<(u32, u32), Error> {
    let scan = aws_sdk_dynamodb::Client::new(config).scan().table_name(table).send().await?;
    let (mut items, mut cents) = (0, 0);
    for item in scan.items() {
        if item["id"].as_s().is_ok_and(|id| id.starts_with(prefix)) {
            items += 1;
            cents += item["cents"].as_n().map_err(|_| "cents is not a number")?.parse::<u32>()?;
        }
    }
    Ok((items, cents))
}
