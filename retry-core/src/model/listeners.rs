//! A list of callbacks that only grows, so reading it takes no lock.

use std::sync::OnceLock;

pub(crate) struct Listeners<F: ?Sized>(OnceLock<Box<(Box<F>, Listeners<F>)>>);

impl<F: ?Sized> Listeners<F> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn add(&self, listener: Box<F>) {
        let mut node = Some(Box::new((listener, Self::new())));
        let mut list = self;
        while let Some(unplaced) = node {
            node = list.0.set(unplaced).err();
            list = &list.0.wait().1;
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &F> {
        std::iter::successors(self.0.get(), |node| node.1.0.get()).map(|node| &*node.0)
    }
}
