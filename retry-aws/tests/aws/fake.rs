//! A scripted AWS service that speaks the JSON protocol, on loopback or in memory.

use std::fmt;
use std::sync::{Arc, Mutex};

use aws_config::SdkConfig;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use axum::Router;
use http::{HeaderMap, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support;

/// `None` never answers.
pub type Reply = Option<Response<String>>;
type Script = dyn FnMut(&str, &Value) -> Reply + Send;

pub fn make_success(body: &Value) -> Reply {
    Response::builder().body(body.to_string()).ok()
}

pub fn make_error(status: u16, code: &str) -> Reply {
    Response::builder().status(status).body(json!({ "__type": code }).to_string()).ok()
}

/// Serves `router` until the test ends, and returns its host and port.
pub async fn start_server(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async { axum::serve(listener, router).await });
    address
}

#[derive(Clone)]
pub struct Fake {
    script: Arc<Mutex<Script>>,
    requests: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Fake {
    /// `script` gets each request's action and body.
    pub fn new(script: impl FnMut(&str, &Value) -> Reply + Send + 'static) -> Self {
        Self { script: Arc::new(Mutex::new(script)), requests: Arc::default() }
    }

    /// The endpoint of a server.
    pub async fn listen(&self) -> String {
        let fake = self.clone();
        let answer = |headers: HeaderMap, body: String| async move {
            fake.handle_request(headers["x-amz-target"].to_str().unwrap(), body.as_bytes()).await
        };
        format!("http://{}", start_server(Router::new().fallback(answer)).await)
    }

    /// For a paused clock, which would run ahead while a socket is busy.
    pub fn in_memory(&self) -> SdkConfig {
        let connector = SharedHttpConnector::new(self.clone());
        let client = http_client_fn(move |_, _| connector.clone());
        support::config("http://127.0.0.1:1").into_builder().http_client(client).build()
    }

    pub fn list_actions(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|(action, _)| action.clone()).collect()
    }

    pub fn list_bodies(&self, action: &str) -> Vec<Value> {
        let requests = self.requests.lock().unwrap();
        requests.iter().filter(|(name, _)| name == action).map(|(_, body)| body.clone()).collect()
    }

    async fn handle_request(&self, target: &str, body: &[u8]) -> Response<String> {
        let action = target.split_once('.').unwrap().1;
        let body = serde_json::from_slice(body).unwrap();
        let reply = self.script.lock().unwrap()(action, &body);
        self.requests.lock().unwrap().push((action.to_owned(), body));
        match reply {
            Some(reply) => reply,
            None => std::future::pending().await,
        }
    }
}

impl HttpConnector for Fake {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let fake = self.clone();
        HttpConnectorFuture::new(async move {
            let target = request.headers().get("x-amz-target").unwrap();
            let reply = fake.handle_request(target, request.body().bytes().unwrap()).await;
            Ok(reply.map(SdkBody::from).try_into().unwrap())
        })
    }
}

impl fmt::Debug for Fake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fake")
    }
}
