//! Selects a method by type, at compile time.
//!
//! A `Probe<T>` dereferences to a probe of the next `RANK`. Method resolution tries the ranks in
//! order and skips an impl whose bounds `T` does not meet, so the first matching rank wins. It sees
//! the bounds of a generic parameter and of a `dyn` type, and reports errors in `cargo check`.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

/// The type `T` as a zero-sized value.
pub struct Probe<T: ?Sized, const RANK: u8 = 0>(PhantomData<fn() -> *const T>);

impl<T: ?Sized, const RANK: u8> Probe<T, RANK> {
    /// The only value.
    pub const NEW: Self = Self(PhantomData);
}

impl<T: ?Sized, const RANK: u8> Clone for Probe<T, RANK> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized, const RANK: u8> Copy for Probe<T, RANK> {}

impl<T: ?Sized, const RANK: u8> fmt::Debug for Probe<T, RANK> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Probe")
    }
}

macro_rules! chain_ranks {
    ($($rank:literal)*) => {$(
        impl<T: ?Sized> Deref for Probe<T, $rank> {
            type Target = Probe<T, { $rank + 1 }>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &Probe(PhantomData)
            }
        }
    )*};
}

// Two chains, since the compiler walks a whole chain for each type and only `classify` is long.
chain_ranks!(0 1 2);
chain_ranks!(10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34);

/// Defines `$method` at each rank, for the types that match it. The result is only type-checked.
macro_rules! define_probe {
    ($method:ident: $($rank:literal [$($generics:tt)*] $input:ty => $output:ty;)*) => {$(
        impl<$($generics)*> Probe<$input, $rank> {
            #[doc(hidden)]
            #[must_use]
            pub fn $method(&self) -> $output {
                unreachable!("a probe is never called")
            }
        }
    )*};
}

pub(super) use define_probe;

/// Fails to compile with `$message` unless `$result` is [`Allowed`]. Each use declares a trait,
/// because only a literal message can name the variable.
#[doc(hidden)]
#[macro_export]
macro_rules! __assert_allowed {
    ($message:tt, $($result:tt)*) => {
        #[diagnostic::on_unimplemented(message = $message, label = "not safe to repeat")]
        trait SafeToRepeat {}
        #[diagnostic::do_not_recommend]
        impl SafeToRepeat for $crate::__private::Allowed {}
        let _: &dyn SafeToRepeat = $($result)*;
    };
}

pub use __assert_allowed as assert_allowed;

/// The result of a probe if the operation is safe to repeat.
#[derive(Debug)]
pub struct Allowed;

/// The result of a probe if a retry would lose or duplicate data.
#[derive(Debug)]
pub struct Denied;

/// Returns the probe for the type of a value.
#[inline]
#[must_use]
pub fn probe<T: ?Sized>(_: &T) -> Probe<T> {
    Probe::NEW
}

/// Returns `value`, which is a call's argument and is coerced to the parameter's type first.
/// The closure is never called. It is type-checked last, when inference has seen `value`.
#[inline]
pub fn inspect_argument<P: ?Sized, V>(_: Probe<P>, value: V, _: impl FnOnce(Probe<P>, &V)) -> V {
    value
}

/// [`inspect_argument`] for any other expression. The wrapper hides the context's expected type,
/// which would otherwise turn a deref coercion of `&value` into a type error.
#[inline]
pub fn inspect<P: ?Sized, V>(_: Probe<P>, value: V, _: impl FnOnce(Probe<P>, &V)) -> Inspected<V> {
    Inspected(value)
}

/// The result of [`inspect`].
#[derive(Debug)]
pub struct Inspected<V>(V);

impl<V> Inspected<V> {
    /// Returns the value.
    #[inline]
    pub fn into_value(self) -> V {
        self.0
    }
}
