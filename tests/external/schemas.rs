//! Each JSON Schema against what it describes, by another implementation than the one that made it.

use libtest_mimic::Trial;

use crate::{
    common::{TempFile, text, words},
    needs::{Need, test},
};

/// Debian's, which has the module `jsonschema` where that is installed.
const PYTHON: &str = "/usr/bin/python3";
const VALIDATE: &str = "import json, sys, tomllib, jsonschema
schema, text = (open(path).read() for path in sys.argv[1:])
jsonschema.validate((json if text.startswith('{') else tomllib).loads(text), json.loads(schema))";

pub fn tests() -> Vec<Trial> {
    let works = python(&["import jsonschema, tomllib"]).is_ok();
    let need = works.then_some(()).ok_or_else(|| "needs python3-jsonschema".into());
    vec![
        test("schemas::each_report_fits_its_own", &need, |()| reports()),
        test("schemas::each_file_fits_its_own_and_a_misspelled_key_does_not", &need, |()| files()),
    ]
}

fn python(arguments: &[&str]) -> Need<()> {
    let output = std::process::Command::new(PYTHON).arg("-c").args(arguments).output().map_err(|it| it.to_string())?;
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| String::from_utf8_lossy(&output.stderr).chars().take(2_000).collect())
}

fn fits(kind: &str, document: &str) -> Need<()> {
    python(&[VALIDATE, TempFile::with(text(&["schema", kind])).path(), TempFile::with(document).path()])
}

fn reports() {
    for (kind, line) in [
        ("analyze", "analyze chains/p256.pem --to ml-dsa-65 --app mqtt --packets --loss 2% --client-device cortex-m4"),
        ("analyze-many", "analyze chains/p256.pem chains/mldsa44.pem --client firefox"),
        ("impact", "impact chains/p256.pem --to ml-dsa-44"),
        ("choose", "choose chains/p256.pem"),
        ("rollout", "rollout examples/estate/estate.toml --to ml-dsa-65"),
        ("sweep", "sweep chains/p256.pem --loss 0%,5% --trials 100"),
        ("replay", "replay pcaps/field/nagle.pcapng --to ml-dsa-65 --packets"),
        ("measure-compare", "measure --compare cortex-m4 xeon-skylake"),
        ("algorithms", "algorithms"),
        ("programs", "programs nginx"),
    ] {
        assert_eq!(fits(kind, &text(&words(line, &["--json"]))), Ok(()), "{line}");
    }
}

fn files() {
    for (kind, content, key) in [
        ("estate-file", include_str!("../../examples/estate/estate.toml"), "rtt"),
        ("programs-file", include_str!("../../programs/libraries.toml"), "verifies"),
        ("programs-file", include_str!("../../programs/servers.toml"), "roles"),
        ("programs-file", include_str!("../../programs/learned.toml"), "groups"),
        (
            "settings-file",
            "config_version = 1\n[scenario]\nclient = ['chrome']\nnagle = true\n[gate]\nfail_on = 'warning'",
            "fail_on",
        ),
    ] {
        assert_eq!(fits(kind, content), Ok(()), "{kind}");
        assert!(fits(kind, &content.replace(&format!("{key} ="), "misspelled =")).is_err(), "{kind}");
    }
}
