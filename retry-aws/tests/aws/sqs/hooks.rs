//! Classifiers, and the hook that sees each outcome.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use retry_aws::sqs::{MessageOutcome, MessageReport};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_classifier_decides_for_a_boxed_error_and_the_hook_sees_every_outcome() {
    let (fake, reports) = (Fake::new(reply_normally), Arc::new(Mutex::new(Vec::new())));
    let hook_reports = Arc::clone(&reports);
    let consumer = Consumer::once(connect(&fake, "q.fifo").await.unwrap(), build_idempotency())
        .when(|error: &lambda_runtime::Error| {
            error.downcast_ref::<io::Error>().map_or(Verdict::new(Class::Uncertain), Verdict::of)
        })
        .on_outcome(move |report| {
            let outcome = match report.outcome {
                MessageOutcome::Failed(verdict) => {
                    format!("{:?} {:?}", verdict.class, verdict.category)
                }
                other => format!("{other:?}"),
            };
            let (key, error) = (report.key, report.error.map(ToString::to_string));
            hook_reports.lock().unwrap().push(format!("{key:?} {outcome} {error:?}"));
        })
        .report_batch_item_failures();
    let handler = |command: String| async move {
        match command.as_str() {
            "refused" => Err(io::Error::new(ErrorKind::ConnectionRefused, "no route").into()),
            "unknown" => Err(lambda_runtime::Error::from("a secret")),
            _ => Ok(()),
        }
    };
    for commands in [&["ok", "ok", "refused", "next"][..], &["refused"], &["unknown"], &["unknown"]]
    {
        let messages: Vec<_> = commands.iter().map(|command| build_message("a", command)).collect();
        consumer.handle_by_key(build_event(&messages), String::clone, handler).await.unwrap();
    }
    let unparsable = build_event(&[json!({ "messageId": "a" })]);
    consumer.handle_by_key(unparsable, String::clone, handler).await.unwrap();
    assert_eq!(
        *reports.lock().unwrap(),
        [
            r#"Some("ok") Succeeded None"#,
            r#"Some("ok") Duplicate None"#,
            r#"Some("refused") Transient Some("ConnectionRefused") Some("no route")"#,
            r#"Some("next") NotStarted None"#,
            r#"Some("refused") Transient Some("ConnectionRefused") Some("no route")"#,
            r#"Some("unknown") Uncertain None Some("a secret")"#,
            r#"Some("unknown") Permanent Some("InDoubt") None"#,
            r#"None Permanent Some("Unparsable") None"#,
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn an_anyhow_error_is_classified_with_its_hint() {
    let mut fixture = ConsumerFixture::new("q").await;
    let queue = connect(&fixture.fake, "q").await.unwrap();
    let consumer = std::mem::replace(&mut fixture.consumer, Consumer::idempotent(queue)).when(
        |error: &anyhow::Error| {
            (Class::RateLimited, error.downcast_ref().copied().map(Duration::from_secs))
        },
    );
    let handler = |_: String| async { Err(anyhow::Error::msg(77_u64)) };
    consumer.handle(build_event(&[build_message("a", "")]), handler).await.unwrap();
    assert_eq!(fixture.get_visibility_timeouts(), json!({ "a": 77 }));
}

#[tokio::test(start_paused = true)]
async fn the_hook_sees_a_store_error_and_its_panic_fails_no_message() {
    let (fake, codes) = (Fake::new(reply_normally), Arc::new(Mutex::new(Vec::new())));
    let hook_codes = Arc::clone(&codes);
    let idempotency = Idempotency::new(MemoryStore::new(1), "test");
    let consumer = Consumer::once(connect(&fake, "q").await.unwrap(), idempotency)
        .report_batch_item_failures()
        .on_outcome(move |report: &MessageReport<'_, Class>| {
            let code = report.store_error.expect("as intended").get_code();
            hook_codes.lock().unwrap().push(code.to_owned());
        });
    let event = build_event(&[build_message("a", "a"), build_message("b", "b")]);
    let response = consumer.handle_by_key(event, String::clone, |_| async { Ok(()) }).await;
    assert_eq!(list_failed_ids(response.unwrap()), ["b"]);
    assert_eq!(*codes.lock().unwrap(), ["StoreFull"]);
}
