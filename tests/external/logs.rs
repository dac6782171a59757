//! `impact` on the logs that real servers write.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::{
    common::{json, number},
    namespace::{self, Folder},
    needs::{self, test},
};

/// Four requests on three connections: two of Chrome, one of Firefox, and one with curl's own agent.
const VISITS: &str = r#"
    curl -sk -A 'Mozilla/5.0 (X11; "a" \) Chrome/156.0.0.0' https://127.0.0.1/a https://127.0.0.1/b
    curl -sk -A 'Mozilla/5.0 Firefox/153.0' https://127.0.0.1/
    curl -sk https://127.0.0.1/
    await grep -q curl/ visitors.jsonl"#;

pub fn tests() -> Vec<Trial> {
    let with = |server| namespace::need().and(needs::all(&[server, "curl"]));
    vec![
        test("logs::nginx_writes_its_default_log_and_the_manuals", &with("nginx"), |()| nginx()),
        test("logs::caddy_writes_its_default_log", &with("caddy"), |()| caddy()),
    ]
}

fn impact(folder: &Folder, log: &str) -> Value {
    json(&["impact", "chains/p256.pem", "--to", "ml-dsa-65", "--visitors", &folder.path(log)])
}

fn assert_has_the_requests(report: &Value) {
    let keys = ["connections", "post_quantum_percent", "cannot_connect_percent", "unknown_percent"];
    assert_eq!(keys.map(|key| number(&report[key])), [4.0, 50.0, 25.0, 25.0]);
    assert_eq!(report["counts"], "requests");
}

fn nginx() {
    let page = include_str!("../../docs/migration.md");
    let lines = page.split("```nginx\n").nth(1).and_then(|rest| rest.split("```").next()).expect("the page has it");
    let folder = Folder::with_chains(&[("p256", "p256")]);
    // The prelude turns logs off for the http block.
    let lines = lines.replace("access_log /var/log/nginx/", "server { access_log access.log; access_log ");
    std::fs::write(folder.path("lines"), lines).unwrap();
    folder.run(&format!(
        "nginx_with \"$(cat lines) listen 127.0.0.1:443 ssl; return 200 hello;
            ssl_certificate p256/chain.pem; ssl_certificate_key p256/leaf.key; }}\"{VISITS}"
    ));
    assert_has_the_requests(&impact(&folder, "access.log"));
    let own = impact(&folder, "visitors.jsonl");
    assert_eq!([number(&own["connections"]), number(&own["assumed_rtt_percent"])], [3.0, 0.0]);
    assert_eq!(own["counts"], "connections");
}

fn caddy() {
    let folder = Folder::with_chains(&[("p256", "p256")]);
    let site = "bind 127.0.0.1\nlog {\noutput file visitors.jsonl\n}\nrespond hello";
    let tls = "tls p256/chain.pem p256/leaf.key";
    let file = format!("{{\nadmin off\nauto_https off\n}}\n:443 {{\n{site}\n{tls}\n}}\n:80 {{\n{site}\n}}\n");
    std::fs::write(folder.path("Caddyfile"), file).unwrap();
    folder.run(&format!(
        "caddy run --config Caddyfile 2> caddy.log & await listens 443; await listens 80
        curl -s -A Firefox/153.0 http://127.0.0.1/{VISITS}"
    ));
    let report = impact(&folder, "visitors.jsonl");
    assert_has_the_requests(&report);
    assert_eq!(report["bad_rows"][0]["fault"], "it came without TLS");
}
