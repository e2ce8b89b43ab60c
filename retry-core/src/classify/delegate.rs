//! Implements `Transient` from one function.

/// Implements `Transient` for `$error` with `$classify`, a `fn(&$error) -> Verdict`.
macro_rules! impl_transient {
    ($(#[$attribute:meta])* $error:ty => $classify:expr) => {
        $(#[$attribute])*
        #[diagnostic::do_not_recommend]
        impl $crate::model::transient::Transient for $error {
            fn classify(&self) -> $crate::model::class::Class {
                $classify(self).class
            }

            fn may_have_applied(&self) -> bool {
                $classify(self).may_have_applied()
            }

            fn is_safe_to_repeat(&self) -> bool {
                $classify(self).is_safe_to_repeat()
            }

            fn retry_after(&self) -> Option<std::time::Duration> {
                $classify(self).retry_after
            }

            fn category(&self) -> Option<&'static str> {
                $classify(self).category
            }

            fn http_status(&self) -> Option<u16> {
                $classify(self).http_status
            }
        }
    };
}

pub(crate) use impl_transient;
