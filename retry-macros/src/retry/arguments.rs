//! Gives every attempt the arguments as the caller passed them.
//!
//! ```text
//! fn send(body: String, mut tags: Vec<Tag>, out: &mut Log, id: Id)   // `body` is consumed
//! fn send(mut body: String, mut tags: Vec<Tag>, out: &mut Log, id: Id)
//!     // and at the start of each attempt:
//!     let body = clone_argument(&mut body);
//!     let mut tags = clone_argument(&mut tags);
//!     let _ = &mut *out;
//! ```

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Block, Error, Ident, Result, Stmt, Token};

use super::mode::Mode;
use super::options::Options;
use super::usage::{self, Environment, Treatment, Usage};
use super::variable::{DeclaredType, Ownership, Variable};
use crate::errors::{self, error_if_present};
use crate::rewrite::RenameSelf;
use crate::syntax::{
    code, find_ident, find_variable, get_source_name, is_constant, mixed_site_span_at,
};

/// The variables around the retried code.
pub enum OuterVariables<'a> {
    Known(Vec<Variable<'a>>),
    /// `retry_block!` sees only its own tokens.
    Unknown,
}

#[derive(Default)]
pub struct Prepared {
    /// Statements for before the loop, which are only type-checked.
    pub probes: TokenStream,
    /// Statements for the start of each attempt.
    pub preamble: TokenStream,
    /// The variables that an attempt or a hook may borrow mutably.
    pub exclusive: Vec<String>,
}

pub fn prepare(
    options: &Options,
    mode: Mode,
    outer: OuterVariables,
    body: &mut Block,
) -> Result<Prepared> {
    let rules = Rules { options, mode, usage: usage::analyze(body), body: quote!(#body) };
    let (variables, is_block) = match outer {
        OuterVariables::Known(variables) => (variables, false),
        OuterVariables::Unknown => (Vec::new(), true),
    };
    rules.check_names(&variables, is_block)?;
    let environment = rules.build_environment(&variables, is_block);
    let (mut probes, partly_cloned) = usage::rewrite(body, &environment)?;

    let mut prepared = Prepared::default();
    if !partly_cloned.is_empty() {
        let private = options.krate.private_path(Span::mixed_site());
        prepared.preamble = code!(use #private::CloneField as _;);
    }
    for mut variable in variables {
        // Otherwise clippy would suggest a reference for an argument that the plain function moves.
        if partly_cloned.contains(&variable.name.to_string())
            && let Some(mutability) = &mut variable.mutability
            && mutability.is_none()
            && variable.name != "self"
        {
            let (name, span) = (&variable.name, mixed_site_span_at(&variable.name));
            let cfgs = variable.attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
            **mutability = Some(Token![mut](span));
            probes.extend(quote_spanned!(span=> #(#cfgs)* let _ = &mut #name;));
        } else {
            rules.check_shareable(&variable)?;
            rules.rebind(variable, &mut body.stmts, &mut prepared);
        }
    }
    if !probes.is_empty() {
        prepared.probes = code!(if false { #probes });
    }
    Ok(prepared)
}

struct Rules<'a> {
    options: &'a Options,
    mode: Mode,
    usage: Usage,
    body: TokenStream,
}

impl Rules<'_> {
    fn is_kept(&self, name: &Ident) -> bool {
        self.options.keep.iter().any(|kept| get_source_name(kept) == get_source_name(name))
    }

    fn is_used(&self, variable: &Variable) -> bool {
        let name = variable.name.to_string();
        // To miss a use of a `mut` variable would let its changes through, so any mention counts.
        self.usage.used.contains(&name)
            || variable.get_mut_token().is_some() && find_variable(&self.body, &name).is_some()
    }

    /// Whether each attempt rebinds the variable to a clone, a copy or a reborrow.
    fn is_rebound(&self, variable: &Variable) -> bool {
        let is_kept = self.is_kept(&variable.name);
        let is_reset = variable.get_mut_token().is_some() && !is_kept;
        let is_consumed = self.usage.consumed.contains(&variable.name.to_string());
        let is_dropped = self.usage.dropped.contains(&variable.name.to_string());
        self.is_used(variable)
            && match variable.ownership {
                Ownership::Owned if is_kept => is_dropped && variable.get_mut_token().is_none(),
                Ownership::Copied => is_reset,
                Ownership::Mutable if variable.name == "self" && self.usage.formats_self => false,
                Ownership::Owned | Ownership::Mutable => is_reset || is_consumed,
                Ownership::Pinned => true,
            }
    }

    fn get_treatment(&self, variable: &Variable) -> Treatment {
        let is_self = get_source_name(&variable.name) == "self";
        let is_kept = self.is_kept(&variable.name);
        match variable.ownership {
            _ if variable.declared_type == DeclaredType::Scalar => Treatment::Unchecked,
            Ownership::Owned if is_kept && !self.is_rebound(variable) => Treatment::KeptOwned,
            _ if is_kept => Treatment::Unchecked,
            Ownership::Owned if self.is_rebound(variable) => Treatment::Cloned,
            Ownership::Owned => Treatment::Owned,
            Ownership::Copied if self.is_rebound(variable) => Treatment::CopiedReference,
            Ownership::Copied => Treatment::SharedReference,
            Ownership::Mutable | Ownership::Pinned if is_self => Treatment::MutableSelf,
            Ownership::Mutable | Ownership::Pinned => Treatment::MutableReference,
        }
    }

    fn build_environment(&self, variables: &[Variable], is_block: bool) -> Environment<'_> {
        let mut treatments: HashMap<_, _> = variables
            .iter()
            .map(|it| (get_source_name(&it.name), self.get_treatment(it)))
            .collect();
        for kept in &self.options.keep {
            treatments.entry(get_source_name(kept)).or_insert(Treatment::Unchecked);
        }
        // A `cfg` may remove a field together with its uses, so then each probe stays at its use.
        let has_cfg = find_ident(&self.body, "cfg").is_some();
        let hoistable = variables
            .iter()
            .filter(|it| it.declared_type != DeclaredType::Inferred && !has_cfg)
            .filter(|it| !it.attrs.iter().any(|attr| attr.path().is_ident("cfg")))
            .map(|variable| variable.name.to_string())
            .collect();
        let plain_data = variables
            .iter()
            .filter(|variable| variable.declared_type == DeclaredType::PlainData)
            .map(|variable| variable.name.to_string())
            .collect();
        Environment { krate: &self.options.krate, treatments, hoistable, plain_data, is_block }
    }

    /// Rejects a variable that the two attempts of a hedged call would both borrow mutably.
    fn check_shareable(&self, variable: &Variable) -> Result<()> {
        let Some(hedge) = &self.options.hedge else { return Ok(()) };
        let is_mutable = matches!(variable.ownership, Ownership::Mutable | Ownership::Pinned)
            || (variable.get_mut_token().is_some() && self.is_kept(&variable.name));
        let message = format!(
            "`{}` runs two attempts at once, so they cannot borrow `{}` mutably; take it by shared reference, or remove `{0}`",
            hedge.key,
            get_source_name(&variable.name),
        );
        error_if_present((is_mutable && self.is_used(variable)).then_some(&variable.name), &message)
    }

    fn rebind(&self, variable: Variable, body: &mut [Stmt], prepared: &mut Prepared) {
        let (is_used, is_rebound) = (self.is_used(&variable), self.is_rebound(&variable));
        let user_mut = variable.get_mut_token();
        let Variable { name, ownership, mutability, attrs, .. } = variable;
        let (text, span) = (name.to_string(), mixed_site_span_at(&name));
        let is_in_hook = self.options.hooks().any(|hook| find_variable(hook, &text).is_some());
        let is_exclusive = is_rebound
            || user_mut.is_some()
            || matches!(ownership, Ownership::Mutable | Ownership::Pinned);
        if is_exclusive && (is_used || is_in_hook) {
            prepared.exclusive.push(text);
        }

        let private = self.options.krate.private_path(span);
        let value = match ownership {
            // Two attempts of a hedged call borrow it at once.
            Ownership::Owned if self.options.hedge.is_some() => {
                quote_spanned!(span=> #private::CloneArgument::clone_for_attempt(&#name))
            }
            Ownership::Owned if is_rebound => {
                quote_spanned!(span=> #private::clone_argument(&mut #name))
            }
            Ownership::Owned => quote_spanned!(span=> &mut #name),
            Ownership::Copied => quote_spanned!(span=> #name),
            Ownership::Mutable => quote_spanned!(span=> &mut *#name),
            Ownership::Pinned => quote_spanned!(span=> #private::Pin::as_mut(&mut #name)),
        };
        let pattern = if is_rebound {
            // The user's `mut` moves inside, with its lints, unless it may be there for a hook.
            let our_mut = Token![mut](span);
            let inner_mut = user_mut.map(|token| if is_in_hook { our_mut } else { token });
            if let Some(outer_mut) = mutability {
                *outer_mut = match ownership {
                    Ownership::Owned if self.options.hedge.is_some() => {
                        inner_mut.filter(|_| is_in_hook)
                    }
                    Ownership::Owned | Ownership::Pinned => Some(our_mut),
                    Ownership::Copied | Ownership::Mutable => inner_mut.filter(|_| is_in_hook),
                };
            }
            let inner = if name == "self" { rename_self(body) } else { name };
            quote!(#inner_mut #inner)
        } else if is_used
            && is_exclusive
            && ownership != Ownership::Copied
            && self.mode == Mode::Async
        {
            // Capturing `&mut`, even to read, keeps the future `Send` when the type is not `Sync`.
            quote_spanned!(span=> _)
        } else {
            return;
        };
        let cfgs = attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
        prepared.preamble.extend(quote_spanned!(span=> #(#cfgs)* let #pattern = #value;));
    }

    fn check_names(&self, known: &[Variable], is_block: bool) -> Result<()> {
        let find_known = |name: &Ident| {
            known.iter().find(|it| get_source_name(&it.name) == get_source_name(name))
        };
        if let Some(name) = self.options.attempt.as_ref().filter(|name| find_known(name).is_some())
        {
            let message = format!("`{name}` would shadow an argument; choose another name");
            return Err(Error::new(name.span(), message));
        }
        for kept in &self.options.keep {
            let is_used = self.usage.used.contains(&kept.to_string());
            if find_known(kept).is_none() && !(is_used && (is_block || is_constant(kept))) {
                return Err(build_unknown_argument_error(kept, known));
            }
        }
        let changed_self = known.iter().find(|variable| {
            get_source_name(&variable.name) == "self"
                && variable.ownership == Ownership::Owned
                && !self.is_kept(&variable.name)
        });
        error_if_present(
            changed_self.and_then(Variable::get_mut_token),
            "mutations of `mut self` persist across attempts; add `keep(self)`, or use `retry_block!`",
        )
    }
}

/// `self` cannot be shadowed, so the body gets its copy under another name.
fn rename_self(body: &mut [Stmt]) -> Ident {
    let name = Ident::new("__retry_self", Span::mixed_site());
    for statement in body {
        RenameSelf(&name).visit_stmt_mut(statement);
    }
    name
}

fn build_unknown_argument_error(kept: &Ident, known: &[Variable]) -> Error {
    let names: Vec<_> = known.iter().map(|variable| get_source_name(&variable.name)).collect();
    if names.is_empty() {
        return Error::new(
            kept.span(),
            format!("the body does not use `{kept}`; remove it from `keep(..)`"),
        );
    }
    errors::build_unknown_name_error(
        "argument",
        kept,
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
    )
}
