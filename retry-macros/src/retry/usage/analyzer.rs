//! The state of one pass over a body.

use std::collections::{HashMap, HashSet};

use proc_macro2::TokenStream;
use syn::{Error, Ident};

use super::operation::Operation;
use super::origin::{Access, Origin};
use super::scope::Scope;
use crate::crate_path::CratePath;
use crate::syntax::get_source_name;

/// Which outer variables a body names.
#[derive(Default)]
pub struct Usage {
    pub used: HashSet<String>,
    pub consumed: HashSet<String>,
    /// Passed to `drop`.
    pub dropped: HashSet<String>,
    /// A format string names `self`, where it cannot be renamed.
    pub formats_self: bool,
}

/// What each attempt gets of an outer variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// The original, without checks: it is named in `keep(..)`, or is a number or a `&str`.
    Unchecked,
    /// A clone of the owned value.
    Cloned,
    /// The owned value, with a clone of each field that the body moves.
    Owned,
    /// [`Owned`](Self::Owned) without checks: it is named in `keep(..)`.
    KeptOwned,
    SharedReference,
    /// A shared reference that is declared `mut`, and copied for each attempt.
    CopiedReference,
    /// A `&mut` or `Pin<&mut>` other than `self`.
    MutableReference,
    MutableSelf,
    /// A variable of unknown type that a `retry_block!` captures.
    Captured,
    Static,
}

/// The variables around the body.
pub struct Environment<'a> {
    pub krate: &'a CratePath,
    pub treatments: HashMap<String, Treatment>,
    /// The variables that can be probed before the loop, which leaves the body unchanged.
    pub hoistable: HashSet<String>,
    /// The variables whose declared type cannot hold a file or a receiver.
    pub plain_data: HashSet<String>,
    /// In a `retry_block!`, any name that the body does not declare is captured.
    pub is_block: bool,
}

#[derive(Default)]
pub struct Analyzer<'a> {
    /// `None` in the first pass, which only finds the [`Usage`].
    pub environment: Option<&'a Environment<'a>>,
    pub usage: Usage,
    pub scope: Scope,
    /// Inside a `move` closure or block, which takes every variable that it names.
    pub is_moving: bool,
    /// Inside an `unsafe` block, whose places may not be valid outside it.
    pub is_unsafe: bool,
    /// How many variables have been visited, and that count at the latest visit of each name.
    pub visit_count: usize,
    pub latest_visits: HashMap<String, usize>,
    /// How many expressions have been replaced.
    pub rewrite_count: usize,
    /// The probes to run before the loop, and the target and operation of each.
    pub hoisted_probes: TokenStream,
    pub hoisted_keys: HashSet<(String, Operation)>,
    /// The variables of which a field is cloned.
    pub partly_cloned: HashSet<String>,
    pub error: Option<Error>,
}

impl Analyzer<'_> {
    pub fn in_scope<T>(&mut self, visit: impl FnOnce(&mut Self) -> T) -> T {
        let (depth, flags) = (self.scope.get_depth(), (self.is_moving, self.is_unsafe));
        let output = visit(self);
        self.scope.truncate(depth);
        (self.is_moving, self.is_unsafe) = flags;
        output
    }

    /// Records a use of `name`, and returns the outer variable that it points into.
    pub fn visit_variable(&mut self, name: &Ident, is_consumed: bool) -> Option<Origin> {
        self.visit_count += 1;
        self.latest_visits.insert(name.to_string(), self.visit_count);
        if let Some(local) = self.scope.find(name) {
            return local.origin.clone();
        }
        self.usage.used.insert(name.to_string());
        if is_consumed || self.is_moving {
            self.usage.consumed.insert(name.to_string());
        }
        let access = match self.get_treatment(name)? {
            Treatment::Unchecked | Treatment::KeptOwned => return None,
            Treatment::Cloned | Treatment::CopiedReference => Access::Shared,
            _ => Access::Direct,
        };
        Some(Origin::new(name.clone(), access))
    }

    /// Returns `None` for a local, and for a name that is not a variable.
    pub fn get_treatment(&self, name: &Ident) -> Option<Treatment> {
        let environment = self.environment.filter(|_| self.scope.find(name).is_none())?;
        let text = get_source_name(name);
        environment.treatments.get(&text).copied().or_else(|| {
            if text.starts_with(char::is_uppercase) {
                (!text.contains(char::is_lowercase)).then_some(Treatment::Static)
            } else {
                environment.is_block.then_some(Treatment::Captured)
            }
        })
    }

    pub fn report_error(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }
}
