//! The variables that a function declares outside the retried code.

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, FnArg, Ident, Local, Pat, ReceiverKind, Stmt, Token, Type};

use crate::syntax::{
    as_variable, collect_bindings, get_last_segment, get_last_type_argument, get_source_name,
    is_primitive, strip_parentheses, strip_type_parentheses,
};

/// An argument, or a `let` before the async block that a function returns.
pub struct Variable<'a> {
    pub name: Ident,
    pub ownership: Ownership,
    /// Its `mut` token. `None` for a `ref` binding, where `mut` applies to the borrow.
    pub mutability: Option<&'a mut Option<Token![mut]>>,
    pub attrs: &'a [Attribute],
    pub declared_type: DeclaredType,
}

impl Variable<'_> {
    pub fn get_mut_token(&self) -> Option<Token![mut]> {
        **self.mutability.as_ref()?
    }
}

/// What the declaration says about a variable's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeclaredType {
    /// A `let` whose type the body may be needed to infer.
    Inferred,
    /// A primitive or a `str`, or a reference to one, which holds no data to consume.
    Scalar,
    /// A standard type such as `String` or `Vec<u8>`, which a shared reference cannot change.
    PlainData,
    Other,
}

impl DeclaredType {
    fn from_type(ty: &Type) -> Self {
        let is_named = |names: &[&str]| {
            get_last_segment(ty).is_some_and(|last| names.iter().any(|name| last.ident == name))
        };
        let from_element = |element: Option<&Type>| match element.map(Self::from_type) {
            Some(Self::Scalar | Self::PlainData) => Self::PlainData,
            _ => Self::Other,
        };
        match strip_type_parentheses(ty) {
            Type::Reference(reference) => Self::from_type(&reference.elem),
            Type::Slice(slice) => from_element(Some(&slice.elem)),
            _ if is_primitive(ty) || is_named(&["str"]) => Self::Scalar,
            _ if is_named(&["String", "Path", "PathBuf", "Duration"]) => Self::PlainData,
            _ if is_named(&["Vec", "Option"]) => from_element(get_last_type_argument(ty)),
            _ => Self::Other,
        }
    }
}

/// Whether a variable owns or borrows its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    Owned,
    /// A shared reference or a primitive.
    Copied,
    Mutable,
    Pinned,
}

impl Ownership {
    fn from_type(ty: &Type) -> Self {
        let is_pin = get_last_segment(ty).is_some_and(|segment| segment.ident == "Pin");
        match strip_type_parentheses(ty) {
            Type::Reference(reference) => Self::from_reference(reference.mutability.is_some()),
            _ if is_pin
                && get_last_type_argument(ty).map(Self::from_type) == Some(Self::Mutable) =>
            {
                Self::Pinned
            }
            _ if is_primitive(ty) => Self::Copied,
            _ => Self::Owned,
        }
    }

    fn from_reference(is_mut: bool) -> Self {
        if is_mut { Self::Mutable } else { Self::Copied }
    }
}

fn describe_type(ty: &Type) -> (Ownership, DeclaredType) {
    (Ownership::from_type(ty), DeclaredType::from_type(ty))
}

fn describe_local(local: &Local, earlier: &[Variable]) -> (Ownership, DeclaredType) {
    match (&local.pat, local.init.as_ref().map(|init| strip_parentheses(&init.expr))) {
        (Pat::Type(typed), _) => (Ownership::from_type(&typed.ty), DeclaredType::Inferred),
        (_, Some(Expr::Reference(to))) => {
            (Ownership::from_reference(to.mutability.is_some()), DeclaredType::Inferred)
        }
        (_, value) => value
            .and_then(as_variable)
            .and_then(|name| earlier.iter().find(|earlier| earlier.name == *name))
            .map_or((Ownership::Owned, DeclaredType::Inferred), |it| {
                (it.ownership, it.declared_type)
            }),
    }
}

/// The variables that are still in scope after `statements`.
pub fn collect_variables<'a>(
    inputs: &'a mut Punctuated<FnArg, Token![,]>,
    statements: impl Iterator<Item = &'a mut Stmt>,
) -> Vec<Variable<'a>> {
    let mut variables: Vec<_> = inputs.iter_mut().flat_map(collect_from_argument).collect();
    for statement in statements {
        let Stmt::Local(local) = statement else { continue };
        let description = describe_local(local, &variables);
        let new = collect_from_pattern(&mut local.pat, description, &local.attrs);
        variables.retain(|old| {
            new.iter().all(|new| get_source_name(&new.name) != get_source_name(&old.name))
        });
        variables.extend(new);
    }
    variables
}

fn collect_from_argument(argument: &mut FnArg) -> Vec<Variable<'_>> {
    match argument {
        FnArg::Typed(typed) => {
            collect_from_pattern(&mut typed.pat, describe_type(&typed.ty), &typed.attrs)
        }
        FnArg::Receiver(receiver) => vec![Variable {
            name: Ident::new("self", receiver.self_token.span),
            ownership: match &receiver.kind {
                ReceiverKind::Reference(_, _, mutability) => {
                    Ownership::from_reference(mutability.is_some())
                }
                ReceiverKind::Typed(_, ty) => Ownership::from_type(ty),
                _ => Ownership::Owned,
            },
            mutability: Some(&mut receiver.mutability),
            attrs: &receiver.attrs,
            declared_type: DeclaredType::Other,
        }],
    }
}

fn collect_from_pattern<'a>(
    pattern: &'a mut Pat,
    (ownership, declared_type): (Ownership, DeclaredType),
    attrs: &'a [Attribute],
) -> Vec<Variable<'a>> {
    let ownership =
        if matches!(pattern, Pat::Reference(_)) { Ownership::Copied } else { ownership };
    let variables = collect_bindings(pattern).into_iter().map(|binding| {
        let (name, is_mut) = (binding.name.clone(), binding.mutability.is_some());
        if binding.is_ref {
            let ownership = Ownership::from_reference(is_mut);
            Variable { name, ownership, mutability: None, attrs, declared_type }
        } else {
            Variable { name, ownership, mutability: Some(binding.mutability), attrs, declared_type }
        }
    });
    variables.collect()
}
