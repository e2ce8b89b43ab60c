//! Tracks which outer variable an expression points into.

use std::rc::Rc;

use syn::Ident;

/// The outer variable that an expression comes from.
#[derive(Clone)]
pub struct Origin {
    pub variable: Ident,
    pub access: Access,
    /// The origin of each element, if the expression is a tuple or its items are tuples.
    pub elements: Option<Rc<[Option<Origin>]>>,
}

/// How an expression relates to the variable's data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The data itself, or a mutable borrow of it.
    Direct,
    /// A clone or a shared borrow, which can change the data only by interior mutability.
    Shared,
    /// The result of a method such as `lock`.
    Guard,
    /// The result of any other method: a borrow or a new value, as its type says. `local` is the
    /// index in the scope of the variable that holds it, if a probe can record that variable's type.
    Unknown { local: Option<usize> },
    /// A mutable borrow of a part of such a `local`. It is `Direct` if the `local` is a borrow.
    Conditional { local: usize },
    /// What `entry` or `get_mut` borrows from such a result that no variable holds. Appending to it is
    /// rare unless that result is a borrow, so only appending is checked.
    Temporary,
    /// Probably a new value, so only a lock leads back to the data.
    Detached,
}

impl Origin {
    pub fn new(variable: Ident, access: Access) -> Self {
        Self { variable, access, elements: None }
    }

    /// Returns the origin of a derived value, which has no known `elements`.
    pub fn map(self, convert: impl FnOnce(Access) -> Access) -> Self {
        Self::new(self.variable, convert(self.access))
    }

    /// Returns the origin of `first.zip(second)`.
    pub fn zip(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        let whole = first.clone().or_else(|| Some(second.clone()?.map(|_| Access::Detached)))?;
        Some(Self { elements: Some([first, second].into()), ..whole })
    }
}

impl Access {
    /// The access of a block's value, once the variables from index `depth` on are out of scope.
    pub fn leave_scope(self, depth: usize) -> Self {
        match self {
            Self::Unknown { local: Some(local) } if local >= depth => Self::Unknown { local: None },
            Self::Conditional { local } if local >= depth => Self::Detached,
            _ => self,
        }
    }

    /// The access of `&mut value`, or of a method such as `iter_mut`.
    pub fn borrow_mutably(self) -> Self {
        match self {
            Self::Direct | Self::Guard => Self::Direct,
            Self::Temporary => Self::Temporary,
            Self::Unknown { local: Some(local) } | Self::Conditional { local } => {
                Self::Conditional { local }
            }
            Self::Shared | Self::Unknown { local: None } | Self::Detached => Self::Detached,
        }
    }

    /// The access of `&value`, of a clone, or of a field that is read by value.
    pub fn share(self) -> Self {
        match self {
            Self::Direct | Self::Guard | Self::Shared => Self::Shared,
            Self::Unknown { .. } | Self::Conditional { .. } | Self::Temporary | Self::Detached => {
                Self::Detached
            }
        }
    }

    /// The access of the result of a method that has no conventional meaning.
    pub fn call_unknown_method(self) -> Self {
        match self {
            Self::Direct | Self::Guard => Self::Unknown { local: None },
            Self::Shared
            | Self::Unknown { .. }
            | Self::Conditional { .. }
            | Self::Temporary
            | Self::Detached => Self::Detached,
        }
    }
}
