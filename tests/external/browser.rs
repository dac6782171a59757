//! The HTML reports in headless Chromium.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use libtest_mimic::Trial;
use serde_json::Value;
use tempfile::TempDir;

use crate::{common, needs};

const OFFLINE: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
const MIGRATION: &str = "analyze chains/mldsa44.pem --to ml-dsa-65 --loss 2% --drop s3 --app mqtt \
    --client-device profiles/cortex-m4.toml";

pub fn tests() -> Vec<Trial> {
    let chromium = needs::program("chromium");
    vec![
        needs::test("an_analysis_reads_on_a_phone_and_a_desktop", &chromium, an_analysis_reads),
        needs::test("a_sweep_reads_on_a_phone_and_a_desktop", &chromium, a_sweep_reads),
        needs::test("a_replay_reads_on_a_phone_and_a_desktop", &chromium, a_replay_reads),
        needs::test("a_plan_and_the_catalogue_read_on_a_phone_and_a_desktop", &chromium, a_plan_and_the_catalogue_read),
        needs::test("markup_in_a_name_is_shown_and_not_obeyed", &chromium, markup_is_shown),
        needs::test("a_page_and_its_figures_follow_a_dark_screen", &chromium, a_page_follows_a_dark_screen),
        needs::test("a_page_prints", &chromium, a_page_prints),
    ]
}

fn an_analysis_reads(chromium: PathBuf) {
    let figures = ["segments", "bytes", "compression", "ladder", "latency", "compute"];
    Page::of(&chromium, MIGRATION).assert_sound(&figures);
    Page::of(&chromium, "analyze --transport quic").assert_sound(&["amplification", "bytes", "ladder-3"]);
    Page::of(&chromium, "analyze chains/p256.pem chains/slhroot.pem").assert_sound(&["round-trips", "segments"]);
}

fn a_sweep_reads(chromium: PathBuf) {
    let command = "sweep chains/mldsa65.pem --mtu 1280,1500,9000 --initcwnd 4..24 --loss 0,2% --trials 1000";
    Page::of(&chromium, command).assert_sound(&["grid-1", "grid-2", "latency-1"]);
}

fn a_replay_reads(chromium: PathBuf) {
    Page::of(&chromium, "replay pcaps/stacks/openssl-large.pcap").assert_sound(&["causes", "time-1", "ladder-2"]);
}

fn a_plan_and_the_catalogue_read(chromium: PathBuf) {
    let plan = Page::of(&chromium, "rollout examples/estate/estate.toml --to ml-dsa-65").assert_sound(&["links"]);
    assert!(plan.contains("ledger") && plan.contains("Step 3"), "{plan}");
    assert!(Page::of(&chromium, "programs").assert_sound(&[]).contains("debian13"));
}

fn markup_is_shown(chromium: PathBuf) {
    const NAME: &str = "\"><img src=x onerror=alert(1)>&amp;<script>";
    let folder = TempDir::new().unwrap();
    let file = folder.path().join(NAME);
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/chains/p256.pem"), &file).unwrap();
    let page = Page::from_words(&chromium, &["analyze", file.to_str().unwrap(), "chains/p256.pem"]);
    assert!(page.assert_sound(&["bytes"]).contains(NAME));
}

fn a_page_follows_a_dark_screen(chromium: PathBuf) {
    let page = Page::of(&chromium, "analyze chains/p256.pem");
    let [light, dark] =
        [1, 0].map(|scheme| page.inspect(&[&format!("--blink-settings=preferredColorScheme={scheme}")]));
    assert_ne!(light[0]["background"], dark[0]["background"]);
    for view in light.iter().chain(&dark) {
        assert_eq!(view["background"], view["figure_background"]);
    }
}

fn a_page_prints(chromium: PathBuf) {
    let page = Page::of(&chromium, MIGRATION);
    page.open("page.html", &["--print-to-pdf=page.pdf"]);
    let printed = fs::read(page.folder.path().join("page.pdf")).unwrap();
    let sheets = String::from_utf8_lossy(&printed).matches("/Type /Page\n").count();
    // About a sheet for each section, with the top and the long list of fixes on top of that.
    let sections = fs::read_to_string(page.folder.path().join("page.html")).unwrap().matches("<h2").count();
    assert!((3..=sections + 3).contains(&sheets), "{sheets} sheets for {sections} sections");
}

struct Page {
    chromium: PathBuf,
    folder: TempDir,
}

impl Page {
    fn of(chromium: &Path, command: &str) -> Self {
        Self::from_words(chromium, &command.split_whitespace().collect::<Vec<_>>())
    }

    fn from_words(chromium: &Path, words: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        common::text(&[words, &["--html", folder.path().join("page.html").to_str().unwrap()]].concat());
        fs::write(folder.path().join("inspect.html"), include_str!("../data/browser/inspect.html")).unwrap();
        Self { chromium: chromium.into(), folder }
    }

    /// Holds at both widths that nothing is wrong, and that these figures show and can be saved. Gives the text.
    fn assert_sound(&self, figures: &[&str]) -> String {
        let views = self.inspect(&[]);
        for view in &views {
            assert_eq!(view["faults"], Value::Array(Vec::new()));
            assert_eq!(view["figures"], view["saved"]);
            let shown = view["figures"].as_array().unwrap();
            assert!(figures.iter().all(|&figure| shown.contains(&figure.into())), "{shown:?}");
        }
        views[0]["text"].as_str().unwrap().into()
    }

    /// What the page shows on a phone and on a desktop.
    fn inspect(&self, flags: &[&str]) -> [Value; 2] {
        let dumped = self.open("inspect.html", &[flags, &["--allow-file-access-from-files", "--dump-dom"]].concat());
        let body = dumped.split_once("<body>").and_then(|(_, rest)| rest.split_once("</body>"));
        body.and_then(|(json, _)| serde_json::from_str(json).ok()).unwrap_or_else(|| panic!("no result in {dumped}"))
    }

    fn open(&self, file: &str, flags: &[&str]) -> String {
        let folder = self.folder.path();
        // Chromium refuses to start its sandbox as root.
        #[cfg(unix)]
        let is_root = std::os::unix::fs::MetadataExt::uid(&folder.metadata().unwrap()) == 0;
        #[cfg(not(unix))]
        let is_root = false;
        let output = Command::new(&self.chromium)
            .current_dir(folder)
            .args(OFFLINE)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", folder.join("profile").display()))
            .args(flags)
            .arg(folder.join(file))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
