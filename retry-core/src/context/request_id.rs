//! Recognises a request when a later attempt sends it again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

/// Hashes of where a request goes and of what it carries. It holds none of the request's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId {
    /// The service and the path.
    pub(super) endpoint: u64,
    /// The path alone, which a failover to another host keeps.
    pub(super) path: u64,
    /// The endpoint and the payload.
    pub(super) content: u64,
    /// The payload without its timestamps and random tokens, or `None` if it is empty.
    pub(super) masked_payload: Option<u64>,
}

impl RequestId {
    /// Identifies a request to `path` at `service`. `payload` is its parts, such as the query and
    /// the body, which must be serialized in the same order on every attempt.
    #[must_use]
    pub fn new(service: &str, path: &str, payload: &[&[u8]]) -> Self {
        let endpoint = compute_hash((service, path));
        let mut masked_hasher = DefaultHasher::new();
        let runs = payload.iter().flat_map(|part| split_runs(part));
        runs.filter(|run| !is_volatile(run)).for_each(|run| masked_hasher.write(run));
        Self {
            endpoint,
            path: compute_hash(path),
            content: compute_hash((endpoint, payload)),
            masked_payload: (payload.iter().any(|part| !part.is_empty()))
                .then(|| masked_hasher.finish()),
        }
    }
}

/// The hash of an idempotency key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyId {
    hash: u64,
    /// The key contains a timestamp or a random token.
    pub(super) is_volatile: bool,
}

impl KeyId {
    /// A key is the same with and without the quotes of a structured header field.
    pub(crate) fn new(key: &[u8]) -> Self {
        let key = key.strip_prefix(b"\"").and_then(|key| key.strip_suffix(b"\"")).unwrap_or(key);
        Self { hash: compute_hash(key), is_volatile: split_runs(key).any(is_volatile) }
    }
}

fn compute_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Splits `bytes` into runs of the characters of timestamps and tokens, and runs of all others.
fn split_runs(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_token_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"-:._".contains(byte);
    bytes.chunk_by(move |left, right| is_token_byte(left) == is_token_byte(right))
}

/// Whether `run` could hold a timestamp or a random token.
fn is_volatile(run: &[u8]) -> bool {
    has_long_number(run) || has_random_characters(run)
}

/// Detects a timestamp or a UUID. The shortest is a Unix time in seconds.
fn has_long_number(run: &[u8]) -> bool {
    run.split(|byte| !byte.is_ascii_hexdigit() && !b"-:.T".contains(byte))
        .any(|number| number.iter().filter(|byte| byte.is_ascii_hexdigit()).count() >= 10)
}

/// Detects a ULID, a Nano ID or a similar token, which unlike a name often alternates between
/// digits, lower case and upper case.
fn has_random_characters(run: &[u8]) -> bool {
    let get_class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_alternation = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric) && get_class(pair[0]) != get_class(pair[1])
    };
    run.len() >= 16 && run.windows(2).filter(is_alternation).count() >= 4
}
