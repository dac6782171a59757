//! The manual's examples, run again so that they cannot go stale.

#![cfg(unix)]

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use rayon::prelude::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// From the root.
fn pages() -> Vec<PathBuf> {
    let found = walkdir::WalkDir::new(Path::new(ROOT).join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let docs = found.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.map(|path| path.strip_prefix(ROOT).unwrap().into())
        .chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(Into::into))
        .collect()
}

fn read(page: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(page)).unwrap()
}

/// Each command with the lines shown for it; `...` stands for any that are left out.
fn examples(page: &Path) -> Vec<(String, Vec<String>)> {
    let text = read(page).replace("\\\n", "");
    let blocks: Vec<&str> = text.split("```").skip(1).step_by(2).collect();
    let is_hidden = |block: &&&str| !block.starts_with("console") && block.contains("\n$ ");
    assert_eq!(blocks.iter().find(is_hidden), None, "{page:?} shows output that is not run again");
    let example = |example: &str| {
        let mut lines = example.lines().map(String::from);
        (lines.next().unwrap(), lines.collect())
    };
    let blocks = blocks.iter().filter_map(|block| block.strip_prefix("console"));
    blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(example).collect()
}

/// What a command line prints on both streams, with the binary under test first on the path.
fn shell(line: &str, folder: &Path) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_certflight")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap_or_default());
    let script = format!("exec 2>&1; {line}");
    String::from_utf8(
        Command::new("sh").args(["-c", &script]).env("PATH", path).current_dir(folder).output().unwrap().stdout,
    )
    .unwrap()
}

#[test]
fn each_example_prints_what_its_page_shows() {
    pages().par_iter().for_each(|page| {
        let folder = tempfile::tempdir().unwrap();
        for name in ["chains", "examples", "pcaps", "profiles"] {
            symlink(Path::new(ROOT).join(name), folder.path().join(name)).unwrap();
        }
        for (command, shown) in examples(page) {
            let output = shell(&command, folder.path());
            let shows_error = shown.iter().any(|line| line.starts_with("error:"));
            assert_eq!(output.contains("error:"), shows_error, "{page:?}: `{command}` prints\n{output}");
            for passage in shown.split(|line| line == "...").map(|lines| lines.join("\n")) {
                assert!(output.contains(&passage), "{page:?}: `{command}` no longer prints\n{passage}\nbut\n{output}");
            }
        }
    });
}

/// As GitHub makes them from a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    read(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn each_link_leads_to_a_file_and_a_heading_and_the_readme_lists_every_page() {
    for page in pages() {
        let name = page.to_str().unwrap();
        assert!(name == "README.md" || read("README.md").contains(name), "the README does not list {name}");
        for link in
            read(&page).split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|it| !it.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            assert!(Path::new(ROOT).join(&target).exists(), "{name} links to {link}");
            assert!(anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor), "{name} links to {link}");
        }
    }
}
