//! Selects the throttle that a call uses.

use std::any::TypeId;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::registry;
use super::shared::{Registration, SharedController};
use crate::limits::hedge_budget::HedgeBudget;
use crate::model::site::Site;
use crate::model::time::Instant;
use crate::runtime::clock;
use crate::runtime::overrides::with_override;

/// A throttle to share between functions and runtimes, such as one for each host.
///
/// Without one, each function has its own in each runtime. Once about 20 more calls have retried
/// and failed than successes have offset, most calls return their first error. A first attempt is
/// never refused, and a caller that makes one call at a time keeps all of its attempts.
///
/// ```
/// use retry_core::{Throttle, retry};
///
/// static PAYMENTS: Throttle = Throttle::new();
///
/// #[retry(throttle = PAYMENTS)]
/// fn get_balance() -> std::io::Result<u64> {
///     Ok(0)
/// }
/// ```
#[derive(Debug, Default)]
pub struct Throttle(OnceLock<Arc<SharedController>>);

impl Throttle {
    /// A throttle that has seen no failure.
    #[must_use]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }
}

/// Which throttle a call uses.
#[derive(Clone, Copy, Debug)]
pub enum Throttling<'a> {
    /// The function's own. The `TypeId` distinguishes the instances of a generic function.
    PerFunction(fn() -> TypeId),
    /// None.
    Off,
    /// One that the user shares.
    Shared(&'a Throttle),
}

impl Throttling<'_> {
    /// The throttle of a site that has one instance.
    pub(crate) const DEFAULT: Self = Self::PerFunction(TypeId::of::<()>);

    /// The throttle of the function that defines the closure `_marker`, whose type differs for
    /// each instance.
    #[inline]
    pub fn for_instance<Marker>(_marker: Marker) -> Self {
        Self::PerFunction(typeid::of::<Marker>)
    }

    /// False if a first-attempt success need not be recorded.
    #[inline]
    pub(crate) fn may_be_active(self, site: &Site) -> bool {
        match self {
            Self::PerFunction(_) => site.active_throttle_count.load(Relaxed) != 0,
            Self::Off => false,
            Self::Shared(throttle) => throttle.0.get().is_some_and(|shared| shared.is_active()),
        }
    }

    /// Whether retries are being refused. It takes no lock.
    pub(crate) fn is_engaged(self, site: &'static Site) -> bool {
        self.may_be_active(site)
            && self.with_controller(site, |shared| shared.is_engaged()) == Some(true)
    }

    /// Records an attempt that the dependency answered, and ends `registration`.
    pub(crate) fn record_success(self, site: &'static Site, registration: &mut Registration) {
        if registration.is_registered() {
            registration.end_with_success();
        } else if self.may_be_active(site) {
            self.with_controller(site, |shared| shared.record_first_attempt_success());
        }
    }

    /// Records a call's first failure, and returns whether it may retry after `wait`.
    pub(crate) fn admit_first_retry(
        self,
        site: &'static Site,
        registration: &mut Registration,
        now: Instant,
        wait: Duration,
    ) -> bool {
        self.with_controller(site, Arc::clone)
            .is_none_or(|shared| registration.register(shared, now, wait))
    }

    /// Passes the function's hedge budget to `visit`, whichever throttle it uses.
    pub(crate) fn with_hedge_budget<T>(
        self,
        site: &'static Site,
        visit: impl FnOnce(&HedgeBudget) -> T,
    ) -> Option<T> {
        let instance = if let Self::PerFunction(get_instance) = self {
            get_instance()
        } else {
            TypeId::of::<()>()
        };
        registry::with_controller(site, instance, |shared| visit(&shared.hedge_budget))
    }

    fn with_controller<T>(
        self,
        site: &'static Site,
        visit: impl FnOnce(&Arc<SharedController>) -> T,
    ) -> Option<T> {
        match self {
            Self::Off => None,
            Self::PerFunction(_)
                if with_override(|runtime| runtime.skips_waits()) == Some(true) =>
            {
                None
            }
            Self::PerFunction(get_instance) => {
                registry::with_controller(site, get_instance(), visit)
            }
            Self::Shared(throttle) => {
                Some(visit(throttle.0.get_or_init(|| SharedController::new(clock::now(), None))))
            }
        }
    }
}
