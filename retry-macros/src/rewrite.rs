//! Rewrites of the user's code that do not depend on how it uses its variables.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Item, Macro};

use crate::syntax::find_ident;

/// Removes the invisible parentheses around `macro_rules!` arguments, so that syn prints real ones
/// where they matter. The compiler ignores them in a macro's output: `$n * 2` would be `1 + 1 * 2`.
pub struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr
            && group.attrs.is_empty()
        {
            *expr = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
        }
    }
}

/// [`Ungroup`] for a group among tokens that are rebuilt.
pub fn get_delimiter(group: &Group) -> Delimiter {
    let is_operation = || {
        matches!(syn::parse2(group.stream()), Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_)))
    };
    match group.delimiter() {
        Delimiter::None if is_operation() => Delimiter::Parenthesis,
        other => other,
    }
}

/// Replaces the value `self` with another name.
pub struct RenameSelf<'a>(pub &'a Ident);

impl RenameSelf<'_> {
    fn rename(&self, ident: &mut Ident) {
        if ident == "self" {
            *ident = Ident::new(&self.0.to_string(), self.0.span().located_at(ident.span()));
        }
    }

    fn rename_in_tokens(&self, tokens: TokenStream) -> TokenStream {
        if find_ident(&tokens, "self").is_none() {
            return tokens;
        }
        let mut tokens: Vec<_> = tokens.into_iter().collect();
        for index in 0..tokens.len() {
            let starts_path = matches!(tokens.get(index + 1), Some(TokenTree::Punct(next)) if next.as_char() == ':');
            match &mut tokens[index] {
                TokenTree::Ident(ident) if !starts_path => self.rename(ident),
                TokenTree::Group(group) => {
                    let span = group.span();
                    *group =
                        Group::new(get_delimiter(group), self.rename_in_tokens(group.stream()));
                    group.set_span(span);
                }
                _ => {}
            }
        }
        tokens.into_iter().collect()
    }
}

impl VisitMut for RenameSelf<'_> {
    fn visit_expr_path_mut(&mut self, path: &mut syn::ExprPath) {
        if path.path.segments.len() == 1 {
            self.rename(&mut path.path.segments[0].ident);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        call.tokens = self.rename_in_tokens(std::mem::take(&mut call.tokens));
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        // Other items have a `self` of their own, or none.
        if let Item::Macro(definition) = item {
            self.visit_macro_mut(&mut definition.mac);
        }
    }
}
