//! The manual's links resolve, and each page is rendered and compiled once.

use std::fs;
use std::path::{Path, PathBuf};

/// The pages for maintainers, which no `guide` module renders.
const REPOSITORY_PAGES: [&str; 4] = ["architecture", "benchmarks", "hedging-lab", "lab"];

fn resolve_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read_file(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn list_pages(directory: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(resolve_path(directory)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The text of a page without its code blocks.
fn read_prose(path: &Path) -> String {
    read_file(path).split("```").step_by(2).collect()
}

fn list_anchors(path: &Path) -> Vec<String> {
    let prose = read_prose(path).to_lowercase();
    let headings = prose.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_punctuation = |c: char| !c.is_alphanumeric() && !"-_".contains(c);
    headings.map(|(_, title)| title.replace(' ', "-").replace(is_punctuation, "")).collect()
}

#[test]
fn every_relative_link_resolves() {
    let (mut link_count, mut broken_links) = (0, Vec::new());
    for page in [list_pages("docs"), list_pages(".")].concat() {
        let prose = read_prose(&page);
        let targets = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || list_anchors(&path).iter().any(|name| name == anchor);
            if !(path.exists() && (anchor.is_empty() || has_anchor())) {
                broken_links.push(format!("{}: {target}", page.display()));
            }
            link_count += 1;
        }
    }
    assert!(link_count > 100, "link_count is {link_count}");
    assert!(broken_links.is_empty(), "{broken_links:#?}");
}

#[test]
fn every_user_page_is_in_one_guide_and_is_compiled_once() {
    let sources = ["retry-core/src/lib.rs", "retry-aws/src/lib.rs", "docs/doctests.rs"]
        .map(|path| read_file(&resolve_path(path)))
        .concat();
    for page in list_pages("docs") {
        let name = page.file_stem().unwrap().to_str().unwrap();
        let module_count = sources.matches(&format!("pub mod {name} {{}}")).count();
        assert_eq!(module_count, usize::from(!REPOSITORY_PAGES.contains(&name)), "{name}");
        if read_file(&page).replace("```rust,ignore", "").contains("```rust") {
            assert_eq!(sources.matches(&format!("{name}.md\")]")).count(), 1, "{name}");
        }
    }
}
