//! A layer whose type does not depend on its settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::rules::Rules;
use crate::call::config::CallConfig;
use crate::call::handle::Call;
use crate::model::verdict::Verdict;

/// A [`RetryLayer`](super::RetryLayer) with any settings, as a type that a field can have.
///
/// ```
/// use std::io::Error;
/// use retry_core::Policy;
/// use retry_core::tower::{BoxRetryLayer, Retry, RetryLayer};
///
/// type SearchLayer = BoxRetryLayer<String, u16, Error>;
///
/// struct SearchClient<S> {
///     service: Retry<S, SearchLayer>,
/// }
///
/// let layer: SearchLayer = RetryLayer::new("search", Policy::DEFAULT)
///     .idempotent_if(|request: &String| request.starts_with("GET "))
///     .boxed();
/// ```
#[must_use]
pub struct BoxRetryLayer<Request, Response, E>(
    pub(super) Arc<dyn Rules<Request, Response, E> + Send + Sync>,
);

impl<Request, Response, E> Rules<Request, Response, E> for BoxRetryLayer<Request, Response, E> {
    fn get_config(&self) -> CallConfig<'_> {
        self.0.get_config()
    }

    fn copy_request(&self, request: &Request) -> Option<Request> {
        self.0.copy_request(request)
    }

    fn is_idempotent(&self, request: &Request) -> bool {
        self.0.is_idempotent(request)
    }

    fn get_hedge_delay(&self) -> Option<Duration> {
        self.0.get_hedge_delay()
    }

    fn admit(&self, call: &mut Call) -> Result<(), E> {
        self.0.admit(call)
    }

    fn classify(&self, result: &Result<Response, E>) -> Option<Verdict> {
        self.0.classify(result)
    }
}

impl<Request, Response, E> Clone for BoxRetryLayer<Request, Response, E> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<Request, Response, E> fmt::Debug for BoxRetryLayer<Request, Response, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BoxRetryLayer").field(&self.0.get_config()).finish()
    }
}
