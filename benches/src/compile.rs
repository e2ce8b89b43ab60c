//! Build time and code size, on crates that are generated under `target/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::timing::{compute_median, measure_seconds};

const FUNCTIONS: usize = 200;
const RUNS: usize = 5;
const COLD_RUNS: usize = 3;

const OURS: &str =
    concat!("retry-core = { path = '", env!("CARGO_MANIFEST_DIR"), "/../retry-core' }");
const BACKON: &str = "backon = '1.7'\nbackon-macros = '1'\nrand = '0.10'";

/// A way to write each function: its dependencies, the error's derive, and the function.
struct Style {
    name: &'static str,
    dependencies: &'static str,
    derive: &'static str,
    function: &'static str,
}

const PLAIN: Style =
    Style { name: "plain", dependencies: "", derive: "", function: "SIGNATURE { BODY }" };

const STYLES: [Style; 3] = [
    Style {
        name: "ours",
        dependencies: OURS,
        derive: "#[derive(retry_core::Transient)] #[transient]",
        function: "#[retry_core::retry(max = 3, base_ms = 200, budget_ms = 4000)] SIGNATURE { BODY }",
    },
    Style {
        name: "backon-attribute",
        dependencies: BACKON,
        derive: "",
        function: "#[backon_macros::backon(backoff = backon::ExponentialBuilder::default, when = is_busy)] SIGNATURE { BODY }",
    },
    Style {
        name: "backon-closure",
        dependencies: BACKON,
        derive: "",
        function: "SIGNATURE { backon::Retryable::retry(|| async { BODY }, backon::ExponentialBuilder::default()).when(is_busy).await }",
    },
];

pub fn run() -> Result<()> {
    let plain = Project::new(&PLAIN, &generate_functions(&PLAIN, FUNCTIONS))?;
    let (plain_time, plain_size) = (plain.rebuild_seconds("build")?, plain.release_kib()?);
    println!(
        "\n{FUNCTIONS} functions, added to {plain_time:.2} s of debug build and {plain_size:.0} KiB of release binary"
    );
    for style in &STYLES {
        let project = Project::new(style, &generate_functions(style, FUNCTIONS))?;
        let (time, size) = (project.rebuild_seconds("build")?, project.release_kib()?);
        println!("  {:32}{:>+7.2} s{:>+7.0} KiB", style.name, time - plain_time, size - plain_size);
    }

    println!("\nthe derive, added to `cargo check`");
    for count in [100, 1000] {
        let check = |derived| {
            Project::new(&STYLES[0], &generate_variants(count, derived))?.rebuild_seconds("check")
        };
        println!("  {count:>4} variants {:>+7.0} ms", (check(true)? - check(false)?) * 1e3);
    }

    println!("\ncold debug build of one function, tokio included");
    for style in [&PLAIN, &STYLES[0], &STYLES[1]] {
        let project = Project::new(style, &generate_functions(style, 1))?;
        let cold = |_| project.run_cargo(&["clean"]).and_then(|_| project.run_cargo(&["build"]));
        println!(
            "  {:32}{:>7.1} s",
            style.name,
            compute_median((0..COLD_RUNS).map(cold).collect::<Result<_>>()?)
        );
    }
    Ok(())
}

fn generate_functions(style: &Style, count: usize) -> String {
    let function = |n| {
        let function = style
            .function
            .replace("SIGNATURE", &format!("async fn f{n}(id: u64) -> Result<u64, Error>"));
        function.replace("BODY", &format!("let value = fetch(id + {n}).await?; Ok(value ^ {n})"))
    };
    let functions: Vec<_> = (0..count).map(function).collect();
    let calls: Vec<_> = (0..count).map(|n| format!("Box::pin(f{n}(1))")).collect();
    format!(
        "#![allow(dead_code)]
        #[derive(Debug)] {} enum Error {{ Busy }}
        fn is_busy(error: &Error) -> bool {{ matches!(error, Error::Busy) }}
        async fn fetch(id: u64) -> Result<u64, Error> {{
            tokio::time::sleep(std::time::Duration::ZERO).await;
            std::hint::black_box(Ok(id))
        }}
        {}
        fn main() {{
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
            let calls: Vec<std::pin::Pin<Box<dyn Future<Output = Result<u64, Error>>>>> = vec![{}];
            for call in calls {{ runtime.block_on(call).unwrap(); }}
        }}",
        style.derive,
        functions.join("\n"),
        calls.join(", "),
    )
}

fn generate_variants(count: usize, derived: bool) -> String {
    let (derive, mark) = if derived {
        ("#[derive(retry_core::Transient)]", "#[transient(when = *_0 > 1)]")
    } else {
        ("", "")
    };
    let variants: Vec<_> = (0..count).map(|n| format!("{mark} V{n}(u8),")).collect();
    format!("#![allow(dead_code)] {derive} enum Error {{ {} }} fn main() {{}}", variants.join("\n"))
}

struct Project {
    package_directory: PathBuf,
    source: String,
}

impl Project {
    fn new(style: &Style, source: &str) -> Result<Self> {
        let package_directory =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/generated").join(style.name);
        let manifest = format!(
            "[workspace]\n[package]\nname = 'generated'\nedition = '2024'\n[profile.release]\nstrip = true\n\
             [dependencies]\ntokio = {{ version = '1', features = ['rt', 'time'] }}\n{}",
            style.dependencies,
        );
        fs::create_dir_all(package_directory.join("src"))?;
        fs::write(package_directory.join("Cargo.toml"), manifest)?;
        let project = Self { package_directory, source: source.to_owned() };
        project.write_source()?;
        project.run_cargo(&["fetch"])?;
        Ok(project)
    }

    fn write_source(&self) -> Result<()> {
        Ok(fs::write(self.package_directory.join("src/main.rs"), &self.source)?)
    }

    /// Returns the seconds that it took.
    fn run_cargo(&self, arguments: &[&str]) -> Result<f64> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&self.package_directory).args(arguments);
        cargo.env("CARGO_INCREMENTAL", "0").env("CARGO_TARGET_DIR", "target");
        let mut result = Ok(String::new());
        let time = measure_seconds(|| result = crate::run_command(&mut cargo));
        result.map(|_| time)
    }

    /// The crate alone, with its dependencies already built.
    fn rebuild_seconds(&self, command: &str) -> Result<f64> {
        self.run_cargo(&[command])?;
        let rebuild = |_| self.write_source().and_then(|()| self.run_cargo(&[command]));
        Ok(compute_median((0..RUNS).map(rebuild).collect::<Result<_>>()?))
    }

    fn release_kib(&self) -> Result<f64> {
        self.run_cargo(&["build", "--release"])?;
        let bytes = fs::metadata(self.package_directory.join("target/release/generated"))?.len();
        Ok(f64::from(u32::try_from(bytes)?) / 1024.0)
    }
}
