//! Visits patterns, which declare locals and decide whether the matched value is moved.

use syn::{Expr, Pat};

use super::analyzer::Analyzer;
use super::clones::Position;
use super::origin::{Access, Origin};
use super::scope::Local;
use crate::syntax::{collect_bindings, is_projection};

/// What patterns take from the value that they match.
#[derive(Clone, Copy)]
pub enum Binding {
    /// Nothing, or only `ref` bindings.
    Reference,
    Parts,
    Whole,
}

pub fn find_binding<'a>(patterns: impl IntoIterator<Item = &'a mut Pat>) -> Binding {
    let mut result = Binding::Reference;
    for pattern in patterns {
        let is_whole = match &*pattern {
            Pat::Type(typed) => matches!(*typed.pat, Pat::Ident(_)),
            other => matches!(other, Pat::Ident(_)),
        };
        if collect_bindings(pattern).iter().any(|binding| !binding.is_ref) {
            result = if is_whole { Binding::Whole } else { Binding::Parts };
        }
    }
    result
}

/// Whether `pattern` is `Occupied(..)`, whose binding borrows a map although it needs `mut`.
fn is_occupied_entry(pattern: &Pat) -> bool {
    match pattern {
        Pat::Guard(guarded) => is_occupied_entry(&guarded.pat),
        Pat::TupleStruct(variant) => {
            variant.path.segments.last().is_some_and(|last| last.ident == "Occupied")
        }
        _ => false,
    }
}

impl Analyzer<'_> {
    /// Visits what patterns are matched against, and returns where their bindings point.
    pub fn visit_scrutinee(&mut self, expr: &mut Expr, binding: Binding) -> Option<Origin> {
        match binding {
            Binding::Reference => self.visit_place(expr),
            Binding::Parts if is_projection(expr) => {
                let origin = self.visit_place(expr);
                self.clone_moved(expr, Position::Scrutinee);
                origin.map(|origin| origin.map(Access::share))
            }
            Binding::Whole | Binding::Parts => self.visit_value(expr),
        }
    }

    pub fn bind(&mut self, pattern: &mut Pat, origin: Option<&Origin>, index: Option<usize>) {
        if let Pat::Tuple(tuple) = pattern
            && let Some(elements) = origin.and_then(|origin| origin.elements.as_deref())
            && elements.len() == tuple.elems.len()
        {
            for (part, element) in tuple.elems.iter_mut().zip(elements) {
                self.bind(part, element.as_ref(), index);
            }
            return;
        }
        let is_entry = is_occupied_entry(pattern);
        for binding in collect_bindings(pattern) {
            let is_mut = binding.mutability.is_some() && !is_entry;
            let origin = origin.cloned().map(|origin| {
                origin.map(|access| match access {
                    _ if binding.is_ref => access.borrow_mutably(),
                    // A borrow needs no `mut`, so this variable may own its value.
                    Access::Direct if is_mut => Access::Unknown { local: None },
                    Access::Conditional { .. } | Access::Temporary if is_mut => Access::Detached,
                    _ => access,
                })
            });
            let local = index.map(|_| self.scope.get_depth());
            let origin = origin.map(|origin| {
                origin.map(|access| match access {
                    Access::Unknown { .. } => Access::Unknown { local },
                    _ => access,
                })
            });
            let name = binding.name.clone();
            self.scope.declare(Local {
                name,
                origin,
                statement_index: index,
                needs_type_probe: false,
            });
        }
        if let Pat::Guard(guarded) = pattern {
            self.visit_value(&mut guarded.guard);
        }
    }
}
