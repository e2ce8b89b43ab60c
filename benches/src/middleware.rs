//! Our reqwest middleware beside reqwest-retry's.

use anyhow::Result;
use http::Extensions;
use reqwest::{Client, Request, Response};
use reqwest_middleware::{ClientBuilder, Next};
use reqwest_retry::RetryTransientMiddleware;
use reqwest_retry::policies::ExponentialBackoff;
use retry_core::Policy;
use retry_core::http::RetryMiddleware;

use crate::overhead::print_table;
use crate::timing::{Contender, poll_to_end};

type ResponseFuture<'a> = futures_util::future::BoxFuture<'a, reqwest_middleware::Result<Response>>;

pub fn run() -> Result<()> {
    let client = Client::new();
    // `respond_ok` ends every chain, so no request is sent.
    let url = "http://127.0.0.1/orders/42";
    let add_headers = |request: reqwest::RequestBuilder| {
        let request = request.bearer_auth("token").header("accept", "application/json");
        request.header("user-agent", "bench").header("x-request-id", "1")
    };
    for (title, request) in [
        ("GET", client.get(url)),
        ("GET, 4 headers", add_headers(client.get(url))),
        ("POST, 4 headers, 100 B", add_headers(client.post(url)).body(vec![0; 100])),
        ("POST, 4 headers, 1 MiB", add_headers(client.post(url)).body(vec![0; 1 << 20])),
    ] {
        let request = request.build()?;
        let new_builder = || ClientBuilder::new(client.clone());
        let backoff = ExponentialBackoff::builder().build_with_max_retries(2);
        let make_contender = |name, builder: ClientBuilder| {
            let (client, request) = (builder.with(respond_ok).build(), &request);
            Contender::blocking(name, move |input| {
                let request = request.try_clone().expect("the body is buffered");
                assert!(poll_to_end(|| client.execute(request)).is_ok());
                Ok(input)
            })
        };
        print_table(
            &format!("reqwest middleware, {title}"),
            vec![
                make_contender("no retry middleware", new_builder()),
                make_contender("a middleware that only clones", new_builder().with(clone_request)),
            ],
            vec![make_contender(
                "RetryMiddleware",
                new_builder().with(RetryMiddleware::new("bench", Policy::DEFAULT)),
            )],
            vec![make_contender(
                "reqwest-retry",
                new_builder().with(RetryTransientMiddleware::new_with_policy(backoff)),
            )],
        );
    }
    Ok(())
}

/// Replaces the network, whose cost would hide the differences.
fn respond_ok<'a>(_: Request, _: &'a mut Extensions, _: Next<'a>) -> ResponseFuture<'a> {
    Box::pin(async { Ok(http::Response::new("").into()) })
}

/// The minimum for any middleware that can retry.
fn clone_request<'a>(
    request: Request,
    extensions: &'a mut Extensions,
    next: Next<'a>,
) -> ResponseFuture<'a> {
    Box::pin(async move {
        next.run(request.try_clone().expect("the body is buffered"), extensions).await
    })
}
