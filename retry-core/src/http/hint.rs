//! How long a response asks its client to wait.

use std::time::{Duration, UNIX_EPOCH};

use http::HeaderMap;

use crate::runtime::clock::get_unix_time;

/// A reset value of at least this many seconds, about 32 years, is a Unix time.
const MIN_UNIX_TIME: Duration = Duration::from_secs(1_000_000_000);

/// How long `headers` ask the client to wait, if they do.
///
/// The first of these that can be read decides, and of a repeated header, the longest:
///
/// 1. `retry-after-ms`, in milliseconds.
/// 2. `x-amz-retry-after`, in milliseconds.
/// 3. `Retry-After`, in seconds or as an HTTP date. A date counts from the response's `Date`, so
///    that a wrong local clock does no harm, or else from now.
///
/// A number may have a fraction. One that is too large to hold is [`Duration::MAX`].
///
/// ```
/// use std::time::Duration;
///
/// let mut headers = http::HeaderMap::new();
/// headers.insert("retry-after", "1.5".parse().unwrap());
/// assert_eq!(retry_core::http::retry_after(&headers), Some(Duration::from_millis(1500)));
/// ```
#[must_use]
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let parse_milliseconds =
        |name| get_values(headers, name).filter_map(|text| parse_number(text, 1000.0)).max();
    parse_milliseconds("retry-after-ms")
        .or_else(|| parse_milliseconds("x-amz-retry-after"))
        .or_else(|| parse_retry_after(headers))
}

/// The standard `Retry-After` header alone.
pub(super) fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let parse =
        |text| parse_number(text, 1.0).or_else(|| Some(get_time_until(parse_date(text)?, headers)));
    get_values(headers, "retry-after").filter_map(parse).max()
}

pub(super) fn is_rate_limit_exhausted(headers: &HeaderMap) -> bool {
    parse_rate_limits(headers).any(|limit| limit.remaining_count == Some(0))
}

/// The time until the last reset of the limits that are not known to have requests remaining.
pub(super) fn parse_rate_limit_reset(headers: &HeaderMap) -> Option<Duration> {
    parse_rate_limits(headers)
        .filter(|limit| matches!(limit.remaining_count, None | Some(0)))
        .filter_map(|limit| parse_number(limit.reset?, 1.0))
        .map(|reset| if reset < MIN_UNIX_TIME { reset } else { get_time_until(reset, headers) })
        .max()
}

struct RateLimit<'a> {
    remaining_count: Option<u64>,
    reset: Option<&'a str>,
}

impl<'a> RateLimit<'a> {
    fn new(remaining: Option<&str>, reset: Option<&'a str>) -> Self {
        Self { remaining_count: remaining.and_then(|text| text.parse().ok()), reset }
    }
}

fn parse_rate_limits(headers: &HeaderMap) -> impl Iterator<Item = RateLimit<'_>> {
    let get_first = |name| get_values(headers, name).next();
    let header_pairs = [
        RateLimit::new(get_first("ratelimit-remaining"), get_first("ratelimit-reset")),
        RateLimit::new(get_first("x-ratelimit-remaining"), get_first("x-ratelimit-reset")),
    ];
    // The IETF draft has `"name";r=0;t=30, ..`, and earlier had `limit=9, remaining=0, reset=30`.
    let fields = get_values(headers, "ratelimit").flat_map(|value| {
        let items = value.split(',').map(|item| parse_parameters(item, ';', "r", "t"));
        items.chain([parse_parameters(value, ',', "remaining", "reset")])
    });
    fields.chain(header_pairs)
}

fn parse_parameters<'a>(
    text: &'a str,
    separator: char,
    remaining_key: &str,
    reset_key: &str,
) -> RateLimit<'a> {
    let find_value = |key| {
        text.split(separator).find_map(|part| part.trim().strip_prefix(key)?.strip_prefix('='))
    };
    RateLimit::new(find_value(remaining_key), find_value(reset_key))
}

fn get_values<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    headers.get_all(name).into_iter().filter_map(|value| Some(value.to_str().ok()?.trim()))
}

fn parse_number(text: &str, units_per_second: f64) -> Option<Duration> {
    // `f64` would also take a sign, an exponent, `inf` and `NaN`.
    if !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return None;
    }
    let seconds = text.parse::<f64>().ok()? / units_per_second;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Counts from the response's `Date`, or else from the local clock.
fn get_time_until(unix_time: Duration, headers: &HeaderMap) -> Duration {
    let now = get_values(headers, "date").find_map(parse_date).unwrap_or_else(get_unix_time);
    unix_time.saturating_sub(now)
}

/// An HTTP date as a Unix time.
fn parse_date(text: &str) -> Option<Duration> {
    // HTTP allows a leap second, and httpdate does not.
    let leap_second = Duration::from_secs(text.contains(":60 ").into());
    let date = httpdate::parse_http_date(&text.replace(":60 ", ":59 ")).ok()?;
    Some(date.duration_since(UNIX_EPOCH).ok()? + leap_second)
}
