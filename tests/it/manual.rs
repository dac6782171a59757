//! The manual's examples, run again so that they cannot go stale.

#![cfg(unix)]

use std::{env, fs, path::Path, process::Command};

/// Pages whose `console` blocks are deterministic. Measurements stand in `sh` blocks.
const PAGES: [&str; 8] = [
    "docs/eap.md",
    "README.md",
    "docs/replay.md",
    "docs/analyze.md",
    "docs/migration.md",
    "docs/programs.md",
    "docs/claims.md",
    "docs/sweep.md",
];

fn read(page: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap()
}

/// Each command with the lines shown for it; `...` stands for any that are left out.
fn examples(page: &str) -> Vec<(String, Vec<String>)> {
    let text = read(page).replace("\\\n", "");
    let blocks = text.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let example = |example: &str| {
        let mut lines = example.lines().map(String::from);
        (lines.next().unwrap(), lines.collect())
    };
    blocks.flat_map(|block| block.split("$ ").skip(1)).map(example).collect()
}

/// What a command line prints, with the binary under test first on the path.
fn shell(line: &str) -> String {
    let folder = Path::new(env!("CARGO_BIN_EXE_certflight")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap_or_default());
    let output = Command::new("sh")
        .args(["-c", line])
        .env("PATH", path)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_example_prints_what_its_page_shows() {
    for page in PAGES {
        let examples = examples(page);
        assert!(!examples.is_empty(), "{page} has no example");
        for (command, shown) in examples {
            let output = shell(&command);
            for passage in shown.split(|line| line == "...").map(|lines| lines.join("\n")) {
                assert!(output.contains(&passage), "{page}: `{command}` no longer prints\n{passage}\nbut\n{output}");
            }
        }
    }
}

#[test]
fn each_link_between_pages_leads_to_a_file_and_the_readme_lists_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let names = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let docs: Vec<String> = names.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}")).collect();
    for page in docs.iter().map(String::as_str).chain(["README.md"]) {
        assert!(page == "README.md" || read("README.md").contains(page), "the README does not list {page}");
        for target in read(page).split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap()) {
            let is_there =
                target.contains("://") || root.join(page).with_file_name(target).exists() || target.is_empty();
            assert!(is_there, "{page} links to {target}");
        }
    }
}
