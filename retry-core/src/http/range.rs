//! Decides whether a response continues a download, by the rules of RFC 9110 for `Range`.

use std::fmt;
use std::time::Duration;

use http::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, DATE, ETAG, IF_RANGE, LAST_MODIFIED, RANGE,
    TRANSFER_ENCODING,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use crate::model::class::Class;
use crate::model::verdict::Verdict;

/// A file can change twice in one second, and `Date` may come from another clock. So
/// `Last-Modified` is a strong validator only if it precedes `Date` by this much.
const MIN_MODIFICATION_AGE: Duration = Duration::from_secs(60);

/// One version of a file, as its first response describes it.
pub(super) struct FileVersion {
    /// After redirects. A validator identifies a version only within one resource.
    url_path: String,
    validator: Option<(HeaderName, HeaderValue)>,
    encoding: Option<HeaderValue>,
    length: Option<u64>,
}

/// The position of a response's body in the file.
#[derive(Clone, Copy)]
pub(super) struct BodyRange {
    pub(super) start: u64,
    /// Exclusive.
    pub(super) end: Option<u64>,
    pub(super) file_length: Option<u64>,
}

impl FileVersion {
    pub(super) fn new(url_path: &str, headers: &HeaderMap) -> Self {
        Self {
            url_path: url_path.to_owned(),
            validator: find_strong_validator(headers),
            encoding: headers.get(CONTENT_ENCODING).cloned(),
            length: get_content_length(headers),
        }
    }

    pub(super) fn is_resumable(&self) -> bool {
        self.validator.is_some()
    }

    /// Requests the bytes from `offset`. A body of unknown length is requested whole: the client
    /// may have decompressed it, and `Range` counts compressed bytes.
    pub(super) fn set_range_headers(&self, offset: u64, headers: &mut HeaderMap) {
        if let (Some((_, validator)), Some(_)) = (&self.validator, self.length) {
            let range = HeaderValue::try_from(format!("bytes={offset}-"));
            headers.insert(RANGE, range.expect("the value is ASCII"));
            headers.insert(IF_RANGE, validator.clone());
        }
    }

    /// Locates the body of a response that must hold this version from `offset` or earlier.
    pub(super) fn locate_body(
        &self,
        offset: u64,
        status: StatusCode,
        url_path: &str,
        headers: &HeaderMap,
    ) -> Result<BodyRange, DownloadError> {
        let range = match status {
            StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION | StatusCode::NO_CONTENT => {
                let file_length = get_content_length(headers);
                BodyRange { start: 0, end: file_length.or(self.length), file_length }
            }
            StatusCode::PARTIAL_CONTENT if offset > 0 && self.length.is_some() => {
                let is_valid = |range: &BodyRange| {
                    range.start <= offset
                        && range.end > Some(offset)
                        && range.end <= range.file_length.or(self.length)
                };
                let range = parse_content_range(headers).filter(is_valid);
                range.ok_or(DownloadError::InvalidRange { offset })?
            }
            _ => return Err(DownloadError::UnexpectedStatus(status)),
        };
        // A 206 that honours `If-Range` may omit the file's headers, except for `ETag`.
        let can_omit_headers = status == StatusCode::PARTIAL_CONTENT && range.file_length.is_some();
        let is_unchanged = |name: &HeaderName, expected| match headers.get(name) {
            None if can_omit_headers && name != ETAG => true,
            actual => actual == expected,
        };
        // A server may ignore `If-Range`, so the validator of a 206 is compared too.
        let is_same_version = url_path == self.url_path
            && self.validator.iter().all(|(name, value)| is_unchanged(name, Some(value)))
            && is_unchanged(&CONTENT_ENCODING, self.encoding.as_ref())
            && range.file_length.is_none_or(|length| length >= offset)
            && range.file_length.zip(self.length).is_none_or(|(new, old)| new == old);
        if !is_same_version {
            return Err(DownloadError::FileChanged { offset });
        }
        Ok(BodyRange { file_length: self.length.or(range.file_length), ..range })
    }
}

/// `Last-Modified` may be used only if there is no `ETag`, not even a weak one.
fn find_strong_validator(headers: &HeaderMap) -> Option<(HeaderName, HeaderValue)> {
    if let Some(tag) = headers.get(ETAG) {
        let is_strong = !matches!(tag.as_bytes(), [] | b"\"\"" | [b'W' | b'w', b'/', ..]);
        return is_strong.then(|| (ETAG, tag.clone()));
    }
    let parse_date = |name| httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok();
    let age = parse_date(DATE)?.duration_since(parse_date(LAST_MODIFIED)?).ok()?;
    (age >= MIN_MODIFICATION_AGE).then(|| (LAST_MODIFIED, headers[LAST_MODIFIED].clone()))
}

fn get_content_length(headers: &HeaderMap) -> Option<u64> {
    let length =
        headers.get(CONTENT_LENGTH).filter(|_| !headers.contains_key(TRANSFER_ENCODING))?;
    length.to_str().ok()?.parse().ok()
}

/// Parses `bytes FIRST-LAST/LENGTH`, which must agree with `Content-Length`. `LENGTH` may be `*`.
fn parse_content_range(headers: &HeaderMap) -> Option<BodyRange> {
    let (unit, range) = headers.get(CONTENT_RANGE)?.to_str().ok()?.split_once(' ')?;
    let (range, file_length) = range.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let (start, end) = (first.parse().ok()?, last.parse::<u64>().ok()?.checked_add(1)?);
    let file_length = if file_length == "*" { None } else { Some(file_length.parse().ok()?) };
    let body_length = end.checked_sub(start)?;
    let is_valid = unit.eq_ignore_ascii_case("bytes")
        && get_content_length(headers).is_none_or(|length| length == body_length);
    is_valid.then_some(BodyRange { start, end: Some(end), file_length })
}

/// Why a download cannot continue. `offset` is the number of bytes delivered.
#[derive(Clone, Copy)]
pub(super) enum DownloadError {
    InvalidRequest,
    UnexpectedStatus(StatusCode),
    NoValidator { offset: u64 },
    FileChanged { offset: u64 },
    InvalidRange { offset: u64 },
    Incomplete { offset: u64 },
}

impl DownloadError {
    pub(super) fn get_verdict(self) -> Verdict {
        let make_permanent = |category| Verdict::new(Class::Permanent).with_category(category);
        match self {
            Self::InvalidRequest => make_permanent("InvalidRequest"),
            Self::UnexpectedStatus(status) => {
                make_permanent("Status").with_http_status(status.as_u16())
            }
            Self::NoValidator { .. } => make_permanent("NoValidator"),
            Self::FileChanged { .. } => make_permanent("FileChanged"),
            Self::InvalidRange { .. } => make_permanent("InvalidRange"),
            Self::Incomplete { .. } => Verdict::new(Class::Transient).with_category("Incomplete"),
        }
    }
}

impl fmt::Display for DownloadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (offset, reason) = match self {
            Self::InvalidRequest => {
                return f.write_str(
                    "`download` needs a GET with no `Range` header and no streamed body",
                );
            }
            Self::UnexpectedStatus(status) => {
                return write!(f, "unexpected status {status} for a download");
            }
            Self::NoValidator { offset } => (
                offset,
                "the body was interrupted, and resuming needs a strong `ETag` or `Last-Modified`",
            ),
            Self::FileChanged { offset } => {
                (offset, "the file's validator, length, encoding or redirect path has changed")
            }
            Self::InvalidRange { offset } => {
                (offset, "`Content-Range` does not match the requested range or the body")
            }
            Self::Incomplete { offset } => (offset, "the body ended before the end of the file"),
        };
        write!(f, "download stopped at byte {offset}: {reason}")
    }
}
