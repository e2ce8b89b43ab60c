//! The rule for each variant, with defaults applied and the annotations validated.

use syn::{Data, DeriveInput, Error, Expr, Fields, Ident, Result};

use super::annotation::{Annotation, Class};
use crate::crate_path::CratePath;
use crate::errors::error_if_present;

pub struct Model<'a> {
    pub krate: CratePath,
    pub variants: Vec<Variant<'a>>,
}

/// A variant, or a whole struct.
pub struct Variant<'a> {
    pub name: &'a Ident,
    pub fields: &'a Fields,
    pub source: Source,
    pub when: Option<Expr>,
    pub after: Option<Expr>,
}

/// What decides the class.
pub enum Source {
    Fixed(Class),
    /// The field at this index, through the function if there is one.
    Field(usize, Option<Box<Expr>>),
}

impl<'a> Model<'a> {
    pub fn new(input: &'a DeriveInput) -> Result<Self> {
        let mut outer = Annotation::find(&input.attrs)?;
        let krate =
            outer.as_mut().map(|outer| std::mem::take(&mut outer.krate)).unwrap_or_default();
        // `crate` or `explicit` alone chooses no class.
        let explicit = outer.as_ref().and_then(|outer| outer.keys.get("explicit").cloned());
        let outer = outer.filter(|outer| {
            outer.keys.iter().next().is_none()
                || outer.keys.iter().any(|key| key != "crate" && key != "explicit")
        });
        let variants = match &input.data {
            Data::Union(union) => {
                return Err(Error::new(
                    union.union_token.span,
                    "a union cannot derive `Transient`; implement it manually",
                ));
            }
            Data::Struct(data) => {
                error_if_present(explicit, "`explicit` is for enums; remove it")?;
                let variant = Variant::new(&input.ident, &data.fields, outer)?;
                vec![variant.ok_or_else(|| build_never_retried_error(input, "the struct"))?]
            }
            Data::Enum(data) => resolve_variants(input, data, outer.as_ref(), explicit.is_some())?,
        };
        Ok(Self { krate, variants })
    }
}

fn resolve_variants<'a>(
    input: &DeriveInput,
    data: &'a syn::DataEnum,
    default: Option<&Annotation>,
    is_explicit: bool,
) -> Result<Vec<Variant<'a>>> {
    if let Some(default) = default {
        default.reject_options(&["when", "after", "transparent", "with"], "on a variant")?;
        error_if_present(
            is_explicit.then_some(default.attr),
            "with `explicit` no variant takes a default; remove the class, or `explicit`",
        )?;
    }
    let mut is_annotated = default.is_some() || data.variants.is_empty();
    let resolve = |variant: &'a syn::Variant| {
        let (name, fields) = (&variant.ident, &variant.fields);
        let annotation = Annotation::find(&variant.attrs)?;
        annotation.iter().try_for_each(|annotation| {
            annotation.reject_options(&["explicit", "crate"], "on the enum")
        })?;
        let marked = Variant::new(name, fields, annotation)?;
        is_annotated |= marked.is_some();
        error_if_present(
            (is_explicit && marked.is_none()).then_some(name),
            "the enum is `explicit`; mark this variant `#[transient]` or `#[permanent]`",
        )?;
        let source = Source::Fixed(default.map_or(Class::Permanent, |default| default.class));
        Ok(marked.unwrap_or(Variant { name, fields, source, when: None, after: None }))
    };
    let variants = data.variants.iter().map(resolve).collect::<Result<_>>()?;
    if is_annotated {
        Ok(variants)
    } else {
        Err(build_never_retried_error(input, "at least one variant"))
    }
}

fn build_never_retried_error(input: &DeriveInput, what: &str) -> Error {
    let message = format!(
        "`{}` would never be retried; mark {what} `#[transient]`, or `#[permanent]` if that is intended",
        input.ident
    );
    Error::new(input.ident.span(), message)
}

impl<'a> Variant<'a> {
    /// `None` if neither it nor a field is annotated.
    fn new(
        name: &'a Ident,
        fields: &'a Fields,
        annotation: Option<Annotation>,
    ) -> Result<Option<Self>> {
        let source = match (find_annotated_field(fields)?, &annotation) {
            (None, None) => return Ok(None),
            (Some((index, field)), _) => {
                // The variant may still add `when` or `after`, or say `transparent` again.
                let chooses_class = annotation.as_ref().is_some_and(|outer| {
                    outer.class != Class::Transient
                        || outer.with.is_some()
                        || outer.keys.iter().next().is_none()
                });
                error_if_present(
                    chooses_class.then_some(field.attr),
                    "this field's `#[transient(..)]` conflicts with the class on its variant or struct; remove one",
                )?;
                Source::Field(index, field.with.map(Box::new))
            }
            (None, Some(annotation)) => match (annotation.get_delegation_key(), fields.len()) {
                (None, _) => Source::Fixed(annotation.class),
                (Some(_), 1) => Source::Field(0, annotation.with.clone().map(Box::new)),
                (Some(key), 0) => {
                    return Err(Error::new(
                        key.span(),
                        format!("`{key}` requires a field to delegate to; specify a class instead"),
                    ));
                }
                (Some(key), _) => {
                    return Err(Error::new(
                        key.span(),
                        format!(
                            "`{key}` is ambiguous with several fields; move it to the field to delegate to"
                        ),
                    ));
                }
            },
        };
        let (when, after) =
            annotation.map_or((None, None), |annotation| (annotation.when, annotation.after));
        Ok(Some(Self { name, fields, source, when, after }))
    }
}

fn find_annotated_field(fields: &Fields) -> Result<Option<(usize, Annotation<'_>)>> {
    let mut marked = None;
    for (index, field) in fields.iter().enumerate() {
        let Some(annotation) = Annotation::find(&field.attrs)? else { continue };
        annotation.reject_options(
            &["when", "after", "rate_limited", "uncertain"],
            "on the variant or struct",
        )?;
        annotation.reject_options(&["explicit", "crate"], "on the type")?;
        let attr = annotation.attr;
        error_if_present(
            annotation.get_delegation_key().is_none().then_some(attr),
            "a field takes `#[transient(transparent)]` or `#[transient(with = ..)]`; a class belongs on the variant or struct",
        )?;
        error_if_present(
            marked.replace((index, annotation)).map(|_| attr),
            "only one field can be delegated to; remove one of the two annotations",
        )?;
    }
    Ok(marked)
}
