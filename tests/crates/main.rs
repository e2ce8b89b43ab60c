//! What only a crate of its own can show: editions, features, names and lints. Each test wraps a
//! file from `sources/` in a package, and all share one target directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RETRY_CORE: &str = "retry-core = { path = CORE }";
const WITHOUT_TOKIO: &str = "retry-core = { path = CORE, default-features = false }";
const WITH_IO_CRATES: &str = "retry-core = { path = CORE }
async-channel = '2'
async-trait = '0.1'
bytes = '1'
futures-lite = '2'
futures-sink = '0.3'
tokio = { version = '1', features = ['fs', 'io-util', 'macros', 'net', 'sync', 'time'] }";

struct Package(PathBuf);

struct Output {
    is_success: bool,
    messages: String,
}

impl Package {
    /// `CORE` in `dependencies` stands for the path of retry-core.
    fn new(name: &str, source: &str, edition: &str, dependencies: &str) -> Self {
        let package_directory = Self::get_root_directory().join(name);
        let path = format!("{ROOT}/tests/crates/sources/{source}.rs");
        let quoted = |path: &str| toml::Value::from(path).to_string();
        let (main, core) = (quoted(&path), quoted(&format!("{ROOT}/retry-core")));
        let has_main = fs::read_to_string(&path).unwrap().contains("fn main");
        let target = if has_main { "[[bin]]" } else { "[lib]" };
        let manifest = format!(
            "package = {{ name = '{name}', edition = '{edition}' }}\n\
             features = {{ keep = [], retry = [] }}\n\
             profile.dev = {{ debug = false, incremental = false }}\n\
             {target}\nname = '{name}'\npath = {main}\n\
             [workspace]\n[dependencies]\n{}\n",
            dependencies.replace("CORE", &core)
        );
        fs::create_dir_all(&package_directory).unwrap();
        fs::write(package_directory.join("Cargo.toml"), manifest).unwrap();
        // The versions that are already downloaded.
        fs::copy(Path::new(ROOT).join("Cargo.lock"), package_directory.join("Cargo.lock")).unwrap();
        Self(package_directory)
    }

    fn get_root_directory() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("crates")
    }

    fn run_cargo(&self, command: &str, arguments: &[&str]) -> Output {
        let output = Command::new(env!("CARGO"))
            .args([command, "--offline", "--quiet", "--color=never", "--message-format=short"])
            .args(arguments)
            .current_dir(&self.0)
            .env("CARGO_TARGET_DIR", Self::get_root_directory().join("target"))
            .env_remove("RUSTFLAGS")
            .output()
            .unwrap();
        let messages = String::from_utf8(output.stderr).unwrap();
        Output { is_success: output.status.success(), messages }
    }

    #[track_caller]
    fn assert_runs(&self) {
        let Output { is_success, messages } = self.run_cargo("run", &[]);
        assert!(is_success, "{messages}");
    }
}

#[test]
fn retry_core_alone_is_enough_in_every_edition() {
    for edition in ["2018", "2021", "2024"] {
        Package::new(&format!("alone-{edition}"), "alone", edition, RETRY_CORE).assert_runs();
    }
}

#[test]
fn the_dependency_can_have_another_name() {
    Package::new("renamed", "renamed", "2024", "again = { package = 'retry-core', path = CORE }")
        .assert_runs();
}

#[test]
fn blocking_code_and_smol_work_without_tokio() {
    let package =
        Package::new("on-smol", "on_smol", "2024", &format!("{WITHOUT_TOKIO}\nsmol = '2'"));
    package.assert_runs();
    // The lock file also lists the dependencies of other targets.
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(["tree", "--offline"]).current_dir(&package.0).output().unwrap();
    let tree = String::from_utf8(output.stdout).unwrap();
    assert!(tree.contains(" smol v") && !tree.contains(" tokio v"), "{tree}");
}

#[test]
fn async_code_without_a_timer_is_one_error() {
    let Output { messages, .. } =
        Package::new("no-timer", "no_timer", "2024", WITHOUT_TOKIO).run_cargo("build", &[]);
    assert!(messages.contains("no_timer.rs:3:1: error: async code needs a timer"), "{messages}");
    assert!(messages.contains("due to 1 previous error"), "{messages}");
}

#[test]
fn lints_are_those_of_the_plain_function() {
    let package = Package::new("lints", "lints", "2024", RETRY_CORE);
    let lints = |features| {
        let Output { is_success, messages } =
            package.run_cargo("clippy", &["--features", features]);
        assert!(is_success, "{messages}");
        let mut lints: Vec<_> =
            messages.lines().filter(|line| line.contains("lints.rs")).map(str::to_owned).collect();
        lints.sort();
        lints
    };
    let (plain, retried) = (lints(""), lints("retry"));
    let marked = include_str!("sources/lints.rs").matches("// lint").count();
    assert_eq!(plain.len(), marked, "{plain:#?}");
    assert!(plain == retried, "{plain:#?}\n{retried:#?}");
}

#[test]
fn a_body_that_loses_data_compiles_only_with_keep() {
    let package = Package::new("data_loss", "data_loss", "2024", WITH_IO_CRATES);
    let Output { messages, .. } = package.run_cargo("check", &[]);
    let mut failures = Vec::new();
    let mut case_count = 0;
    for (line, number) in include_str!("sources/data_loss.rs").lines().zip(1..) {
        let location = format!("data_loss.rs:{number}:");
        let errors: Vec<_> = messages.lines().filter(|it| it.contains(&location)).collect();
        let option = line.split_whitespace().next().filter(|word| word.starts_with("keep("));
        case_count += usize::from(option.is_some());
        let is_expected = option
            .map_or(errors.is_empty(), |option| errors.iter().any(|error| error.contains(option)));
        if !is_expected {
            failures.push(format!("{number}: {line}\n{}", errors.join("\n")));
        }
    }
    assert!(case_count > 0 && failures.is_empty(), "{}", failures.join("\n"));

    let Output { is_success, messages } = package.run_cargo("check", &["--features", "keep"]);
    assert!(is_success, "{messages}");
}

#[test]
fn a_body_that_loses_no_data_compiles_without_keep() {
    for edition in ["2021", "2024"] {
        let name = format!("no_data_loss_{edition}");
        let package = Package::new(&name, "no_data_loss", edition, WITH_IO_CRATES);
        let Output { is_success, messages } = package.run_cargo("check", &[]);
        assert!(is_success, "{messages}");
    }
}
