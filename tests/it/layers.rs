//! The rules of `docs/architecture.md` that the compiler does not hold.

use std::{collections::BTreeMap, fs, path::Path};

/// A folder imports only from those before it.
const FOLDERS: [&str; 12] =
    ["base", "pki", "model", "tls", "capture", "scenario", "explain", "tasks", "live", "api", "output", "commands"];

/// What that order would allow and the design does not.
const KEPT_APART: [(&str, &str); 9] = [
    // The engine never sees a certificate.
    ("model", "pki"),
    // What a capture shows owes nothing to the engine.
    ("capture", "sim"),
    ("capture", "trials"),
    // Output computes no result.
    ("output", "sim"),
    ("output", "trials"),
    ("output", "scenario"),
    ("output", "explain"),
    ("output", "capture"),
    ("output", "live"),
];

/// Each file under `src` with its code. Tests are left out: they may set a module beside any other.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let code = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let read = |path: &Path| {
        let name = path.strip_prefix(&root).unwrap().with_extension("").to_str().unwrap().replace('\\', "/");
        (name, fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned())
    };
    code.map(|path| read(&path)).filter(|(name, _)| name.contains('/') && !name.contains("tests")).collect()
}

/// The names in the paths that start with `prefix`, each with how deep in its path it stands.
fn imports<'a>(source: &'a str, prefix: &str) -> Vec<(&'a str, usize)> {
    let mut found = Vec::new();
    for rest in source.split(prefix).skip(1) {
        let (mut starts, mut depth) = (Vec::new(), 0);
        for piece in rest.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
            let name = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
            found.extend((!name.is_empty()).then_some((name, depth / 2)));
            match piece.chars().last() {
                Some(':') => depth += 1,
                Some('{') => starts.push(depth),
                Some('}') => drop(starts.pop()),
                Some(',') => depth = starts.last().copied().unwrap_or(0),
                _ => {}
            }
            if starts.is_empty() && !piece.ends_with(':') {
                break;
            }
        }
    }
    found
}

#[test]
fn imports_are_found_inside_braces() {
    let source = "use crate::{a::{b, c}, d::E};\nfn f() { crate::g::run() }";
    assert_eq!(imports(source, "crate::"), [("a", 0), ("b", 1), ("c", 1), ("d", 0), ("E", 1), ("g", 0), ("run", 1)]);
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    let place = |name: &str| FOLDERS.iter().position(|&folder| folder == name);
    let mut faults = Vec::new();
    for (name, source) in sources() {
        let own = name.split('/').next().unwrap();
        assert!(place(own).is_some(), "{own} is not in the architecture");
        for (import, depth) in imports(&source, "crate::") {
            if depth == 0 && place(import) > place(own) || depth < 2 && KEPT_APART.contains(&(own, import)) {
                faults.push(format!("{name} imports {import}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_files_of_the_diagnosis_import_one_another_in_no_circle() {
    let sources = sources();
    let own = sources.iter().filter_map(|(name, source)| Some((name.strip_prefix("explain/observed/")?, source)));
    let mut left: BTreeMap<&str, _> = own.map(|(name, source)| (name, imports(source, "super::"))).collect();
    assert!(left.len() > 10);
    while let Some((&free, _)) =
        left.iter().find(|(_, needs)| needs.iter().all(|&(name, depth)| depth > 0 || !left.contains_key(name)))
    {
        left.remove(free);
    }
    assert!(left.is_empty(), "{:?}", left.keys());
}
