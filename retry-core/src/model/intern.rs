//! Static values for names that are known only at run time.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

const MAX_BOUNDED_NAMES: usize = 1024;

/// Leaks one value for each distinct name.
pub(crate) struct Interner<T: 'static>(RwLock<BTreeMap<&'static str, &'static T>>);

impl<T> Interner<T> {
    pub(crate) const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    fn get(&self, name: &str) -> Option<&'static T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(name).copied()
    }

    fn len(&self) -> usize {
        self.0.read().unwrap_or_else(PoisonError::into_inner).len()
    }

    /// For names that have no bound, such as hosts. After `MAX_BOUNDED_NAMES`, new ones share the
    /// value of `shared_name`.
    pub(crate) fn get_or_insert_bounded(
        &self,
        name: &str,
        shared_name: &str,
        make_value: impl FnOnce(&'static str) -> T,
    ) -> &'static T {
        self.get(name).unwrap_or_else(|| {
            let name = if self.len() < MAX_BOUNDED_NAMES { name } else { shared_name };
            self.get_or_insert(name, make_value)
        })
    }

    pub(crate) fn get_or_insert(
        &self,
        name: &str,
        make_value: impl FnOnce(&'static str) -> T,
    ) -> &'static T {
        self.get(name).unwrap_or_else(|| {
            let mut values = self.0.write().unwrap_or_else(PoisonError::into_inner);
            values.get(name).copied().unwrap_or_else(|| {
                let name: &'static str = name.to_owned().leak();
                values.entry(name).or_insert(Box::leak(Box::new(make_value(name))))
            })
        })
    }
}
