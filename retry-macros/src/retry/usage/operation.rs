//! The operations that can lose or duplicate data, with the probe and the error message of each.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;

use super::origin::Access;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    /// `pop`, `clear`, or the assignment of an empty value.
    Remove,
    Append,
    Read,
    /// `next_line`, whose receiver implements no I/O trait but wraps a reader.
    ReadInner,
    Write,
    /// An iterator adapter, or a `for` loop.
    Iterate,
    Receive,
    /// `take` on an `Option` or a cell, or `swap` on an atomic.
    Take,
    /// [`Take`](Self::Take) through a clone or a shared borrow.
    TakeShared,
    /// `mem::take`, `mem::replace` or `mem::swap`.
    MoveOut,
    Assign,
    /// `clone_from`, which assigns through any pointers around its receiver.
    CloneFrom,
    /// `replace` on an `Option` or a cell.
    Replace,
    /// [`Replace`](Self::Replace) through a clone or a shared borrow.
    ReplaceShared,
    AddAssign,
    /// Assigning a `format!` or a sum that contains the target's previous value.
    Concatenate,
    /// Passing the value to a function by `&mut`.
    Pass,
    /// Passing each `&mut` item of an `Option` or an iterator to a function, as `map` does.
    PassItems,
    /// An unlisted method or macro on a `&mut` argument.
    Mutate,
    /// Any use through a shared reference, which suffices for a `File`.
    Share,
}

impl Operation {
    /// Returns what the operation can do to the variable's data through `access`.
    pub fn restrict(self, access: Access) -> Option<Self> {
        match (access, self) {
            (
                Access::Direct
                | Access::Guard
                | Access::Unknown { .. }
                | Access::Conditional { .. },
                _,
            )
            | (Access::Temporary, Self::Append | Self::AddAssign)
            | (Access::Shared, Self::Receive | Self::Share) => Some(self),
            (Access::Shared, Self::Replace) => Some(Self::ReplaceShared),
            (Access::Shared, Self::Take) => Some(Self::TakeShared),
            (Access::Shared, Self::Read | Self::Write | Self::Iterate | Self::Pass) => {
                Some(Self::Share)
            }
            (Access::Shared | Access::Temporary | Access::Detached, _) => None,
        }
    }

    /// Returns the calls that turn a `Probe` of the target into `Allowed` or `Denied`.
    pub fn expand_probe(self, private: &TokenStream, span: Span) -> TokenStream {
        // Enough for `&mut BufReader<Box<dyn Read>>`.
        let peel = quote_spanned!(span=> .peel().peel().peel());
        let kind = quote_spanned!(span=> #peel.to_classifier().classify());
        match self {
            Self::Remove | Self::Read | Self::Pass => quote_spanned!(span=> #kind.consume),
            Self::Append | Self::Write | Self::Mutate => quote_spanned!(span=> #kind.append),
            Self::PassItems => quote_spanned!(span=> .to_mutable_item() #kind.consume),
            // An inherent `into_inner` takes precedence over that of the trait.
            Self::ReadInner => quote_spanned!(span=> #peel.map_type(|__retry_wrapper| {
                use #private::IntoInner as _;
                __retry_wrapper.into_inner()
            }) #kind.consume),
            Self::Iterate => quote_spanned!(span=> #kind.iterate),
            Self::Receive => quote_spanned!(span=> #kind.receive),
            Self::Take => quote_spanned!(span=> #peel.check_take()),
            Self::TakeShared => quote_spanned!(span=> #peel.check_shared_take()),
            Self::MoveOut => quote_spanned!(span=> .check_move()),
            Self::Assign => quote_spanned!(span=> .check_assign()),
            Self::CloneFrom => quote_spanned!(span=> #peel.check_assign()),
            Self::Replace => quote_spanned!(span=> #peel.check_replace()),
            Self::ReplaceShared => quote_spanned!(span=> #peel.check_shared_replace()),
            Self::AddAssign => quote_spanned!(span=> .check_add_assign()),
            Self::Concatenate => quote_spanned!(span=> .check_concatenate()),
            Self::Share => quote_spanned!(span=> .peel_shared().peel_shared().check_shared()),
        }
    }

    pub fn format_error(self, variable: &str, is_block: bool) -> String {
        let (action, consequence) = match self {
            Self::Remove | Self::Take | Self::TakeShared | Self::MoveOut => {
                ("removes data from", "not see that data")
            }
            Self::Append | Self::Write | Self::AddAssign | Self::Concatenate => {
                ("appends to", "add to the failed attempt's output")
            }
            Self::Read | Self::ReadInner | Self::Iterate | Self::Receive => {
                ("consumes input from", "see only the remaining input")
            }
            Self::Assign | Self::CloneFrom | Self::Replace | Self::ReplaceShared => {
                ("replaces data in", "not see the original data")
            }
            Self::Pass | Self::PassItems | Self::Mutate | Self::Share => {
                ("can consume or append to", "see partly consumed input or partly written output")
            }
        };
        let block = if is_block { "the" } else { "a" };
        format!(
            "this {action} `{variable}`, so a retry would {consequence}; move it outside {block} `retry_block!`, or add `keep({variable})`"
        )
    }
}
