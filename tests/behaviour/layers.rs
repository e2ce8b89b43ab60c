//! The modules of each crate import in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The layers of retry-core, each of which imports only from earlier ones.
const LAYERS: [&str; 7] =
    ["model", "context", "runtime", "limits", "telemetry", "call", "classify"];
const INTEGRATIONS: [&str; 8] =
    ["reqwest", "http", "sqlx", "tonic", "tower", "idempotency", "stream", "redis"];

type ModulePath = Vec<String>;

/// The code of each module of `package`, without comments and unit tests.
fn read_modules(package: &str) -> BTreeMap<ModulePath, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(package).join("src");
    let (mut pending, mut modules): (Vec<PathBuf>, _) = (vec![root.clone()], BTreeMap::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let relative_path = path.strip_prefix(&root).unwrap().with_extension("");
            let names = relative_path.iter().map(|name| name.to_str().unwrap().to_owned());
            let source = fs::read_to_string(&path).unwrap();
            let lines = source.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            modules.insert(
                names.filter(|name| name != "mod" && name != "lib").collect(),
                code.join("\n"),
            );
        }
    }
    modules
}

/// The other modules that each module names through `crate::`, `super::` or `self::`.
fn find_imports(package: &str) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
    let modules = read_modules(package);
    let find_module_imports = |(module, code): (&ModulePath, &String)| {
        let paths = code.split(|c: char| !c.is_alphanumeric() && !"_:$".contains(c));
        let imports = paths.filter_map(|path| {
            let mut segments = path.split("::");
            let mut target = match segments.next().filter(|_| path.contains("::"))? {
                "crate" => Vec::new(),
                "self" => module.clone(),
                "super" => module[..module.len() - 1].to_vec(),
                _ => return None,
            };
            for segment in segments {
                if segment == "super" { _ = target.pop() } else { target.push(segment.to_owned()) }
            }
            while !modules.contains_key(&target) {
                target.pop();
            }
            (target != *module).then_some(target)
        });
        (module.clone(), imports.collect())
    };
    modules.iter().map(find_module_imports).collect()
}

#[test]
fn no_crate_has_an_import_cycle() {
    for package in ["retry-core", "retry-macros", "retry-aws"] {
        let mut imports = find_imports(package);
        assert!(imports.values().flatten().count() > 10, "{package}");
        // Removing every module that is not both an importer and imported leaves the cycles.
        loop {
            let earlier = imports.clone();
            imports.retain(|module, targets| {
                targets.retain(|target| earlier.contains_key(target));
                !targets.is_empty() && earlier.values().any(|targets| targets.contains(module))
            });
            if imports == earlier {
                break;
            }
        }
        assert_eq!(imports, BTreeMap::new(), "{package}");
    }
}

#[test]
fn a_layer_imports_only_from_earlier_layers() {
    let find_layer = |module: &ModulePath| {
        LAYERS.iter().position(|layer| module.first().is_some_and(|name| name == layer))
    };
    for (module, targets) in find_imports("retry-core") {
        let Some(layer) = find_layer(&module) else { continue };
        for target in targets {
            assert!(
                find_layer(&target).is_some_and(|other| other <= layer),
                "{module:?} imports {target:?}"
            );
        }
    }
}

#[test]
fn the_core_layers_name_no_integration() {
    for (module, code) in read_modules("retry-core") {
        if module.first().is_some_and(|name| LAYERS[..6].contains(&name.as_str())) {
            for feature in INTEGRATIONS {
                assert!(!code.contains(&format!("feature = \"{feature}")), "{module:?}: {feature}");
            }
        }
    }
}

#[test]
fn only_generated_code_uses_the_private_module() {
    for package in ["retry-core", "retry-aws"] {
        for (module, code) in read_modules(package) {
            let uses_it = |line: &str| line.contains("::__private") && !line.contains("$crate::");
            assert!(!code.lines().any(uses_it), "{package}: {module:?}");
        }
    }
}
