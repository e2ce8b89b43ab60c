//! Runs a closure or a future inside a scope.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::stack::FrameSlot;

/// A change to the thread's context that lasts for one poll.
pub(crate) trait Scope: Sized {
    /// What `exit` needs to undo `enter`.
    type Saved;

    fn enter(&mut self) -> Self::Saved;

    fn exit(&mut self, saved: &Self::Saved);

    /// Runs `work` inside the scope, and exits even after a panic.
    fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct ExitGuard<'a, S: Scope>(S::Saved, &'a mut S);

        impl<S: Scope> Drop for ExitGuard<'_, S> {
            fn drop(&mut self) {
                self.1.exit(&self.0);
            }
        }

        let _guard = ExitGuard(self.enter(), self);
        work()
    }

    fn wrap<F: IntoFuture>(self, future: F) -> Scoped<Self, F::IntoFuture> {
        Scoped { scope: Some(self), future: Some(future.into_future()) }
    }
}

impl Scope for FrameSlot {
    type Saved = ();

    fn enter(&mut self) {
        self.push();
    }

    fn exit(&mut self, (): &()) {
        self.pop();
    }
}

pin_project! {
    /// A future that is polled and dropped inside a scope. The scope is dropped when it ends.
    pub(crate) struct Scoped<S: Scope, F> {
        scope: Option<S>,
        #[pin]
        future: Option<F>,
    }

    impl<S: Scope, F> PinnedDrop for Scoped<S, F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if let Some(scope) = this.scope {
                scope.run(|| this.future.set(None));
            }
        }
    }
}

impl<S: Scope, F: Future> Future for Scoped<S, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let scope = this.scope.as_mut().expect("polled after completion");
        let output = ready!(scope.run(|| poll_and_drop(this.future.as_mut(), cx)));
        *this.scope = None;
        Poll::Ready(output)
    }
}

/// Polls `future`, and drops it once it is ready, so that its destructors run in the same scope.
#[inline]
pub(crate) fn poll_and_drop<F: Future>(
    mut future: Pin<&mut Option<F>>,
    cx: &mut Context<'_>,
) -> Poll<F::Output> {
    let output = ready!(future.as_mut().as_pin_mut().expect("polled after completion").poll(cx));
    future.set(None);
    Poll::Ready(output)
}
