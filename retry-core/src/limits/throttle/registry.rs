//! The default throttles: one for each instance of a function, in each runtime.
//!
//! tokio has no runtime-local storage and no shutdown hook. So each thread owns the table of the
//! runtime that it last used, and a table is freed with its last owner.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use super::shared::SharedController;
use crate::model::site::{Site, SiteId};
use crate::runtime::clock::{self, RuntimeId};

type Controllers = BTreeMap<(SiteId, TypeId), Arc<SharedController>>;
type Table = Mutex<Controllers>;

/// For calls outside any runtime.
static PROCESS_TABLE: LazyLock<Arc<Table>> = LazyLock::new(Arc::default);
static RUNTIME_TABLES: Mutex<Vec<(RuntimeId, Weak<Table>)>> = Mutex::new(Vec::new());

/// The entries of a table that this thread has used, which it reads without a lock.
struct Cache {
    runtime: Option<RuntimeId>,
    table: Arc<Table>,
    controllers: Controllers,
}

thread_local! {
    static CACHE: RefCell<Option<Cache>> = const { RefCell::new(None) };
}

/// Passes the function's controller to `visit`. Returns `None` during the thread's destruction.
pub(super) fn with_controller<T>(
    site: &'static Site,
    instance: TypeId,
    visit: impl FnOnce(&Arc<SharedController>) -> T,
) -> Option<T> {
    let (runtime, key) = (RuntimeId::get_current(), (site.get_id(), instance));
    let visit_cache = |cache: &RefCell<Option<Cache>>| {
        let mut cache = cache.borrow_mut();
        cache.take_if(|cache| cache.runtime != runtime);
        let Cache { table, controllers, .. } = cache.get_or_insert_with(|| Cache {
            runtime,
            table: runtime.map_or_else(|| Arc::clone(&PROCESS_TABLE), get_or_create_table),
            controllers: Controllers::new(),
        });
        visit(controllers.entry(key).or_insert_with(|| {
            let mut table = table.lock().unwrap_or_else(PoisonError::into_inner);
            let create = || SharedController::new(clock::now(), Some(site));
            Arc::clone(table.entry(key).or_insert_with(create))
        }))
    };
    CACHE.try_with(visit_cache).ok()
}

fn get_or_create_table(runtime: RuntimeId) -> Arc<Table> {
    let mut tables = RUNTIME_TABLES.lock().unwrap_or_else(PoisonError::into_inner);
    tables.retain(|(_, table)| table.strong_count() > 0);
    let mut matches = tables.iter().filter(|(other, _)| *other == runtime);
    matches.find_map(|(_, table)| table.upgrade()).unwrap_or_else(|| {
        let table = Arc::default();
        tables.push((runtime, Arc::downgrade(&table)));
        table
    })
}

#[cfg(all(test, feature = "tokio"))]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;
    use std::time::Duration;

    use super::*;
    use crate::limits::throttle::shared::Registration;
    use crate::model::policy::Policy;
    use crate::model::site::Timer;

    #[test]
    fn the_state_of_ended_runtimes_is_freed() {
        static SITE: Site = Site::new("test", Policy::DEFAULT, Timer::Supplied);
        let drop_failed_call = |shared: &Arc<SharedController>| {
            Registration::default().register(Arc::clone(shared), clock::now(), Duration::ZERO);
            Arc::downgrade(shared)
        };
        let run_runtime = |_| {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            let _guard = runtime.enter();
            with_controller(&SITE, TypeId::of::<()>(), drop_failed_call).unwrap()
        };
        let controllers: Vec<_> = (0..1000).map(run_runtime).collect();
        assert_eq!(controllers.iter().filter_map(Weak::upgrade).count(), 1);
        assert_eq!(SITE.active_throttle_count.load(Relaxed), 1);
        // Other tests of this binary may own a table each.
        assert!(RUNTIME_TABLES.lock().unwrap().len() < 100);
    }
}
