//! Probes of data: which operations on a type would make a retry lose or duplicate data.

use std::cell::{Cell, RefCell};
use std::collections::{BinaryHeap, LinkedList, VecDeque, btree_map, hash_map};
use std::fs::File;
use std::io::{Read, Seek, Stdin, Write};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, atomic, mpsc};

use bytes::{Buf, BufMut, Bytes};
use futures_core::{Stream, TryStream};
use futures_sink::Sink;
#[cfg(feature = "tokio")]
use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite};

use super::probe::{Allowed, Denied, Probe, define_probe};

/// Whether each operation is [`Allowed`] or [`Denied`] on a kind of type.
#[derive(Debug)]
pub struct Kind<Consume, Append, Iterate, Receive> {
    /// Removing or reading data, or passing the value by `&mut`.
    pub consume: Consume,
    /// Adding or writing data.
    pub append: Append,
    /// An adapter such as `map` or `last`, which only reads a collection.
    pub iterate: Iterate,
    /// `recv` and its variants.
    pub receive: Receive,
}

/// A list, a string or a byte buffer.
type Sequence = Kind<Denied, Denied, Allowed, Allowed>;
/// Inserting a key again leaves the same map.
type Map = Kind<Denied, Allowed, Allowed, Allowed>;
/// An iterator, a stream, a receiver, a reader or a writer.
type Sequential = Kind<Denied, Denied, Denied, Denied>;
/// With a `recv` method, it is a receiver of a library such as crossbeam or flume.
type Iterable = Kind<Allowed, Allowed, Allowed, Denied>;
/// A client, a counter or a socket: a retry sends a new request, and reads its own response.
type Other = Kind<Allowed, Allowed, Allowed, Allowed>;

/// Any library's list, set or map.
pub trait Collection {}

impl<T: IntoIterator + Extend<T::Item>> Collection for T {}

/// A type that its traits would not identify, or would misidentify.
pub trait KnownKind {
    /// Its [`Kind`].
    type Kind;
}

macro_rules! impl_known_kind {
    ($kind:ty: $([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> KnownKind for $type {
            type Kind = $kind;
        }
    )*};
}

impl_known_kind!(Sequence: [] String, [] PathBuf, [] Bytes, [] &[u8]);
// A list of pairs is not a map.
impl_known_kind!(Sequence: [T] Vec<T>, [T] VecDeque<T>, [T] LinkedList<T>, [T] BinaryHeap<T>);
impl_known_kind!(Map: [T, S] std::collections::HashSet<T, S>, [T] std::collections::BTreeSet<T>);
impl_known_kind!(Map: [K, V] hash_map::OccupiedEntry<'_, K, V>, [K, V] btree_map::OccupiedEntry<'_, K, V>);
impl_known_kind!(Sequential: [T] mpsc::Receiver<T>);
#[cfg(feature = "tokio")]
impl_known_kind!(Sequential:
    [T] tokio::sync::mpsc::Receiver<T>,
    [T] tokio::sync::mpsc::UnboundedReceiver<T>,
    [T] tokio::sync::broadcast::Receiver<T>,
    [T] tokio::sync::oneshot::Receiver<T>
);

impl<T: ?Sized> Probe<T> {
    /// Returns the first rank of `classify`.
    #[must_use]
    pub fn to_classifier(self) -> Probe<T, 10> {
        Probe::NEW
    }
}

// A type that reads and writes but cannot seek is a socket, as is a stream that is also a sink.
define_probe! { classify:
    10 [T: KnownKind] T => T::Kind;
    11 [T: Collection] Option<T> => Sequence;
    12 [K, V, T: Collection + IntoIterator<Item = (K, V)>] T => Map;
    13 [T: Collection] T => Sequence;
    14 [T: ?Sized + Seek] T => Sequential;
    16 [T: ?Sized + futures_io::AsyncSeek] T => Sequential;
    17 [T: ?Sized + Read + Write] T => Other;
    19 [T: ?Sized + futures_io::AsyncRead + futures_io::AsyncWrite] T => Other;
    20 [T: ?Sized + TryStream + Sink<T::Ok>] T => Other;
    21 [T: ?Sized + Stream + Sink<Bytes>] T => Other;
    22 [T: ?Sized + Read] T => Sequential;
    23 [T: ?Sized + Write] T => Sequential;
    26 [T: ?Sized + futures_io::AsyncRead] T => Sequential;
    27 [T: ?Sized + futures_io::AsyncWrite] T => Sequential;
    28 [T: ?Sized + Iterator] T => Sequential;
    29 [T: ?Sized + Stream] T => Sequential;
    30 [T: ?Sized + Buf] T => Sequential;
    31 [T: ?Sized + BufMut] T => Sequential;
    32 [T: ?Sized + std::fmt::Write] T => Sequential;
    33 [T: IntoIterator] T => Iterable;
    34 [T: SharedSeek] T => Sequential;
    35 [T: ?Sized] T => Other;
}

#[cfg(feature = "tokio")]
define_probe! { classify:
    15 [T: ?Sized + AsyncSeek] T => Sequential;
    18 [T: ?Sized + AsyncRead + AsyncWrite] T => Other;
    24 [T: ?Sized + AsyncRead] T => Sequential;
    25 [T: ?Sized + AsyncWrite] T => Sequential;
}

/// A type that a shared reference can read from or write to.
pub trait SharedIo {}

impl SharedIo for File {}
impl SharedIo for Stdin {}
impl<T> SharedIo for mpsc::Receiver<T> {}
impl<T: SharedIo> SharedIo for &T {}
impl<T: SharedIo> SharedIo for Arc<T> {}
impl<T: SharedIo> SharedIo for Box<T> {}
impl<T: SharedIo> SharedIo for Rc<T> {}

/// Any library's file: a shared reference can move its offset.
pub trait SharedSeek {}

impl<T: ?Sized> SharedSeek for T where for<'a> &'a T: Seek {}

define_probe! { check_shared:
    0 [T: SharedIo] T => Denied;
    1 [T: SharedSeek] T => Denied;
    2 [T: ?Sized] T => Allowed;
}

/// A type whose value a shared reference can take.
pub trait SharedCell {}

impl<T> SharedCell for Cell<T> {}
impl<T> SharedCell for RefCell<T> {}
impl<T> SharedCell for atomic::AtomicPtr<T> {}

macro_rules! impl_shared_cell {
    ($($atomic:ident)*) => {$(impl SharedCell for atomic::$atomic {})*};
}

impl_shared_cell!(AtomicBool AtomicI8 AtomicI16 AtomicI32 AtomicIsize);
impl_shared_cell!(AtomicU8 AtomicU16 AtomicU32 AtomicUsize);
#[cfg(target_has_atomic = "64")]
impl_shared_cell!(AtomicI64 AtomicU64);

define_probe! { check_shared_take:
    0 [T: SharedCell] T => Denied;
    1 [T: ?Sized] T => Allowed;
}

define_probe! { check_take:
    0 [T] Option<T> => Denied;
    1 [T: SharedCell] T => Denied;
    2 [T: ?Sized] T => Allowed;
}

// `mem::take` and `mem::replace` move the value out, whatever its type.
define_probe! { check_move:
    0 [] Allowed => Allowed;
    1 [T: ?Sized] T => Denied;
}

// A new reader or connection is how a retry starts over, and a new string is usually a token.
define_probe! { check_assign:
    0 [T: Collection] T => Denied;
    1 [T: ?Sized] T => Allowed;
}

define_probe! { check_replace:
    0 [T: Collection] Option<T> => Denied;
    0 [T: Collection] Cell<T> => Denied;
    0 [T: Collection] RefCell<T> => Denied;
    1 [T: ?Sized] T => Allowed;
}

define_probe! { check_shared_replace:
    0 [T: Collection] Cell<T> => Denied;
    0 [T: Collection] RefCell<T> => Denied;
    1 [T: ?Sized] T => Allowed;
}

define_probe! { check_concatenate:
    0 [] String => Denied;
    1 [T: Collection] T => Denied;
    2 [T: ?Sized] T => Allowed;
}

define_probe! { check_add_assign:
    0 [] String => Denied;
    1 [T: ?Sized] T => Allowed;
}
