//! Renders the manual's Markdown pages as the documentation of a `guide` module.
//!
//! The pages link to each other by file name, which works in the repository and not in rustdoc.

use std::path::PathBuf;
use std::{env, fs};

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Error, Item, ItemMod, Result, UseTree, parse_quote};

/// Documents each module in `guide` with the page of the same name in the package's `docs`
/// directory. A page can link to those modules, and to any that `guide` imports.
pub(crate) fn include_pages(guide: TokenStream) -> Result<TokenStream> {
    let mut guide: ItemMod = syn::parse2(guide)?;
    let items = guide.content.as_mut().map(|(_, items)| &mut items[..]).unwrap_or_default();
    let page_names: Vec<String> = items.iter().flat_map(list_declared_names).collect();
    let directory = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());

    for item in items {
        let Item::Mod(page) = item else { continue };
        let path = directory.join(format!("docs/{}.md", page.ident)).display().to_string();
        let markdown = fs::read_to_string(&path).map_err(|error| {
            Error::new(page.ident.span(), format!("cannot read `{path}`: {error}"))
        })?;
        let (name, text) = (&page.ident, rewrite_links(&markdown, &page_names));
        *page = parse_quote! {
            #[doc = #text]
            pub mod #name {
                // Makes cargo run rustdoc again when the page changes.
                const _: &str = include_str!(#path);
            }
        };
    }
    Ok(guide.into_token_stream())
}

fn list_declared_names(item: &Item) -> Vec<String> {
    match item {
        Item::Mod(module) => vec![module.ident.to_string()],
        Item::Use(import) => list_imported_names(&import.tree),
        _ => Vec::new(),
    }
}

fn list_imported_names(tree: &UseTree) -> Vec<String> {
    match tree {
        UseTree::Name(name) => vec![name.ident.to_string()],
        UseTree::Path(path) => list_imported_names(&path.tree),
        UseTree::Group(group) => group.items.iter().flat_map(list_imported_names).collect(),
        _ => Vec::new(),
    }
}

/// Rewrites each relative link outside a code block.
fn rewrite_links(markdown: &str, page_names: &[String]) -> String {
    let mut output = String::new();
    for (index, mut rest) in markdown.split_inclusive("```").enumerate() {
        while index % 2 == 0
            && let Some((before, after)) = rest.split_once("](")
            && let Some((target, after)) = after.split_once(')')
        {
            output.push_str(before);
            close_link(&mut output, target, page_names);
            rest = after;
        }
        output.push_str(rest);
    }
    output
}

/// Ends the link whose text is at the end of `output`. A link to one of `page_names` becomes an
/// intra-doc link. Any other file has no rendered page, so its link becomes text with the path.
fn close_link(output: &mut String, target: &str, page_names: &[String]) {
    let (file, fragment) = target.split_at(target.find('#').unwrap_or(target.len()));
    let page_name = page_names.iter().find(|name| file.strip_suffix(".md") == Some(name));
    let suffix = if file.is_empty() || file.contains("://") {
        format!("]({target})")
    } else if let Some(name) = page_name {
        format!("](crate::guide::{name}{fragment})")
    } else {
        if let Some(start) = output.rfind('[') {
            output.remove(start);
        }
        let path = file.strip_prefix("../").map_or_else(|| format!("docs/{file}"), String::from);
        format!(" (`{path}` in the repository)")
    };
    output.push_str(&suffix);
}

#[cfg(test)]
mod tests {
    use super::rewrite_links;

    #[test]
    fn links_are_rewritten_for_rustdoc() {
        let unchanged = "[a](#b) [c](https://example.com/d.md)\n```rust\nhooks[0](http.md)\n```\n";
        for (markdown, expected) in [
            (unchanged, unchanged),
            ("[a](http.md), [b](http.md#c)", "[a](crate::guide::http), [b](crate::guide::http#c)"),
            ("```\n```\n[a](http.md)", "```\n```\n[a](crate::guide::http)"),
            ("[the\nlab](lab.md#sweep).", "the\nlab (`docs/lab.md` in the repository)."),
            ("[It](../examples/a.rs)", "It (`examples/a.rs` in the repository)"),
        ] {
            assert_eq!(rewrite_links(markdown, &["http".to_owned()]), expected);
        }
    }
}
