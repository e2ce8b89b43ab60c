//! Headers that change the class of a status, and the reset times of rate limits.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderMap, HeaderValue, StatusCode};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use retry_core::Class::{Permanent, RateLimited, Transient, Uncertain};
use retry_core::testing::Harness;
use retry_core::{StopReason, Transient as _, Verdict};

use crate::server::*;

/// Unix time 1,700,000,000.
const DATE: &str = "date: Tue, 14 Nov 2023 22:13:20 GMT";

fn classify_response(status: u16, header_lines: &[&str]) -> Verdict {
    let parse_line = |line: &&str| {
        let (name, value) = line.split_once(": ").unwrap();
        (name.parse().unwrap(), value.parse().unwrap())
    };
    retry_core::http::verdict(
        status.try_into().unwrap(),
        &header_lines.iter().map(parse_line).collect(),
    )
}

fn get_hint_seconds(status: u16, header_lines: &[&str]) -> Option<u64> {
    classify_response(status, header_lines).retry_after.map(|hint| hint.as_secs())
}

#[test]
fn headers_decide_the_class_of_403_and_503() {
    for (status, header, class) in [
        (503, "retry-after: 0", Transient),
        (503, "retry-after: Sun, 06 Nov 1994 08:49:37 GMT", Transient),
        (503, "retry-after: soon", Uncertain),
        (503, "x-amz-retry-after: 5", Uncertain),
        (503, "x-ratelimit-remaining: 0", Uncertain),
        (502, "retry-after: 1", Uncertain),
        (403, "retry-after: 1", RateLimited),
        (403, "x-ratelimit-remaining: 0", RateLimited),
        (403, "ratelimit-remaining: 0", RateLimited),
        (403, r#"ratelimit: "day";r=9;t=500, "minute";r=0;t=5"#, RateLimited),
        (403, "ratelimit: limit=9, remaining=0, reset=5", RateLimited),
        (403, "x-ratelimit-remaining: 10", Permanent),
        (403, "x-ratelimit-remaining: none", Permanent),
        (403, "x-ratelimit-reset: 5", Permanent),
        (401, "x-ratelimit-remaining: 0", Permanent),
        (200, "x-ratelimit-remaining: 0", Permanent),
    ] {
        let verdict = classify_response(status, &[header]);
        let expected = (class, class == Uncertain);
        assert_eq!((verdict.class, verdict.may_have_applied()), expected, "{status} {header}");
    }
}

#[test]
fn a_reset_is_seconds_or_a_unix_time() {
    for status in [429, 529] {
        for (header, seconds) in [
            ("x-ratelimit-reset: 30", 30),
            ("x-ratelimit-reset: 1700000030.5", 30),
            ("x-ratelimit-reset: 1699999999", 0),
            ("ratelimit-reset: 30", 30),
            ("ratelimit-reset: 1700000030", 30),
            (r#"ratelimit: "default";r=0;t=30"#, 30),
            (r#"ratelimit: "default"; t=30; r=0; pk=:cHJvag==:"#, 30),
            (r#"ratelimit: "a";r=0;t=5, "b";r=0;t=30, "c";r=7;t=900"#, 30),
            ("ratelimit: limit=100, remaining=0, reset=30", 30),
        ] {
            assert_eq!(get_hint_seconds(status, &[header, DATE]), Some(seconds), "{header}");
        }
    }
}

#[test]
fn a_unix_time_counts_from_the_local_clock_if_there_is_no_date() {
    let get_seconds_left =
        || 9_000_000_000 - SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let upper_bound = get_seconds_left();
    let hint = get_hint_seconds(429, &["x-ratelimit-reset: 9000000000"]).unwrap();
    assert!((get_seconds_left() - 1..=upper_bound).contains(&hint));
}

#[test]
fn a_reset_counts_only_if_its_limit_rejected_the_request() {
    let reset = "x-ratelimit-reset: 30";
    for status in [200, 403, 425, 500, 503] {
        assert_eq!(get_hint_seconds(status, &[reset]), None, "{status}");
    }
    assert_eq!(get_hint_seconds(403, &[reset, "x-ratelimit-remaining: 0"]), Some(30));
    assert_eq!(get_hint_seconds(429, &[reset, "x-ratelimit-remaining: 4999"]), None);
    assert_eq!(get_hint_seconds(429, &[reset, "retry-after: 2"]), Some(2));
}

#[test]
fn an_unreadable_reset_is_no_hint() {
    for value in ["", "-1", "1e9", "NaN", "inf", "6m0s", "1.2.3", "2023-11-14T22:13:50Z"] {
        for prefix in ["x-ratelimit-reset: ", "ratelimit-reset: ", "ratelimit: a;r=0;t="] {
            assert_eq!(get_hint_seconds(429, &[&format!("{prefix}{value}")]), None, "{value}");
        }
    }
}

#[test]
fn random_rate_limit_headers_give_a_hint_only_if_they_hold_a_number() {
    const TOKENS: [&str; 14] =
        ["r", "t", "reset", "remaining", "=", "t=", ";", ",", " ", "\"", "0", ".", "é", "99999999"];
    let mut rng = SmallRng::seed_from_u64(0);
    let mut hint_count = 0;
    for _ in 0..20_000 {
        let token_count = rng.random_range(0..8);
        let text: String = (0..token_count).map(|_| TOKENS[rng.random_range(0..14)]).collect();
        let name = ["ratelimit", "ratelimit-reset", "x-ratelimit-reset"][rng.random_range(0..3)];
        let mut headers = HeaderMap::new();
        headers.insert(name, HeaderValue::from_bytes(text.as_bytes()).unwrap());
        let verdict = retry_core::http::verdict(StatusCode::TOO_MANY_REQUESTS, &headers);
        if verdict.retry_after.is_some() {
            assert!(text.contains(['0', '9']), "{name}: {text}");
            hint_count += 1;
        }
    }
    assert!(hint_count > 100, "hint_count = {hint_count}");
}

#[tokio::test]
async fn a_rate_limited_post_is_resent_after_the_reset() {
    let headers =
        format!("{DATE}\r\nx-ratelimit-remaining: 0\r\nx-ratelimit-reset: 1700000030\r\n");
    for code in [403, 429, 529] {
        let server = Server::start([create_reply(code, &headers, ""), create_ok_reply()]).await;
        let harness = Harness::new();
        fetch_with_retries(&harness, || create_client().post(&server.url).body("pay"))
            .await
            .unwrap();
        assert!(harness.waits()[0] >= Duration::from_secs(30), "{code}");
    }
}

#[tokio::test]
async fn an_absurd_reset_ends_the_call() {
    for digit_count in [9, 13, 20, 400] {
        let headers = format!("x-ratelimit-reset: {}\r\n", "9".repeat(digit_count));
        let server = Server::start([create_reply(429, &headers, "")]).await;
        let harness = Harness::new();
        fetch_with_retries(&harness, || create_client().get(&server.url)).await.unwrap_err();
        assert_eq!(harness.stops(), [StopReason::HintTooLong], "{digit_count}");
    }
}
