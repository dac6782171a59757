//! The one-way imports of `docs/architecture.md`.

use std::{fs, path::Path};

const LAYERS: [&[&str]; 13] = [
    &["error", "text"],
    &["units"],
    &["algorithm", "compress", "network"],
    &["chain", "handshake"],
    &["device", "issue", "tls", "trace"],
    &["capture", "compare", "measure", "peer", "sim"],
    &["scenario"],
    &["explain", "output"],
    &["advice", "diagnose", "lab", "probe", "sweep"],
    &["report"],
    &["render", "study"],
    &["cli"],
    &["api", "fuzzing"],
];

/// Pairs that the layers would allow and the design does not: the engine never sees a certificate.
const KEPT_APART: [(&str, &str); 4] = [("sim", "chain"), ("sim", "issue"), ("sim", "tls"), ("render", "sim")];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// The top-level modules that `source` names after `crate::`, alone or in braces.
fn imports(source: &str) -> Vec<&str> {
    fn word(text: &str) -> &str {
        let text = text.trim_start();
        &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
    }
    let mut found = Vec::new();
    for rest in source.split("crate::").skip(1) {
        found.push(word(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => found.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    found.retain(|name| layer(name).is_some());
    found
}

#[test]
fn imports_are_found_inside_braces() {
    let source = "use crate::{chain::{a, sim}, units::B};\nfn f() { crate::lab::run() }";
    assert_eq!(imports(source), ["chain", "units", "lab"]);
}

#[test]
fn a_module_imports_only_from_the_layers_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let parts: Vec<&str> = relative.iter().map(|part| part.to_str().unwrap()).collect();
        let is_code = path.extension().is_some_and(|extension| extension == "rs");
        if !is_code || parts.contains(&"tests") || matches!(parts[0], "lib" | "main") {
            continue;
        }
        let own = parts[0];
        let own_layer = layer(own).unwrap_or_else(|| panic!("{own} is in no layer"));
        let source = fs::read_to_string(&path).unwrap();
        // Tests may set a module beside any other.
        let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for import in imports(product) {
            if import != own && (layer(import) >= Some(own_layer) || KEPT_APART.contains(&(own, import))) {
                faults.push(format!("{} imports {import}", relative.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
