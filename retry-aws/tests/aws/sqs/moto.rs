//! Whole lives of messages, on moto.

use tokio::time::Instant;

use super::*;
use crate::examples::orders::stack::Queues;
use crate::process::TEST_TIMEOUT;
use crate::support::{make_moto_config, make_unique_name};

/// Sends each order to its group, handles them all, and returns the dead letters.
async fn deliver_all<S: Store, F: Future<Output = Result<(), Verdict>>>(
    suffix: &str,
    orders: &[(Option<&str>, &str)],
    make: impl FnOnce(Queue) -> Consumer<S>,
    handler: impl Fn(String) -> F,
) -> Vec<String> {
    let queues =
        Queues::create(&make_moto_config(), &(make_unique_name("q") + suffix)).await.unwrap();
    for &(group, order) in orders {
        let request = (queues.sqs.send_message().queue_url(&queues.url))
            .message_body(json!(order).to_string())
            .set_message_group_id(group.map(String::from))
            .set_message_deduplication_id(group.map(|_| make_unique_name("m")));
        request.send().await.unwrap();
    }
    let consumer = make(Queue::connect(&queues.sqs, &queues.url).await.unwrap()).policy(policy!(
        base_ms = 1000,
        factor = 1,
        jitter = none
    ));
    let drained = queues.drain(async |event| {
        Ok(consumer
            .handle_with(LambdaEvent::new(event, Context::default()), parse_command, &handler)
            .await?)
    });
    tokio::time::timeout(TEST_TIMEOUT, drained).await.unwrap().unwrap();

    let request = queues.sqs.receive_message().queue_url(&queues.dead_letter_url);
    let dead = request.max_number_of_messages(10).send().await.unwrap();
    let bodies = dead.messages().iter().map(|m| serde_json::from_str(m.body().unwrap()).unwrap());
    let mut bodies: Vec<String> = bodies.collect();
    bodies.sort();
    bodies
}

#[tokio::test]
async fn only_failures_become_dead_letters_whether_or_not_they_are_listed() {
    for listed in [true, false] {
        let worker = Worker::default();
        let make = |queue| match Consumer::once(queue, build_idempotency()) {
            consumer if listed => consumer.report_batch_item_failures(),
            consumer => consumer,
        };
        let orders = ["ok", "permanent", "uncertain"].map(|order| (None, order));
        let dead = deliver_all("", &orders, make, |order| worker.run_command(order)).await;
        assert_eq!(dead, ["permanent", "uncertain"]);
        let runs = |order| worker.list_started().iter().filter(|started| *started == order).count();
        assert_eq!(["ok", "permanent", "uncertain"].map(runs), [1, 5, 1]);
    }
}

#[tokio::test]
async fn a_fifo_group_keeps_its_order_across_a_wait_in_the_queue() {
    let runs = Mutex::new(Vec::new());
    let handler = |order: String| {
        let mut runs = runs.lock().unwrap();
        let fails = order == "a2" && runs.iter().all(|(run, _)| run != "a2");
        runs.push((order, Instant::now()));
        async move { if fails { Err(Verdict::new(Class::Transient)) } else { Ok(()) } }
    };
    let orders = ["a1", "a2", "b1", "a3"].map(|order| (Some(&order[..1]), order));
    let make = |queue| Consumer::idempotent(queue).report_batch_item_failures();
    assert!(deliver_all(".fifo", &orders, make, handler).await.is_empty());

    let runs = runs.into_inner().unwrap();
    let order: Vec<_> = runs.iter().map(|(order, _)| order).collect();
    assert_eq!(order, ["a1", "a2", "b1", "a2", "a3"]);
    assert!(runs[3].1 - runs[1].1 >= Duration::from_millis(900), "the queue did not wait");
}

#[tokio::test]
async fn a_queue_that_is_missing_or_has_no_dead_letter_queue_is_refused() {
    let queues = Queues::create(&make_moto_config(), &make_unique_name("q")).await.unwrap();
    let plain = Queue::connect(&queues.sqs, &queues.dead_letter_url).await;
    assert!(matches!(plain, Err(Error::NoDeadLetterQueue)));
    let missing = Queue::connect(&queues.sqs, &format!("{}-missing", queues.url)).await;
    assert!(matches!(missing, Err(Error::Request { action: "GetQueueAttributes", .. })));
}
