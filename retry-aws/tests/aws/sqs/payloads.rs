//! Which differences between two bodies make them different payloads.

#![expect(dead_code, reason = "the fields are only deserialized")]

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::*;

#[derive(Deserialize)]
struct Line {
    cents: u32,
}

#[derive(Deserialize)]
struct Wrapper(Line);

#[derive(Deserialize)]
enum Payment {
    Cash,
    Card { cents: u32 },
    Gift(Wrapper),
}

#[derive(Deserialize)]
struct Flattened {
    #[serde(flatten)]
    line: Line,
}

/// Whether `second` is acknowledged after `first`. The handler must run once either way.
async fn is_duplicate<T: DeserializeOwned>(first: &str, second: &str) -> bool {
    let make = |queue| Consumer::once(queue, build_idempotency());
    let fixture = ConsumerFixture::with(Fake::new(reply_normally), "q", make).await;
    let messages = [("first", first), ("second", second)]
        .map(|(id, body)| json!({ "messageId": id, "body": body }));
    let handler = |_: T| fixture.worker.run_command("ok".into());
    let response =
        fixture.consumer.handle_by_key(build_event(&messages), |_| "key".into(), handler).await;
    let failed_ids = list_failed_ids(response.unwrap());
    assert!(fixture.worker.list_started().len() == 1 && !failed_ids.contains(&"first".into()));
    failed_ids.is_empty()
}

#[tokio::test(start_paused = true)]
async fn an_ignored_field_at_any_depth_does_not_count_and_every_other_does() {
    async fn assert_tracks_fields<T: DeserializeOwned>(template: &str) {
        let build_body = |fields| template.replace("FIELDS", fields);
        let first = build_body(r#""cents":1,"Card":"a""#);
        for (fields, expected) in [
            (r#""cents":1,"Card":[2]"#, true),
            (r#""cents":1"#, true),
            (r#""cents":2,"Card":"a""#, false),
        ] {
            assert_eq!(
                is_duplicate::<T>(&first, &build_body(fields)).await,
                expected,
                "{template}"
            );
            assert_eq!(
                is_duplicate::<T>(&build_body(fields), &first).await,
                expected,
                "{template}"
            );
        }
    }
    assert_tracks_fields::<Line>("{FIELDS}").await;
    assert_tracks_fields::<Vec<Option<Line>>>("[null,{FIELDS}]").await;
    assert_tracks_fields::<HashMap<String, (f64, Line)>>(r#"{"a":[0.5,{FIELDS}]}"#).await;
    assert_tracks_fields::<Vec<Payment>>(r#"["Cash",{"Card":{FIELDS}}]"#).await;
    assert_tracks_fields::<Payment>(r#"{"Gift":{FIELDS}}"#).await;
}

#[tokio::test(start_paused = true)]
async fn a_type_that_cannot_be_tracked_compares_the_whole_body() {
    let (first, second) = (r#"{"cents":1,"trace":1}"#, r#"{"cents":1,"trace":2}"#);
    assert!(!is_duplicate::<Value>(first, second).await);
    assert!(!is_duplicate::<Flattened>(first, second).await);
    assert!(is_duplicate::<Flattened>(first, first).await);
    let [first, second] = [first, second].map(|line| format!(r#"{{"1":{line}}}"#));
    assert!(!is_duplicate::<HashMap<u8, Line>>(&first, &second).await);
    assert!(is_duplicate::<HashMap<u8, Line>>(&first, &first).await);
}
