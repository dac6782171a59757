//! `impact` on access logs, tables and captures as people have them.

use std::{fs, io::Write};

use serde_json::Value;

use crate::common::{Dice, TempFile, json, number, refusal, text, words};

const CHROME: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0";
const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:153.0) Gecko/20100101 Firefox/153.0";
const IMPACT: &str = "impact chains/p256.pem --to ml-dsa-65 --server nginx";
const COMBINED: &str = r#"192.0.2.7 - - [02/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 612 "-" "AGENT""#;
const BALANCED: &str = r#"2026-03-02T10:00:00.000001Z lb [2001:db8::7]:4000 10.0.0.2:80 0.001 0.002 0.001 200 200 5 9 "GET https://a.example:443/ HTTP/1.1" "AGENT" TLS_AES_128_GCM_SHA256 TLSv1.3"#;

fn impact(visitors: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    json(&words(IMPACT, &[&["--visitors", TempFile::with(visitors).path()], flags].concat()))
}

fn refused(visitors: impl AsRef<[u8]>, flags: &[&str]) -> String {
    refusal(&words(IMPACT, &[&["--visitors", TempFile::with(visitors).path()], flags].concat()))
}

fn figures<const N: usize>(report: &Value, keys: [&str; N]) -> [f64; N] {
    keys.map(|key| number(&report[key]))
}

fn says(report: &Value, part: &str) -> bool {
    report["notes"].as_array().unwrap().iter().any(|note| note.as_str().unwrap().contains(part))
}

/// Three of Chrome, and one of Firefox, which has no ML-DSA.
fn lines(template: &str) -> String {
    [CHROME, CHROME, FIREFOX, CHROME].map(|agent| template.replace("AGENT", agent) + "\n").concat()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn each_servers_default_log_gives_the_same_shares_of_requests() {
    let cloudfront = lines("2026-03-02\t192.0.2.7\tAGENT\tTLSv1.3\tHTTP/2.0").replace(' ', "%20");
    for log in [
        lines(COMBINED),
        lines(&format!(r#"a.example:443 {COMBINED} "198.51.100.1" 0.004"#).replace("GET /", r#"GET /\" \"x"#)),
        lines(
            r#"[2026-03-02T10:00:00.000Z] "GET / HTTP/2" 200 - 0 612 3 2 "-" "AGENT" "id" "a.example" "10.0.0.2:80""#,
        ),
        lines(r#"[2026-03-02T10:00:00.000Z] "GET / HTTP/2" 200 - via_upstream - "-" 0 612 3 2 "-" "AGENT" "id""#),
        lines(BALANCED),
        lines(&format!(r#"h2 {BALANCED} arn "Root=1" "a.example" "arn""#)),
        format!("#Version: 1.0\n#Fields: date c-ip cs(User-Agent) ssl-protocol cs-protocol-version\n{cloudfront}"),
        lines(r#"{"ClientRequestUserAgent":"AGENT","ClientTCPRTTMs":0,"ClientSSLProtocol":"TLSv1.3"}"#),
        lines(r#"{"logger":"http.log.access.log0","request":{"proto":"HTTP/2.0","headers":{"User-Agent":["AGENT"]}}}"#),
    ] {
        let report = impact(&log, &["--rtt", "70ms"]);
        let keys = ["connections", "cannot_connect_percent", "post_quantum_percent", "assumed_rtt_percent"];
        assert_eq!(figures(&report, keys), [4.0, 25.0, 75.0, 100.0], "{log}");
        assert_eq!((&report["counts"], number(&report["added_ms"]["p50"])), (&"requests".into(), 70.0), "{log}");
        assert!(says(&report, "not of connections") && says(&report, "no RTT"), "{log}");
    }
}

#[test]
fn the_tls_version_is_read_wherever_the_server_put_it() {
    let failing = |template: &str| number(&impact(lines(template), &[])["cannot_connect_percent"]);
    for template in [
        COMBINED.replacen("] ", "] TLSv1.2/ECDHE-RSA-AES128-GCM-SHA256 ", 1),
        format!("{COMBINED} ssl=TLSv1.2/ECDHE-RSA-AES128-GCM-SHA256"),
        format!("{COMBINED} tls=TLSv1.2/ECDHE-RSA-AES128-GCM-SHA256"),
    ] {
        assert_eq!(failing(&template), 100.0, "{template}");
    }
    assert_eq!(failing(&COMBINED.replace("GET /", "GET /?v=TLSv1.2")), 25.0);
}

#[test]
fn a_column_that_may_be_a_count_is_named_and_a_stray_line_of_json_costs_only_itself() {
    let table = |name: &str| impact(format!("user_agent,{name}\n\"{CHROME}\",1\n\"{FIREFOX}\",99\n"), &[]);
    assert_eq!(table("hits")["cannot_connect_percent"], 99.0);
    assert!(says(&table("visits"), "`visits` are not read") && !says(&table("hits"), "not read"));
    assert_eq!(impact(format!("{{\"started\":true}}\n{}", lines(COMBINED)), &[])["connections"], 4);
}

#[test]
fn a_log_without_agents_needs_a_client() {
    let network =
        "tls 2.0 2026-03-02T10:00:00 net/lb/1 id 192.0.2.7:4000 10.0.0.2:443 9 4 5 9 - arn - suite tlsv13 -\n";
    for log in [network, COMBINED.trim_end_matches(r#" "-" "AGENT""#)] {
        assert!(refused(log, &[]).contains("--client"));
        assert_eq!(impact(log, &["--client", "chrome,firefox"])["cannot_connect_percent"], 50.0);
    }
}

#[test]
fn requests_without_tls_are_left_out_and_resumed_ones_are_no_slower() {
    let plain = lines(&format!("http {}", BALANCED.replace("TLS_AES_128_GCM_SHA256 TLSv1.3", "- -")));
    let report = impact(plain + &lines(&format!(r#"https {BALANCED} arn "Root=1" "-" "session-reused""#)), &[]);
    assert_eq!(figures(&report, ["connections", "cannot_connect_percent", "slower_percent"]), [4.0, 25.0, 0.0]);
    assert_eq!(report["bad_rows"][0]["fault"], "it came without TLS");
}

#[test]
fn several_files_add_up_and_a_cut_archive_is_refused() {
    let (folder, log) = (tempfile::tempdir().unwrap(), lines(COMBINED));
    let twice = [gzip(&log), gzip(&log)].concat();
    let paths = [("a.log", log.as_bytes()), ("a.log.1", b""), ("a.log.2.gz", &twice)].map(|(name, content)| {
        fs::write(folder.path().join(name), content).unwrap();
        folder.path().join(name).display().to_string()
    });
    let [a, b, c] = paths.each_ref().map(String::as_str);
    for named in [&[a, b, c][..], &[a, "--visitors", c, a], &[folder.path().to_str().unwrap()]] {
        assert_eq!(json(&words(IMPACT, &[&["--visitors"], named].concat()))["connections"], 12);
    }
    refused(&twice[..twice.len() - 20], &[]);
}

#[test]
fn the_user_names_the_columns_of_any_other_form() {
    for (log, columns) in [
        (format!("Browser;Ping\n{}", lines("\"AGENT\";20")), ["user_agent=browser", "rtt_ms=Ping"]),
        (lines("20,\"AGENT\""), ["user_agent=2", "rtt_ms=1"]),
        (lines("20\tAGENT"), ["user_agent=2", "rtt_ms=1"]),
        (lines(r#"{"agent":"shipper","http":{"ua":"AGENT"},"srtt":20000}"#), ["user_agent=http.ua", "rtt_us=srtt"]),
        (lines(&format!("{COMBINED} 20000")), ["user_agent=9", "rtt_us=10"]),
    ] {
        let report = impact(&log, &["--column", columns[0], "--column", columns[1]]);
        assert_eq!(figures(&report, ["connections", "cannot_connect_percent"]), [4.0, 25.0], "{log}");
        assert_eq!(report["added_ms"]["p50"], 20.0, "{log}");
    }
    assert_eq!(impact(lines("AGENT"), &["--column", "user_agent=1"])["cannot_connect_percent"], 25.0);
    assert!(refused(lines(COMBINED), &["--column", "rtt_ms=ping"]).contains("no row has `ping`"));
}

#[test]
fn an_agent_that_does_not_tell_its_library_is_named_and_unknown() {
    let report = impact("user_agent\ncurl/8.23.0\nokhttp/4.12.0\n", &[]);
    assert_eq!(figures(&report, ["unknown_percent", "post_quantum_percent"]), [100.0, 0.0]);
    let clients = &report["changes"][0]["by_client"];
    assert_eq!([&clients[0]["client"], &clients[1]["client"]], ["OkHttp", "curl"]);
    assert!(report["verdict"].as_str().unwrap().contains("unknown"));
}

#[test]
fn only_a_browser_falls_back_from_quic() {
    let report = impact("rtt_ms,client,transport\n50,chrome,quic\n50,firefox,quic\n", &[]);
    let keys = ["cannot_connect_percent", "falls_back_percent", "post_quantum_percent"];
    assert_eq!(figures(&report, keys), [50.0; 3]);
    assert_eq!(figures(&impact("rtt_ms,client,transport\n50,jdk,quic\n", &[]), keys), [100.0, 0.0, 0.0]);
}

#[test]
fn a_client_that_cannot_finish_a_full_handshake_has_nothing_to_resume() {
    let visitors = TempFile::with("rtt_ms,client,resumed\n50,curl,true\n50,curl,false\n");
    let line = "impact chains/p256.pem --to ml-dsa-65 --pad 120000 --visitors";
    assert_eq!(json(&words(line, &[visitors.path()]))["cannot_connect_percent"], 100.0);
}

#[test]
fn a_capture_shows_the_window_and_its_server_is_picked_by_address() {
    let capture = "pcaps/field/window-2-rsa.pcap";
    let of = |flags: &[&str]| json(&words("impact chains/rsa2048.pem --to ml-dsa-44 --visitors", flags));
    let report = of(&[capture]);
    assert_eq!((&report["inferred"][0], number(&report["slower_percent"])), (&"--initcwnd 2 over tcp".into(), 100.0));
    assert_eq!(report["changes"].as_array().unwrap().last().unwrap()["slower_percent"], 0.0);
    assert_eq!(of(&[capture, "--initcwnd", "20"])["slower_percent"], 0.0);

    let proxy = "pcaps/field/with-upstream.pcap";
    assert!(says(&of(&[proxy]), "--address"));
    assert_eq!(of(&[proxy, "--address", "192.0.2.2"])["connections"], 1);
}

#[test]
fn stray_quotes_cost_only_their_own_rows() {
    for seed in 0..6 {
        let mut dice = Dice::new(seed);
        let (separator, mut whole) = (dice.pick(&[",", "\t", ";"]), 0);
        let mut table = String::from("rtt_ms,client,note\n");
        for _ in 0..200 {
            let row = match dice.between(0, 19) {
                0 => "50,\"chrome,x\n",
                1 => "50,chrome,\"x\n",
                2 => "50,chrome,5\"\n",
                3 => "50,chrome,\"two\nlines\"\n",
                _ => "50,\"chrome\",x\n",
            };
            whole += u64::from(!row.contains("\"x") && !row.contains("\"chrome,"));
            table += row;
        }
        let report = impact(table.replace(',', separator), &[]);
        assert_eq!([&report["connections"], &report["bad_rows"][0]["rows"]], [whole, 200 - whole], "seed {seed}");
    }
}

#[test]
fn a_number_is_read_by_its_files_marks_or_its_doubt_is_named() {
    let rtt = |table: &str, flags: &[&str]| number(&impact(table, flags)["added_ms"]["p99"]);
    assert_eq!(rtt("rtt,client\n\"1,250 ms\",chrome\n", &[]), rtt("rtt_ms,client\n1250,chrome\n", &[]));
    assert_eq!(rtt("rtt_us;client\n45.000;chrome\n900,5;chrome\n", &[]), 45.0);
    assert_eq!(rtt("rtt_ms;client\n45.000;chrome\n20.5;chrome\n", &[]), 45.0);
    assert_eq!(rtt("rtt_us;client\n45.000;chrome\n", &["--decimal-mark", "comma"]), 45.0);
    for table in ["rtt_us;client\n45.000;chrome\n", "rtt_ms\tclient\n1,250\tchrome\n"] {
        assert!(refused(table, &[]).contains("line 2: `"), "{table}");
    }
}

#[test]
fn addresses_cut_lines_totals_and_repeated_headers_hide_no_visitor_and_add_none() {
    let table = format!("client,user_agent\n{}", lines("192.0.2.7,\"AGENT\""));
    for (log, count) in [
        (format!("{table}\u{feff}{table}Total,\n"), 8.0),
        (format!("ox/153.0\"}}\n{}{{\"user_ag", lines(r#"{"user_agent":"AGENT"}"#)), 4.0),
        (format!("ox/153.0\"\n{}{}", lines(COMBINED), &COMBINED[..COMBINED.len() - 3]), 4.0),
    ] {
        assert_eq!(figures(&impact(&log, &[]), ["connections", "cannot_connect_percent"]), [count, 25.0], "{log}");
    }
}

#[test]
fn a_line_has_a_limit() {
    assert!(
        refused(format!("rtt_ms,client\n{}", "x".repeat(2 << 20)), &[]).contains("line 2 is longer than the limit")
    );
}

#[test]
fn the_settings_file_of_the_guide_serves_impact_and_the_command_line_overrides_a_file() {
    let guide = include_str!("../../docs/guides/ci.md");
    let config = TempFile::with(guide.split("```toml\n").nth(1).unwrap().split("```").next().unwrap());
    assert_eq!(json(&words(IMPACT, &["--config", config.path()]))["cannot_connect_percent"], 50.0);
    assert_eq!(impact(lines(COMBINED), &["--config", config.path()])["cannot_connect_percent"], 25.0);

    let config = TempFile::with("config_version = 1\n[scenario]\nrtt = \"80ms\"\nclient = \"firefox\"\n");
    let analyze = |flags| json(&words("analyze chains/p256.pem --config", &words(config.path(), flags)));
    let time = |flags| number(&analyze(flags)["transport"]["handshake_ms"]);
    assert!(time(&["--path", "satellite"]) > 1_200.0 && time(&["--path", "pppoe"]) == 160.0);
    assert_eq!(analyze(&["--stack", "openssl", "--to", "ml-dsa-44"])["connects"], true);
}

#[test]
fn the_page_names_no_folder() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name).display().to_string();
    fs::write(at("access.log"), lines(COMBINED) + "cut\n").unwrap();
    fs::write(at("site.pem"), include_str!("../../chains/p256.pem")).unwrap();
    let (site, trust) = (at("site.pem"), format!("new,{}", at("site.pem")));
    let files = ["--visitors", &at("access.log"), "--html", &at("page.html")];
    let more = ["--second-chain", &site, "--client-trust", &trust, "--client-chain", &site, &site];
    text(&words("impact --to ml-dsa-65", &[&files[..], &more].concat()));
    let page = fs::read_to_string(at("page.html")).unwrap();
    assert!(page.contains("access.log") && !page.contains(folder.path().to_str().unwrap()));
}
