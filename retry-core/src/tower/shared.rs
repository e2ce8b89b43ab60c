//! A reference to state that several layers share.

use std::ops::Deref;
use std::sync::Arc;

/// A throttle or a breaker, in a `static` or an `Arc`.
#[derive(Debug)]
pub enum Shared<T: 'static> {
    Static(&'static T),
    Counted(Arc<T>),
}

impl<T> From<&'static T> for Shared<T> {
    fn from(shared: &'static T) -> Self {
        Self::Static(shared)
    }
}

impl<T> From<Arc<T>> for Shared<T> {
    fn from(shared: Arc<T>) -> Self {
        Self::Counted(shared)
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Static(shared) => Self::Static(shared),
            Self::Counted(shared) => Self::Counted(Arc::clone(shared)),
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self {
            Self::Static(shared) => shared,
            Self::Counted(shared) => shared,
        }
    }
}
