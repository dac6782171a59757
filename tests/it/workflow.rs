//! Settings files, baselines, and one gate for several cases.

use crate::common::{TempFile, json, refusal, run, text, words};

fn status(line: &str, more: &[&str]) -> Option<i32> {
    run(&words(line, more)).status.code()
}

#[test]
fn a_settings_file_is_its_flags_and_the_command_line_overrides_it() {
    let file = TempFile::with(
        "config_version = 1\n[scenario]\nto = 'ml-dsa-65'\nmtu = 1280\nnagle = true\n[gate]\nmax_round_trips = 2\n",
    );
    let flags = "analyze chains/p256.pem --to ml-dsa-65 --mtu 1280 --nagle --max-round-trips 2 --json";
    let from_file = run(&words("analyze chains/p256.pem --json --config", &[file.path()]));
    assert_eq!((from_file.status.code(), from_file.stdout), (Some(1), run(&words(flags, &[])).stdout));
    assert_eq!(status("analyze chains/p256.pem --to p256 --nagle=off --config", &[file.path()]), Some(0));
    assert_eq!(status("analyze chains/p256.pem --max-round-trips 5 --config", &[file.path()]), Some(0));
    assert_eq!(json(&words("sweep chains/p256.pem --config", &[file.path()]))["cells"][0]["mtu"], 1280);
}

#[test]
fn a_bad_settings_file_gets_its_line() {
    for (lines, cause) in [
        ("[scenario]\nmut = 1280", "`mut` is no scenario flag"),
        ("[scenario]\nrtt = 'soon'", "soon"),
        ("[scenario]\nmtu = []", "the list is empty"),
        ("[gate]\nmax_trips = 2", "max-trips"),
        ("[gate]\nfail_on = 'sometimes'", "sometimes"),
    ] {
        let file = TempFile::with(format!("config_version = 1\n{lines}\n"));
        let message = refusal(&words("analyze chains/p256.pem --config", &[file.path()]));
        assert!(message.contains("line 3") && message.contains(cause), "{message}");
    }
    let newer = TempFile::with("config_version = 2\n");
    assert!(refusal(&words("analyze chains/p256.pem --config", &[newer.path()])).contains("of version 1, not 2"));
}

#[test]
fn only_a_change_for_the_worse_fails_against_a_baseline() {
    let against = |new: &str, old: &str| {
        status(
            &format!("analyze chains/{new}.pem --baseline chains/{old}.pem --fail-on-regression --waive new-root"),
            &[],
        )
    };
    // ML-DSA-44 costs no round trip, but some clients lack it. A lower security level is a regression too.
    let statuses =
        [("mldsa65", "mldsa44"), ("mldsa44", "p256"), ("p256", "mldsa65"), ("rsa2048", "p256"), ("p256", "rsa2048")];
    assert_eq!(statuses.map(|(new, old)| against(new, old)), [1, 1, 1, 1, 0].map(Some));
    assert!(refusal(&words("analyze chains/p256.pem --fail-on-regression", &[])).contains("--baseline"));
}

#[test]
fn one_gate_covers_each_transport_and_client() {
    let gated = |flags: &str| status("analyze --max-extra-round-trips 0", &words(flags, &[]));
    assert_eq!(gated("chains/p256.pem --transport tcp,quic --client chrome,firefox"), Some(0));
    assert_eq!(gated("chains/mldsa44.pem --client chrome,curl"), Some(0));
    assert_eq!(gated("chains/mldsa44.pem --client chrome,firefox"), Some(1));
    assert_eq!(gated("chains/mldsa44.pem --transport tcp,quic"), Some(1));
}

#[test]
fn a_gate_that_passes_says_what_it_lets_through() {
    for (flags, fault) in [
        ("mldsa65.pem --initcwnd 16 --max-round-trips 2", "the warning common-clients"),
        ("mldsa65.pem --client curl --fail-on error", "the warning initial-window (--fail-on warning)"),
        ("mldsa65.pem --baseline chains/p256.pem --max-round-trips 3", "what is worse than the baseline"),
        ("mldsa44.pem chains/p256.pem --max-round-trips 2", "the warning common-clients"),
    ] {
        let line = format!("analyze chains/{flags}");
        let gate = json(&words(&line, &[]))["gate"].take();
        assert!(gate["passed"] == true && gate["lets_through"].to_string().contains(fault), "{flags}: {gate}");
        let report = text(&words(&line, &[])).replace('\n', " ");
        assert!(report.contains("Gate passed. It lets through") && report.contains(fault), "{report}");
    }
    assert!(text(&words("analyze chains/p256.pem --fail-on warning", &[])).contains("Gate passed. Not checked: dates"));
}

#[test]
fn no_gate_passes_a_handshake_that_fails_or_is_unknown() {
    for setup in ["--client firefox", "--limit 4kB", "--server nginx@1.22", "--server tomcat@10", "--client schannel"] {
        for gate in
            ["--max-flight-bytes 99kB", "--max-round-trips 9", "--baseline chains/mldsa44.pem --fail-on-regression"]
        {
            assert_eq!(status(&format!("analyze chains/mldsa44.pem {setup} {gate}"), &[]), Some(1), "{setup} {gate}");
        }
    }
}

#[test]
fn a_waiver_lets_its_finding_through_and_is_shown() {
    let line = "analyze chains/mldsa44.pem --fail-on warning";
    let file = TempFile::with("config_version = 1\n[gate]\nwaive = ['common-clients']\n");
    assert_eq!(status(line, &[]), Some(1));
    for waiver in [["--waive", "common-clients"], ["--config", file.path()]] {
        assert_eq!(json(&words(line, &waiver))["gate"]["waived"], serde_json::json!(["common-clients"]));
    }
    assert_eq!(status(line, &["--client", "firefox", "--waive", "refused"]), Some(1));
}
