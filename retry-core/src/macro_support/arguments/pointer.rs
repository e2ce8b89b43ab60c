//! Probes of pointers: whether a value points to data that outlives the attempt, and to what type.

use std::cell::{Ref, RefMut};
use std::collections::{btree_map, hash_map};
use std::io::{BufReader, BufWriter, StdinLock};
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

use super::kind::{Collection, KnownKind, SharedIo, SharedSeek};
use super::probe::{Allowed, Probe, define_probe};

/// The value points to data that outlives the attempt.
#[derive(Debug)]
pub struct Borrowed;

/// The value belongs to the attempt, or gives no access that could change its data.
#[derive(Debug)]
pub struct Owned;

/// Decides whether the data behind a value must be checked.
pub trait Gate<T: ?Sized>: Sized {
    /// `T`, or [`Allowed`], which passes every check.
    type Target: ?Sized;

    /// Returns the probe to check.
    fn filter(self, _: Probe<T>) -> Probe<Self::Target> {
        Probe::NEW
    }
}

impl<T: ?Sized> Gate<T> for Borrowed {
    type Target = T;
}

impl<T: ?Sized> Gate<T> for Owned {
    type Target = Allowed;
}

/// A reference, a lock guard or a map's entry. A shared slice is not one: reading advances only the
/// local copy.
pub trait Borrow {}

impl<T> Borrow for &T {}
impl<T: ?Sized> Borrow for &mut T {}
impl<T: ?Sized> Borrow for Pin<&mut T> {}
impl<K, V> Borrow for hash_map::OccupiedEntry<'_, K, V> {}
impl<K, V> Borrow for btree_map::OccupiedEntry<'_, K, V> {}
impl<T: ?Sized> Borrow for Ref<'_, T> {}
impl<T: ?Sized> Borrow for RefMut<'_, T> {}
impl<T: ?Sized> Borrow for MutexGuard<'_, T> {}
impl<T: ?Sized> Borrow for RwLockReadGuard<'_, T> {}
impl<T: ?Sized> Borrow for RwLockWriteGuard<'_, T> {}
#[cfg(feature = "tokio")]
impl<T: ?Sized> Borrow for tokio::sync::MutexGuard<'_, T> {}
#[cfg(feature = "tokio")]
impl<T: ?Sized> Borrow for tokio::sync::OwnedMutexGuard<T> {}
#[cfg(feature = "tokio")]
impl<T: ?Sized> Borrow for tokio::sync::RwLockWriteGuard<'_, T> {}

// For the result of an arbitrary method, or a local variable.
define_probe! { is_borrow:
    0 [T: Borrow] T => Borrowed;
    1 [T: ?Sized] T => Owned;
}

/// A type that dereferences to data that it owns.
pub trait Owner {}

impl<T: ?Sized> Owner for Box<T> {}
impl<T: ?Sized> Owner for Pin<Box<T>> {}
impl<T> Owner for Vec<T> {}
impl Owner for String {}
impl Owner for bytes::BytesMut {}

// For the result of a method such as `lock`, where any library's guard is recognized.
define_probe! { is_guard:
    0 [T: Owner] T => Owned;
    0 [] StdinLock<'_> => Borrowed;
    1 [T: DerefMut] T => Borrowed;
    2 [T: ?Sized] T => Owned;
}

// For a call's argument, after coercion. A function cannot resize a slice.
define_probe! { is_mutable_argument:
    0 [T] &mut [T] => Owned;
    1 [T: ?Sized] &mut T => Borrowed;
    1 [T: ?Sized] Pin<&mut T> => Borrowed;
    1 [T: SharedSeek] &T => Borrowed;
    2 [T: SharedIo] T => Borrowed;
    3 [T: ?Sized] T => Owned;
}

// For the receiver of an adapter such as `map`.
define_probe! { to_mutable_item:
    0 ['a, U: ?Sized + 'a, T: IntoIterator<Item = &'a mut U>] T => Probe<U>;
    1 [T: ?Sized] T => Probe<Allowed>;
}

// Removes one pointer that gives shared access.
define_probe! { peel_shared:
    0 [T: ?Sized] &T => Probe<T>;
    0 [T: ?Sized] Arc<T> => Probe<T>;
    0 [T: ?Sized] Box<T> => Probe<T>;
    0 [T: ?Sized] Rc<T> => Probe<T>;
    1 [T: ?Sized] T => Probe<T>;
}

// Removes one pointer, guard or I/O buffer. A collection is not dereferenced to its slice.
define_probe! { peel:
    0 [T: KnownKind] T => Probe<T>;
    0 [T] BufReader<T> => Probe<T>;
    0 [T: std::io::Write] BufWriter<T> => Probe<T>;
    1 [T: Collection] T => Probe<T>;
    2 [T: Deref] T => Probe<T::Target>;
    3 [T: ?Sized] T => Probe<T>;
}

/// The fallback for a type without an inherent `into_inner`. That method gives the reader in
/// tokio's `Lines`, which cannot be named without tokio's `io-util` feature.
pub trait IntoInner: Sized {
    /// Returns `self`.
    #[must_use]
    fn into_inner(self) -> Self {
        self
    }
}

impl<T> IntoInner for T {}

impl<T> Probe<T> {
    /// Returns the probe of the closure's result type. The closure is never called.
    #[must_use]
    pub fn map_type<U>(&self, _: impl FnOnce(T) -> U) -> Probe<U> {
        Probe::NEW
    }
}

impl<T: ?Sized> Probe<T, 1> {
    /// Returns the probe of `T`, which is unsized and so cannot be passed to the closure.
    #[must_use]
    pub fn map_type(&self, _: impl FnOnce(Allowed) -> Allowed) -> Probe<T> {
        Probe::NEW
    }
}
