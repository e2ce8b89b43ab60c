//! The body's own variables.

use std::collections::HashMap;

use syn::Ident;

use super::origin::Origin;

pub struct Local {
    pub name: Ident,
    pub origin: Option<Origin>,
    /// The index of its `let` in its block, if a statement can be inserted after it.
    pub statement_index: Option<usize>,
    /// A probe needs its type, recorded before any field is moved out.
    pub needs_type_probe: bool,
}

#[derive(Default)]
pub struct Scope {
    locals: Vec<Local>,
    /// The indexes in `locals` of each name, innermost last.
    indexes: HashMap<String, Vec<usize>>,
}

impl Scope {
    pub fn get_depth(&self) -> usize {
        self.locals.len()
    }

    pub fn declare(&mut self, local: Local) {
        self.indexes.entry(local.name.to_string()).or_default().push(self.locals.len());
        self.locals.push(local);
    }

    pub fn find(&self, name: &Ident) -> Option<&Local> {
        let index = *self.indexes.get(&name.to_string())?.last()?;
        self.locals.get(index)
    }

    pub fn require_type_probe(&mut self, index: usize) {
        self.locals[index].needs_type_probe = true;
    }

    /// Removes and returns the variables declared since the scope had this `depth`.
    pub fn truncate(&mut self, depth: usize) -> Vec<Local> {
        let removed = self.locals.split_off(depth);
        for local in &removed {
            self.indexes.entry(local.name.to_string()).or_default().pop();
        }
        removed
    }
}
