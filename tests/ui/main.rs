//! Mistakes that must not compile, one to a file. `TRYBUILD=overwrite` rewrites the snapshots.

use std::fs;
use std::path::PathBuf;

#[test]
fn each_mistake_gives_its_snapshot() {
    trybuild::TestCases::new().compile_fail("tests/ui/*/*.rs");
}

#[test]
fn each_snapshot_is_one_error_that_reads_the_same_everywhere() {
    let snapshots: Vec<_> = list_entries("tests/ui".into())
        .filter(|path| path.is_dir())
        .flat_map(list_entries)
        .filter(|path| path.extension().is_some_and(|extension| extension == "stderr"))
        .collect();
    assert!(!snapshots.is_empty());
    for path in snapshots {
        let (text, path) = (fs::read_to_string(&path).unwrap(), path.display());
        let count_lines_with_prefix =
            |word| text.lines().filter(|line| line.starts_with(word)).count();
        assert_eq!(
            (count_lines_with_prefix("error"), count_lines_with_prefix("warning")),
            (1, 0),
            "errors and warnings in {path}"
        );
        for (phrase, problem) in [
            ("macro panicked", "is a panic"),
            ("attribute panicked", "is a panic"),
            ("derive panicked", "is a panic"),
            ("$RUST", "depends on whether rust-src is installed"),
            ("other types implement trait", "depends on which features are on"),
            ("| impl", "depends on which features are on"),
        ] {
            assert!(!text.contains(phrase), "{path} {problem}");
        }
    }
}

fn list_entries(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path())
}
