//! Reaches the error in an attempt's result, whatever its type.

use std::error::Error;

use crate::call::handle::Call;
use crate::model::aborted::{Aborted, FromAborted};
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;

/// `Result`, under any alias.
#[diagnostic::on_unimplemented(
    message = "only code that returns a `Result` can be retried, and this returns `{Self}`",
    label = "not a `Result`",
    note = "return `Result<T, E>`; to poll, return `Ok` of the value and add `when_ok = |value| ..`"
)]
pub trait Fallible {
    /// `T`.
    type Value;
    /// `E`.
    type Error;

    /// `Result::as_ref`.
    fn as_result(&self) -> Result<&Self::Value, &Self::Error>;

    /// `Err`.
    fn from_error(error: Self::Error) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn as_result(&self) -> Result<&T, &E> {
        self.as_ref()
    }

    #[inline]
    fn from_error(error: E) -> Self {
        Err(error)
    }
}

/// The error's own verdict, or `None` for a success.
#[inline]
pub fn classify_result<R: Fallible>(result: &R) -> Option<Verdict>
where
    R::Error: Transient,
{
    match result.as_result() {
        Ok(_) => None,
        Err(error) => Some(Verdict::of(error)),
    }
}

/// The attempt's result, or the reason that there is none as the user's own error.
#[inline]
pub fn flatten_aborted<R: Fallible>(call: &mut Call, result: Result<R, Aborted>) -> R
where
    R::Error: FromAborted,
{
    flatten_aborted_with(call, result, R::Error::from_aborted)
}

/// [`flatten_aborted`] with the `on_abort` option.
#[inline]
pub fn flatten_aborted_with<R: Fallible>(
    call: &mut Call,
    result: Result<R, Aborted>,
    convert: impl FnOnce(Aborted) -> R::Error,
) -> R {
    result.unwrap_or_else(|aborted| R::from_error(call.abort_with_error(aborted, convert)))
}

/// An error that may or may not be `Transient`: `(&TransientProbe(error)).get_own_verdict()` finds the method of
/// [`OwnVerdict`] first, and else that of [`NoVerdict`].
pub struct TransientProbe<'a, E>(pub &'a E);

/// See [`TransientProbe`].
pub trait OwnVerdict {
    /// What the error says of itself.
    fn get_own_verdict(&self) -> Option<Verdict>;
}

impl<E: Transient> OwnVerdict for TransientProbe<'_, E> {
    fn get_own_verdict(&self) -> Option<Verdict> {
        Some(Verdict::of(self.0))
    }
}

/// See [`TransientProbe`].
pub trait NoVerdict {
    /// Nothing.
    fn get_own_verdict(&self) -> Option<Verdict> {
        None
    }
}

impl<E> NoVerdict for &TransientProbe<'_, E> {}

/// Reaches the `dyn Error` in anyhow, eyre, a box or a plain error, by auto-deref.
pub trait AsDynError {
    /// The head of the source chain.
    fn __retry_as_dyn_error(&self) -> &(dyn Error + 'static);
}

macro_rules! as_dyn_error {
    ($([$($generics:tt)*] $error:ty,)*) => {$(
        impl<$($generics)*> AsDynError for $error {
            fn __retry_as_dyn_error(&self) -> &(dyn Error + 'static) {
                self
            }
        }
    )*};
}

as_dyn_error! {
    [E: Error + 'static] E,
    [] dyn Error,
    [] dyn Error + Send,
    [] dyn Error + Send + Sync,
}
