//! `Retry-After` and related headers.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderValue};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use retry_core::StopReason;
use retry_core::http::retry_after;
use retry_core::testing::Harness;

use crate::server::*;

const DATE: (&str, &str) = ("date", "Sun, 06 Nov 1994 08:49:07 GMT");
/// Half a minute after [`DATE`].
const DATE_FORMS: [&str; 3] =
    ["Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"];
const NAMES: [&str; 3] = ["retry-after", "retry-after-ms", "x-amz-retry-after"];

fn parse_hint(headers: &[(&str, &str)]) -> Option<Duration> {
    let parse = |&(name, value): &(&str, &str)| {
        (name.parse().unwrap(), HeaderValue::from_bytes(value.as_bytes()).unwrap())
    };
    retry_after(&headers.iter().map(parse).collect())
}

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

#[test]
fn a_number_is_seconds_or_milliseconds() {
    for (text, micros) in [("2", 2000), (" 2 ", 2000), ("\t002", 2000), ("1.5", 1500), ("0", 0)] {
        assert_eq!(parse_hint(&[("Retry-After", text)]), Some(ms(micros)));
        for name in ["retry-after-ms", "x-amz-retry-after"] {
            assert_eq!(parse_hint(&[(name, text)]), Some(Duration::from_micros(micros)));
        }
    }
}

#[test]
fn an_invalid_value_is_no_hint_and_a_huge_number_saturates() {
    for name in NAMES {
        for text in ["-1", "+1", "NaN", "inf", "1e3", "", ".", "1.2.3", "2 s", "２", "soon"] {
            assert_eq!(parse_hint(&[(name, text)]), None, "{name}: {text}");
        }
        assert_eq!(parse_hint(&[(name, &"9".repeat(400))]), Some(Duration::MAX));
    }
}

#[test]
fn a_date_counts_from_the_servers_clock() {
    for form in DATE_FORMS {
        assert_eq!(parse_hint(&[("retry-after", form), DATE]), Some(ms(30_000)));
    }
    let leap_second = "Sun, 06 Nov 1994 08:49:60 GMT";
    assert_eq!(parse_hint(&[("retry-after", leap_second), DATE]), Some(ms(53_000)));
}

#[test]
fn a_date_counts_from_now_if_the_server_gives_no_time() {
    for past in DATE_FORMS {
        assert_eq!(parse_hint(&[("retry-after", past), ("date", "today")]), Some(Duration::ZERO));
    }
    let text = "Fri, 31 Dec 9999 23:59:59 GMT";
    let get_time_left =
        || httpdate::parse_http_date(text).unwrap().duration_since(SystemTime::now());
    let (before, hint, after) =
        (get_time_left(), parse_hint(&[("retry-after", text)]), get_time_left());
    assert!((after.unwrap()..=before.unwrap()).contains(&hint.unwrap()));
}

#[test]
fn the_most_precise_readable_header_decides_and_the_longest_of_its_values() {
    let seconds = ("retry-after", "2");
    assert_eq!(
        parse_hint(&[seconds, ("x-amz-retry-after", "9"), ("retry-after-ms", "7")]),
        Some(ms(7))
    );
    assert_eq!(
        parse_hint(&[seconds, ("x-amz-retry-after", "9"), ("retry-after-ms", "x")]),
        Some(ms(9))
    );
    assert_eq!(parse_hint(&[seconds, ("retry-after", "5"), ("retry-after", "x")]), Some(ms(5000)));
}

#[tokio::test]
async fn a_call_waits_for_the_hint() {
    let server =
        Server::start([create_reply(429, "Retry-After: 30\r\n", ""), create_ok_reply()]).await;
    let harness = Harness::new();
    fetch_with_retries(&harness, || create_client().get(&server.url)).await.unwrap();
    assert!((ms(30_000)..=ms(37_500)).contains(&harness.waits()[0]));
}

#[tokio::test]
async fn twenty_digits_are_too_long_to_wait_for() {
    let server =
        Server::start([create_reply(503, "retry-after: 99999999999999999999\r\n", "")]).await;
    let harness = Harness::new();
    fetch_with_retries(&harness, || create_client().get(&server.url)).await.unwrap_err();
    assert_eq!((server.count_requests("GET"), harness.stops()), (1, vec![StopReason::HintTooLong]));
}

/// `FUZZ_ROUNDS` sets the length of the run.
#[test]
fn fuzzed_hints_never_panic_and_parse_only_numbers_and_dates() {
    let rounds = std::env::var("FUZZ_ROUNDS")
        .map_or(20_000_u64, |rounds| rounds.trim().parse().expect("FUZZ_ROUNDS: a number"));
    let mut rng = SmallRng::seed_from_u64(0);
    for _ in 0..rounds {
        let wait = ms(rng.random_range(0..1_000_000_000));
        let seconds = format!("{}.{:03}", wait.as_secs(), wait.subsec_millis());
        assert_eq!(parse_hint(&[("retry-after", &seconds)]), Some(wait));

        let valid = [&seconds, DATE_FORMS[0], DATE_FORMS[1], DATE_FORMS[2]][rng.random_range(0..4)];
        let Ok(value) = HeaderValue::from_bytes(&mutate_text(valid, &mut rng)) else { continue };
        let name = NAMES[rng.random_range(0..3)];
        let mut headers = HeaderMap::new();
        headers.insert(DATE.0, HeaderValue::from_static(DATE.1));
        headers.insert(name, value.clone());
        if retry_after(&headers).is_some() {
            let text = value.to_str().unwrap().trim();
            let is_number = text.replacen('.', "", 1).bytes().all(|byte| byte.is_ascii_digit());
            let is_date = name == "retry-after" && text.matches(':').count() == 2;
            assert!(!text.is_empty() && (is_number || is_date), "{name}: {text}");
        }
    }
}

fn mutate_text(text: &str, rng: &mut SmallRng) -> Vec<u8> {
    const LIKELY: &[u8] = b"0123456789069.:-+, eE\t";
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.random_range(1..4) {
        let start = rng.random_range(0..=bytes.len());
        let end = (start + rng.random_range(0..3)).min(bytes.len());
        let likely = LIKELY[rng.random_range(0..LIKELY.len())];
        let byte = if rng.random_ratio(1, 8) { rng.random() } else { likely };
        let copies = [0, 1, 1, 1, 2, 30][rng.random_range(0..6)];
        bytes.splice(start..end, vec![byte; copies]);
    }
    bytes
}
