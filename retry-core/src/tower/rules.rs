//! What a service needs from its layer.

use std::time::Duration;

use crate::call::config::CallConfig;
use crate::call::handle::Call;
use crate::model::verdict::Verdict;

/// The settings of a layer, applied to one service's types. Users cannot name it.
pub trait Rules<Request, Response, E> {
    /// What every call has in common.
    fn get_config(&self) -> CallConfig<'_>;

    /// A copy for the next attempt, if there can be one.
    fn copy_request(&self, request: &Request) -> Option<Request>;

    /// Whether `request` may be repeated after an uncertain failure.
    fn is_idempotent(&self, request: &Request) -> bool;

    /// How long an attempt runs before it is hedged.
    fn get_hedge_delay(&self) -> Option<Duration>;

    /// Asks the breaker.
    fn admit(&self, call: &mut Call) -> Result<(), E>;

    /// The failure in `result`, or `None` for a success.
    fn classify(&self, result: &Result<Response, E>) -> Option<Verdict>;
}
