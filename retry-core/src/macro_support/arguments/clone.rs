//! Clones an argument, or one field of it, for each attempt.

use super::probe::Probe;

/// `Clone`, with an error message that says why it is required.
#[diagnostic::on_unimplemented(
    message = "each attempt needs its own clone of this value, but `{Self}` is not `Clone`",
    label = "moved or mutated by the body",
    note = "borrow it, create it inside the body, implement `Clone`, or add `+ Clone` to a generic type's bounds",
    note = "to keep its mutations across attempts, name the argument in `keep(..)`"
)]
pub trait CloneArgument: Sized {
    /// Returns a clone.
    #[must_use]
    fn clone_for_attempt(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> CloneArgument for T {
    #[inline]
    fn clone_for_attempt(&self) -> Self {
        self.clone()
    }
}

/// Returns one attempt's clone of `argument`. Holding `&mut` rather than `&` keeps the future
/// `Send` when the argument is not `Sync`.
#[inline]
pub fn clone_argument<T: CloneArgument>(argument: &mut T) -> T {
    T::clone_for_attempt(argument)
}

/// Replaces the move of a field. It is a method so that the compiler chooses the borrow: a field
/// that is a reference is reborrowed, and any other is borrowed shared and cloned.
pub trait CloneField: Sized {
    /// Returns the attempt's value of a field of type `F`.
    #[inline]
    fn __retry_clone_field<F: FromField<Self>>(self, _: Probe<F>) -> F::Output {
        F::from_field(self)
    }
}

impl<T: ?Sized> CloneField for &T {}
impl<T: ?Sized> CloneField for &mut T {}

/// A field's type, given the `Receiver` that method resolution made of the field.
#[diagnostic::on_unimplemented(
    message = "each attempt needs its own clone of this field, but `{Self}` is not `Clone`",
    label = "moved by the body",
    note = "borrow it in the body, or implement `Clone`"
)]
pub trait FromField<Receiver> {
    /// `Self`, with a shorter lifetime if it is reborrowed.
    type Output;

    /// Clones or reborrows the field.
    fn from_field(receiver: Receiver) -> Self::Output;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> FromField<&T> for T {
    type Output = T;

    #[inline]
    fn from_field(receiver: &T) -> T {
        receiver.clone()
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T: ?Sized> FromField<&'a T> for &T {
    type Output = &'a T;

    #[inline]
    fn from_field(receiver: &'a T) -> &'a T {
        receiver
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T: ?Sized> FromField<&'a mut T> for &mut T {
    type Output = &'a mut T;

    #[inline]
    fn from_field(receiver: &'a mut T) -> &'a mut T {
        receiver
    }
}

// `clone_scrutinee` is for a field that a pattern binds by value. The bindings may all be `Copy`,
// so `Clone` is optional. Generated code dereferences the result, and can move only out of a `Box`.

impl<T: Copy> Probe<T> {
    /// Returns `field`, which a pattern cannot move.
    #[inline]
    pub fn clone_scrutinee<'a>(&self, field: &'a T) -> &'a T {
        field
    }
}

impl<T: Clone> Probe<T, 1> {
    /// Returns a clone of `field`.
    #[inline]
    pub fn clone_scrutinee(&self, field: &T) -> Box<T> {
        Box::new(field.clone())
    }
}

impl<T: ?Sized> Probe<T, 2> {
    /// Returns `field`, from which a pattern can only copy.
    #[inline]
    pub fn clone_scrutinee<'a>(&self, field: &'a T) -> &'a T {
        field
    }
}

// `clone_receiver` is for a method such as `filter`, which takes an `Option`, a `Result` or an
// iterator by value, and a client by reference.

/// A type whose adapters take `self`.
pub trait Adaptable {}

impl<T> Adaptable for Option<T> {}
impl<T, E> Adaptable for Result<T, E> {}

macro_rules! impl_clone_receiver {
    ($($rank:literal $bound:ident),*) => {$(
        impl<T: $bound> Probe<T, $rank> {
            /// Returns a clone of `receiver`.
            #[inline]
            pub fn clone_receiver(&self, receiver: &T) -> T
            where
                T: CloneArgument,
            {
                T::clone_for_attempt(receiver)
            }
        }
    )*};
}

impl_clone_receiver!(0 Adaptable, 1 Iterator);

impl<T: ?Sized> Probe<T, 2> {
    /// Returns `receiver`.
    #[inline]
    pub fn clone_receiver<'a>(&self, receiver: &'a T) -> &'a T {
        receiver
    }
}
