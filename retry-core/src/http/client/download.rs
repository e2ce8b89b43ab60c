//! A response body that resumes after a failure.

use std::future::ready;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::stream::{self, Stream, StreamExt, TryStreamExt};
use http::header::{ACCEPT_ENCODING, RANGE};
use http::{HeaderValue, Method};
use reqwest::{Request, RequestBuilder, Url};

use super::error::Error;
use super::response::Response;
use super::send::send;
use crate::http::range::{BodyRange, DownloadError, FileVersion};
use crate::model::intern::Interner;
use crate::model::policy::Policy;
use crate::model::site::Site;
use crate::model::transient::Transient;
use crate::stream::resume_with_site;

/// The body of a `GET`, as a stream that resumes with `Range` and `If-Range` after a failure.
///
/// Each byte is delivered once, and all are from one version of the file. New bytes restart the
/// attempt limit and the backoff of `policy`. The call appears as `download` in logs and metrics.
///
/// ```
/// use futures_util::TryStreamExt;
/// use retry_core::{http, policy};
///
/// async fn count_bytes(client: &reqwest::Client, url: &str) -> Result<usize, http::Error> {
///     let mut chunks = http::download(client.get(url), policy!(max = 5));
///     let mut byte_count = 0;
///     while let Some(chunk) = chunks.try_next().await? {
///         byte_count += chunk.len();
///     }
///     Ok(byte_count)
/// }
/// ```
///
/// # Errors
///
/// The stream ends with an error if the policy gives up, if the file changes, or if an interrupted
/// response has no strong validator. So does a request that is not a `GET`, or has its own `Range`.
#[expect(clippy::missing_panics_doc, reason = "`prepare_request` has cloned the request once")]
pub fn download(
    request: RequestBuilder,
    policy: Policy,
) -> impl Stream<Item = Result<Bytes, Error>> + Unpin {
    let (client, request) = request.build_split();
    let request = match request.map_err(Error::from).and_then(prepare_request) {
        Ok(request) => request,
        Err(error) => return stream::once(ready(Err(error))).left_stream(),
    };
    let site = intern_site(request.url());
    let open = move |cursor: &Cursor| {
        let mut request = request.try_clone().expect("the body is not a stream");
        if let Some(version) = &cursor.version {
            version.set_range_headers(cursor.offset, request.headers_mut());
        }
        open_body(RequestBuilder::from_parts(client.clone(), request), cursor.clone())
    };
    let advance = |cursor: &mut Cursor, (_, next): &(Bytes, Cursor)| cursor.clone_from(next);
    let chunks = resume_with_site(site, policy, Cursor::default(), open, advance);
    Box::pin(chunks.map_ok(|(bytes, _)| bytes)).right_stream()
}

/// The site of `url`'s origin, so that one host's failures do not limit another's retries.
fn intern_site(url: &Url) -> &'static Site {
    const NAME: &str = "download";
    static SITES: Interner<Site> = Interner::new();
    let origin = url.origin().ascii_serialization();
    SITES.get_or_insert_bounded(&origin, NAME, |_| Site::for_adapter(NAME))
}

fn prepare_request(mut request: Request) -> Result<Request, Error> {
    let is_valid = request.method() == Method::GET && !request.headers().contains_key(RANGE);
    if !is_valid || request.try_clone().is_none() {
        return Err(Error::from_download(DownloadError::InvalidRequest, None));
    }
    // A response that the client decompresses cannot be resumed by `Range`.
    request.headers_mut().entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
    Ok(request)
}

/// What has been delivered. `version` is set with the first byte.
#[derive(Clone, Default)]
struct Cursor {
    offset: u64,
    version: Option<Arc<FileVersion>>,
}

/// Sends `request`, and returns the chunks after `cursor`, each with the cursor that follows it.
async fn open_body(
    request: RequestBuilder,
    Cursor { offset, version }: Cursor,
) -> Result<impl Stream<Item = Result<(Bytes, Cursor), Error>>, Error> {
    let response = send(request).await?;
    let (url_path, headers) = (response.url().path(), response.headers());
    let version = version.unwrap_or_else(|| Arc::new(FileVersion::new(url_path, headers)));
    let range = version.locate_body(offset, response.status(), url_path, headers);
    let range = range.map_err(|error| Error::from_download(error, Some(&response)))?;
    let reader = Box::new(BodyReader { response, range, offset, version });
    Ok(stream::try_unfold(reader, |mut reader| async {
        Ok(reader.read_chunk().await?.map(|chunk| (chunk, reader)))
    }))
}

struct BodyReader {
    response: Response,
    /// The unread part of the body. It starts before `offset` if the server repeats bytes.
    range: BodyRange,
    offset: u64,
    version: Arc<FileVersion>,
}

impl BodyReader {
    async fn read_chunk(&mut self) -> Result<Option<(Bytes, Cursor)>, Error> {
        let offset = self.offset;
        let error = loop {
            let BodyRange { start, end, file_length } = self.range;
            let mut bytes = match self.response.chunk().await {
                Ok(Some(bytes)) => bytes,
                _ if file_length == Some(start) => return Ok(None),
                Ok(None) if file_length.is_none() && start == offset => return Ok(None),
                Err(error) if !error.is_transient() => return Err(error),
                _ if offset > 0 && !self.version.is_resumable() => {
                    break DownloadError::NoValidator { offset };
                }
                Ok(None) => break DownloadError::Incomplete { offset },
                Err(error) => return Err(error),
            };
            self.range.start += bytes.len() as u64;
            if end.is_some_and(|end| self.range.start > end) {
                break DownloadError::InvalidRange { offset };
            }
            if let Ok(repeated_count) = usize::try_from(offset - start)
                && repeated_count < bytes.len()
            {
                bytes.advance(repeated_count);
                self.offset = self.range.start;
                let version = Some(Arc::clone(&self.version));
                return Ok(Some((bytes, Cursor { offset: self.offset, version })));
            }
        };
        Err(Error::from_download(error, Some(&self.response)))
    }
}
