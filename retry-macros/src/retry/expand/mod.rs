//! The loop. Each option adds its own lines, so one that is not used costs nothing.
//!
//! ```text
//! static __RETRY_SITE: Site = Site::new("fetch", POLICY, Timer::BuiltIn);
//! let mut __retry_call = Call::new();
//! loop {
//!     // The call is moved rather than borrowed, so the future stores it once. The result is
//!     // dropped before the wait, which is the start of the next attempt, so it need not be `Send`.
//!     __retry_call = {
//!         let (__retry_result, mut __retry_call) =
//!             __retry_call.track_attempt(|| CONFIG, async { BODY }).await;
//!         if __retry_call.record_result(CONFIG, classify_result(&__retry_result)).is_final() {
//!             break __retry_result;
//!         }
//!         __retry_call
//!     };
//! }
//! ```

mod attempt;
mod decision;
mod expression;
mod input;
mod policy;
mod prelude;

use proc_macro2::TokenStream;

use self::expression::expand_callable;
pub use self::input::Loop;
pub use self::policy::expand_constant_policy;
use super::mode::Mode;
use crate::syntax::{code, find_variable};

impl Loop<'_> {
    pub fn expand(&self) -> TokenStream {
        let private = self.private_path();
        let mut prelude = self.expand_prelude();
        let attempt = self.expand_attempt(&mut prelude);
        let decision = self.expand_decision(&prelude.config);
        let iteration = if self.mode == Mode::Blocking {
            let sleep =
                self.options.sleep.as_ref().map_or(code!(#private::thread_sleep), expand_callable);
            code!({ #attempt #decision } __retry_call.wait_blocking(#sleep);)
        } else if self.needs_separate_wait() {
            let wait = self.expand_wait(&mut prelude.statements);
            code! {
                let mut __retry_waiting = { #attempt #decision __retry_call };
                #wait
                __retry_call = __retry_waiting;
            }
        } else {
            code!(__retry_call = { #attempt #decision __retry_call };)
        };
        let statements = prelude.statements;
        code! {
            #statements
            let mut __retry_call = #private::Call::new();
            loop { #iteration }
        }
    }

    /// False if the next attempt's future can perform the wait, which saves a suspension point.
    fn needs_separate_wait(&self) -> bool {
        let options = self.options;
        options.sleep.is_some()
            || options.cancel.is_some()
            || options.breaker.is_some()
            || options.hedge.is_some()
    }

    fn expand_wait(&self, statements: &mut TokenStream) -> TokenStream {
        let private = self.private_path();
        let wait = match self.options.sleep.as_ref().map(expand_callable) {
            None => code!(__retry_waiting.wait()),
            Some(sleep) => code!(__retry_waiting.wait_with(#sleep)),
        };
        let Some(cancel) = &self.options.cancel else { return code!(#wait.await;) };

        // Created once if possible, so that a signal during an attempt is not missed.
        let make = code!(let mut __retry_cancel = #private::pin!(#private::IntoFuture::into_future(#cancel)););
        let wait = code! {
            if #private::wait_for_cancel(#private::Pin::as_mut(&mut __retry_cancel), #wait).await {
                __retry_waiting.abort(#private::Aborted::Cancelled);
            }
        };
        if self.arguments.exclusive.iter().any(|name| find_variable(cancel, name).is_some()) {
            return code!(#make #wait);
        }
        statements.extend(make);
        wait
    }
}
