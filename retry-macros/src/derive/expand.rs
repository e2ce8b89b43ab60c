//! The impl: one `match` for each method, with one arm for each variant that has an answer.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Expr, Field, Generics, Ident, Member, Type, parse_quote};

use super::annotation::{Annotation, Class};
use super::model::{Model, Source, Variant};
use crate::crate_path::CratePath;
use crate::syntax::{
    code, find_ident, find_variable, get_last_segment, get_last_type_argument, mixed_site_span_at,
};

pub fn expand_impl(input: &DeriveInput, model: &Model) -> TokenStream {
    let private = model.krate.private_path(Span::mixed_site());
    let arms = Arms { input, krate: &model.krate };
    // Not hygienic, so that `when` and `after` can name it.
    let this = Ident::new("self", Span::call_site());
    // `rest` is the answer of the variants that have none of their own.
    let method = |name: &str,
                  output: TokenStream,
                  rest: &TokenStream,
                  answer: &dyn Fn(&Variant) -> Option<TokenStream>| {
        let answers: Vec<_> = model.variants.iter().filter_map(answer).collect();
        let rest = (answers.len() < model.variants.len()).then(|| code!(_ => #rest,));
        let name = Ident::new(name, Span::mixed_site());
        (!answers.is_empty() || name == "classify")
            .then(|| code!(fn #name(&#this) -> #output { match *#this { #(#answers)* #rest } }))
    };
    let none = &code!(#private::None);
    let is_uncertain = &code!(#private::Transient::classify(#this) == #private::Class::Uncertain);
    let methods = [
        method("classify", code!(#private::Class), none, &|variant| Some(arms.classify(variant))),
        method("may_have_applied", code!(#private::bool), is_uncertain, &|variant| {
            arms.forward(variant, "may_have_applied")
        }),
        method("is_safe_to_repeat", code!(#private::bool), &code!(false), &|variant| {
            arms.forward(variant, "is_safe_to_repeat")
        }),
        method("retry_after", code!(#private::Option<#private::Duration>), none, &|variant| {
            arms.retry_after(variant)
        }),
        method("category", code!(#private::Option<&'static #private::str>), none, &|variant| {
            Some(arms.category(variant))
        }),
        method("http_status", code!(#private::Option<#private::u16>), none, &|variant| {
            arms.forward(variant, "http_status")
        }),
    ];
    wrap(input, &add_bounds(input, model), &model.krate, &code!(#(#methods)*))
}

/// An impl to stand beside an error, so that uses of the type cause no more.
pub fn expand_stub_impl(input: &DeriveInput, error: Error) -> TokenStream {
    let krate =
        Annotation::find(&input.attrs).ok().flatten().map(|outer| outer.krate).unwrap_or_default();
    let private = krate.private_path(Span::mixed_site());
    let methods = code!(fn classify(&self) -> #private::Class { #private::Class::Permanent });
    let mut output = error.into_compile_error();
    output.extend(wrap(input, &input.generics, &krate, &methods));
    output
}

fn wrap(
    input: &DeriveInput,
    generics: &Generics,
    krate: &CratePath,
    methods: &TokenStream,
) -> TokenStream {
    let (name, private) = (&input.ident, krate.private_path(Span::mixed_site()));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    code! {
        #[automatically_derived]
        impl #parameters #private::Transient for #name #arguments #bounds { #methods }
    }
}

/// Bounds the generic fields that are delegated to, and nothing else.
fn add_bounds(input: &DeriveInput, model: &Model) -> Generics {
    let private = model.krate.private_path(Span::mixed_site());
    let mut generics = input.generics.clone();
    let is_generic = |ty: &Type| {
        input
            .generics
            .type_params()
            .any(|parameter| find_ident(ty, &parameter.ident.to_string()).is_some())
    };
    for variant in &model.variants {
        if let Source::Field(index, None) = variant.source
            && let Some(field) = variant.fields.iter().nth(index)
            && is_generic(&field.ty)
            && !is_recursive(&field.ty, &input.ident)
        {
            let ty = &field.ty;
            generics.make_where_clause().predicates.push(parse_quote!(#ty: #private::Transient));
        }
    }
    generics
}

/// A bound on `Box<Error<T>>`, inside `Error<T>`, would need itself to hold.
fn is_recursive(ty: &Type, name: &Ident) -> bool {
    let is_own = matches!(ty, Type::Path(path) if path.qself.is_none() && path.path.segments.len() == 1)
        && get_last_segment(ty)
            .is_some_and(|segment| segment.ident == *name || segment.ident == "Self");
    is_own || get_last_type_argument(ty).is_some_and(|inner| is_recursive(inner, name))
}

struct Arms<'a> {
    input: &'a DeriveInput,
    krate: &'a CratePath,
}

impl Arms<'_> {
    fn classify(&self, variant: &Variant) -> TokenStream {
        let private = self.krate.private_path(Span::mixed_site());
        let class = match variant.source {
            Source::Fixed(Class::Permanent) => code!(#private::Class::Permanent),
            Source::Fixed(Class::Transient) => code!(#private::Class::Transient),
            Source::Fixed(Class::RateLimited) => code!(#private::Class::RateLimited),
            Source::Fixed(Class::Uncertain) => code!(#private::Class::Uncertain),
            Source::Field(..) => self.delegate_to_field(variant, "classify").unwrap_or_default(),
        };
        match &variant.when {
            Some(when) => self.arm(
                variant,
                Some(when),
                &code!({
                    let __retry_when: #private::bool = #when;
                    if __retry_when { #class } else { #private::Class::Permanent }
                }),
            ),
            None => self.arm(variant, None, &class),
        }
    }

    fn retry_after(&self, variant: &Variant) -> Option<TokenStream> {
        let Some(after) = &variant.after else {
            return Some(self.arm(variant, None, &self.delegate_to_field(variant, "retry_after")?));
        };
        let private = self.krate.private_path(mixed_site_span_at(after));
        let mut hint = quote_spanned!(mixed_site_span_at(after)=> #private::Hint::hint(&(#after)));
        hint.extend(self.delegate_to_field(variant, "retry_after").map(|inner| code!(.or(#inner))));
        Some(self.arm(variant, Some(after), &hint))
    }

    fn category(&self, variant: &Variant) -> TokenStream {
        let (private, name) =
            (self.krate.private_path(Span::mixed_site()), variant.name.unraw().to_string());
        self.arm(variant, None, &code!(#private::Some(#name)))
    }

    fn forward(&self, variant: &Variant, method: &str) -> Option<TokenStream> {
        Some(self.arm(variant, None, &self.delegate_to_field(variant, method)?))
    }

    /// Calls `method` on what the deciding field says, if the variant has one.
    fn delegate_to_field(&self, variant: &Variant, method: &str) -> Option<TokenStream> {
        let Source::Field(index, with) = &variant.source else { return None };
        let ty = &variant.fields.iter().nth(*index)?.ty;
        let span = with.as_ref().map_or(mixed_site_span_at(ty), mixed_site_span_at);
        let (private, method) = (self.krate.private_path(span), Ident::new(method, span));
        Some(if let Some(with) = with {
            quote_spanned!(span=> #private::Transient::#method(&#private::IntoVerdict::into_verdict((#with)(__retry_field))))
        } else {
            quote_spanned!(span=> <#ty as #private::Transient>::#method(__retry_field))
        })
    }

    /// An arm that binds the deciding field, and the fields that the user's `expr` names.
    fn arm(&self, variant: &Variant, expr: Option<&Expr>, answer: &TokenStream) -> TokenStream {
        let bind = |(index, (member, field)): (usize, (Member, &Field))| {
            let name = field.ident.as_ref().map_or(format!("_{index}"), Ident::to_string);
            // The user's own token, so that it resolves inside `macro_rules!` too.
            let referenced_field = expr.and_then(|expr| find_variable(expr, &name));
            let decides = matches!(variant.source, Source::Field(deciding, _) if deciding == index);
            let names = referenced_field
                .map(ToTokens::into_token_stream)
                .into_iter()
                .chain(decides.then(|| code!(__retry_field)));
            let names: Vec<_> = names.collect();
            (!names.is_empty()).then(|| code!(#member: #(ref #names)@*,))
        };
        let bindings = variant.fields.members().zip(variant.fields).enumerate().map(bind);
        let mut name = variant.name.clone();
        name.set_span(mixed_site_span_at(&name));
        let path =
            if matches!(self.input.data, Data::Enum(_)) { code!(Self::#name) } else { code!(Self) };
        code!(#path { #(#bindings)* .. } => #answer,)
    }
}
