//! The trait that classifies an error.

use std::error::Error;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::class::Class;

/// Gives each value of an error type a [`Class`], which decides whether it is retried.
///
/// It is usually [derived](macro@crate::Transient). [Classifying errors](crate::guide::derive) lists
/// the built-in implementations.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `Transient`",
    label = "this error type has no classification",
    note = "for your own type, add `#[derive(Transient)]` and mark its `#[transient]` variants",
    note = "for anyhow, eyre or `Box<dyn Error>`, name the types to look for: `#[retry(on(std::io::Error))]`",
    note = "for a client's error, enable the feature of `retry-core` that matches its version: `reqwest` (0.13), `reqwest-012` (0.12), `http` (1), `ureq` (3), `tonic` (0.14), `sqlx` (0.9), `tokio-postgres` (0.7), `redis` (1) or `tokio` (1)",
    note = "for an AWS SDK error, pass `when = retry_aws::sdk::classify`",
    note = "for any type, pass a classifier: `#[retry(when = |error| ..)]`"
)]
pub trait Transient {
    /// The class of this failure.
    fn classify(&self) -> Class;

    /// True for every class but [`Class::Permanent`], so also for a failure that may have had an effect.
    fn is_transient(&self) -> bool {
        self.classify() != Class::Permanent
    }

    /// Whether the failed step may have taken effect. By default, whether it is
    /// [`Class::Uncertain`].
    ///
    /// It can be true for a permanent failure, such as an undecodable response. That is still not
    /// retried, and it counts as an [effect](crate::mark_applied) for the code around it.
    fn may_have_applied(&self) -> bool {
        self.classify() == Class::Uncertain
    }

    /// Whether repeating the failed step is harmless even if it
    /// [may have applied](Self::may_have_applied), as with a `PUT`. False by default.
    ///
    /// A failure that may have applied and is not safe to repeat is treated as
    /// [`Class::Uncertain`].
    fn is_safe_to_repeat(&self) -> bool {
        false
    }

    /// How long the server asked the caller to wait.
    fn retry_after(&self) -> Option<Duration> {
        None
    }

    /// A fixed name for this kind of failure, safe to log. The derive gives the variant's name.
    fn category(&self) -> Option<&'static str> {
        None
    }

    /// The HTTP status that caused the failure.
    fn http_status(&self) -> Option<u16> {
        None
    }

    /// `error`, if it has another type that `on(Self)` also matches.
    #[doc(hidden)]
    #[must_use]
    fn downcast_equivalent<'a>(_error: &'a (dyn Error + 'static)) -> Option<&'a dyn Transient>
    where
        Self: Sized,
    {
        None
    }
}

#[diagnostic::do_not_recommend]
impl Transient for Class {
    fn classify(&self) -> Class {
        *self
    }
}

macro_rules! impl_for_pointers {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Transient + ?Sized> Transient for $pointer {
            fn classify(&self) -> Class {
                T::classify(self)
            }

            fn may_have_applied(&self) -> bool {
                T::may_have_applied(self)
            }

            fn is_safe_to_repeat(&self) -> bool {
                T::is_safe_to_repeat(self)
            }

            fn retry_after(&self) -> Option<Duration> {
                T::retry_after(self)
            }

            fn category(&self) -> Option<&'static str> {
                T::category(self)
            }

            fn http_status(&self) -> Option<u16> {
                T::http_status(self)
            }
        }
    )*};
}

impl_for_pointers!(&T, Box<T>, Rc<T>, Arc<T>);

#[diagnostic::do_not_recommend]
impl Transient for std::convert::Infallible {
    fn classify(&self) -> Class {
        match *self {}
    }
}
