//! Converts the values of options to the types that a call needs.

use std::time::Duration;

/// An integer of any type, clamped to what a policy can hold.
#[diagnostic::on_unimplemented(
    message = "this option takes an integer, not `{Self}`",
    label = "not an integer",
    note = "for a `Duration`, remove `_ms` from the option's name, as in `base = ..`"
)]
pub trait Integer {
    /// The value, with a negative as 0.
    fn saturate(&self) -> u64;
}

/// An integer or a float.
#[diagnostic::on_unimplemented(
    message = "`factor` takes a number, not `{Self}`",
    label = "not a number"
)]
pub trait Factor {
    /// The value.
    fn to_f64(&self) -> f64;
}

macro_rules! impl_integer {
    ($($integer:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $integer {
            #[inline]
            fn saturate(&self) -> u64 {
                u64::try_from((*self).max(0)).unwrap_or(u64::MAX)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Integer for std::num::NonZero<$integer> {
            #[inline]
            fn saturate(&self) -> u64 {
                self.get().saturate()
            }
        }

        #[diagnostic::do_not_recommend]
        impl Factor for $integer {
            #[inline]
            fn to_f64(&self) -> f64 {
                count(self).into()
            }
        }
    )*};
}

impl_integer!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

#[diagnostic::do_not_recommend]
impl<T: Integer> Integer for &T {
    #[inline]
    fn saturate(&self) -> u64 {
        T::saturate(self)
    }
}

#[diagnostic::do_not_recommend]
impl Factor for f32 {
    #[inline]
    fn to_f64(&self) -> f64 {
        (*self).into()
    }
}

#[diagnostic::do_not_recommend]
impl Factor for f64 {
    #[inline]
    fn to_f64(&self) -> f64 {
        *self
    }
}

#[diagnostic::do_not_recommend]
impl<T: Factor> Factor for &T {
    #[inline]
    fn to_f64(&self) -> f64 {
        T::to_f64(self)
    }
}

/// A number of attempts.
#[inline]
pub fn count<T: Integer>(value: &T) -> u32 {
    value.saturate().try_into().unwrap_or(u32::MAX)
}

/// A number of milliseconds.
#[inline]
pub fn millis<T: Integer>(value: &T) -> u64 {
    value.saturate()
}

/// A `Duration`, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "this option takes a `Duration`, not `{Self}`",
    label = "not a `Duration`",
    note = "for a number of milliseconds, add `_ms` to the option's name, as in `base_ms = ..`"
)]
pub trait DurationValue {
    /// The value.
    fn to_duration(&self) -> Duration;
}

#[diagnostic::do_not_recommend]
impl DurationValue for Duration {
    #[inline]
    fn to_duration(&self) -> Duration {
        *self
    }
}

#[diagnostic::do_not_recommend]
impl<T: DurationValue> DurationValue for &T {
    #[inline]
    fn to_duration(&self) -> Duration {
        T::to_duration(self)
    }
}

/// A growth factor.
#[inline]
pub fn factor<T: Factor>(value: &T) -> f64 {
    value.to_f64()
}

/// The return type of a hook that is a function.
#[diagnostic::on_unimplemented(
    message = "a hook that is a function must return `()`, not `{Self}`",
    label = "its result would be dropped",
    note = "to await or use the result, write a closure: `|error, attempt, wait| hook(error, attempt, wait).await`"
)]
pub trait HookOutput {
    /// Compiles only for `()`.
    #[inline]
    fn require_unit(&self) {}
}

#[diagnostic::do_not_recommend]
impl HookOutput for () {}

/// The types that `#[transient(after = ..)]` accepts.
#[diagnostic::on_unimplemented(
    message = "`after` takes a `Duration` or an `Option<Duration>`, not `{Self}`",
    label = "not a duration",
    note = "for a number of seconds, use `Duration::from_secs(..)`"
)]
pub trait Hint {
    /// Returns the delay that the server requested.
    fn hint(&self) -> Option<Duration>;
}

#[diagnostic::do_not_recommend]
impl Hint for Duration {
    fn hint(&self) -> Option<Duration> {
        Some(*self)
    }
}

#[diagnostic::do_not_recommend]
impl Hint for Option<Duration> {
    fn hint(&self) -> Option<Duration> {
        *self
    }
}

#[diagnostic::do_not_recommend]
impl<T: Hint> Hint for &T {
    fn hint(&self) -> Option<Duration> {
        T::hint(self)
    }
}
