//! Plans for estates: each state is safe, each figure can be had from `analyze`, and each blocker is the cause.

use rayon::prelude::*;
use serde_json::Value;

use crate::{
    common::{Dice, TempFile, json, refusal, run, text, words},
    server::Server,
};

const EXAMPLE: &str = "examples/estate/estate.toml";

/// Each service is `name program [keys]`, and each link `from to [keys]`. Every service has a P-256 chain by default.
fn estate(services: &[&str], links: &[&str]) -> TempFile {
    let table = |kind: &str, keys: [&str; 2], line: &str| {
        let words = Vec::from_iter(line.split(' '));
        let chain = (kind == "service" && !line.contains(" chain=")).then_some("chain='ROOT/p256.pem'");
        let rest = words[2..].iter().copied().chain(chain).collect::<Vec<_>>().join("\n");
        format!("[[{kind}]]\n{} = '{}'\n{} = '{}'\n{rest}\n", keys[0], words[0], keys[1], words[1])
    };
    let services = services.iter().map(|line| table("service", ["name", "program"], line));
    let tables: String = services.chain(links.iter().map(|line| table("link", ["from", "to"], line))).collect();
    TempFile::with(
        format!("estate_version = 1\n{tables}").replace("ROOT", concat!(env!("CARGO_MANIFEST_DIR"), "/chains")),
    )
}

fn plan(estate: &TempFile) -> Value {
    json(&["rollout", estate.path(), "--to", "ml-dsa-65"])
}

fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().unwrap()
}

fn word<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap()
}

/// Each step as `action service, ...`.
fn steps(plan: &Value) -> Vec<String> {
    let action = |it: &Value| format!("{} {}", word(it, "action"), word(it, "service"));
    list(plan, "steps").iter().map(|step| Vec::from_iter(list(step, "actions").iter().map(action)).join(", ")).collect()
}

fn blockers(plan: &Value) -> Vec<&str> {
    list(plan, "blockers").iter().map(|it| word(it, "service")).collect()
}

fn end(plan: &Value) -> &[Value] {
    list(plan, "steps").last().map_or(list(plan, "today"), |step| list(step, "links"))
}

fn post_quantum(plan: &Value) -> Vec<bool> {
    end(plan).iter().map(|link| link["post_quantum"] == true).collect()
}

fn assert_reproduced(link: &Value) {
    let flags = list(link, "flags").iter().map(|flag| flag.as_str().unwrap());
    let alone = json(&Vec::from_iter(["analyze"].into_iter().chain(flags)));
    assert_eq!(
        [
            &alone["connects"],
            &alone["transport"]["round_trips"],
            &alone["transport"]["handshake_ms"],
            &alone["handshake"]["server_flight_bytes"]
        ],
        ["connects", "round_trips", "handshake_ms", "server_flight_bytes"].map(|key| &link[key]),
        "{link}"
    );
}

#[test]
fn roots_and_upgrades_come_before_chains_and_the_old_root_goes_last() {
    let file = estate(&["app go@1.24", "db nginx@debian12"], &["app db mutual=true rtt='2ms'"]);
    let plan = plan(&file);
    let expected = [
        "upgrade app, upgrade db, trust-root app, trust-root db",
        "replace-chain db, replace-chain app",
        "remove-root app, remove-root db",
    ];
    assert_eq!((steps(&plan), post_quantum(&plan)), (expected.map(String::from).into(), vec![true]));
    let first = list(&plan["steps"][0], "actions");
    assert_eq!([&first[0]["program"], &first[1]["program"]], ["go@1.27", "nginx@debian13"]);
    assert_eq!([&first[0]["reversible"], &first[1]["reversible"]], [true, false]);
    assert_eq!(first[2]["reversible_until_step"], 2);
    assert!(word(&plan["costs"][0]["fix"], "title").contains("initcwnd"), "{}", plan["costs"]);
    list(&plan, "steps").iter().for_each(|step| assert_reproduced(&step["links"][0]));
}

#[test]
fn a_client_that_cannot_move_keeps_its_chain_or_holds_its_server_back() {
    let with = |server: &str| {
        plan(&estate(&["new curl", "old jdk@17", &format!("server {server}")], &["new server", "old server"]))
    };
    let nginx = with("nginx");
    assert_eq!(steps(&nginx), ["trust-root new", "add-chain server", "remove-root new"]);
    assert_eq!((blockers(&nginx), post_quantum(&nginx)), (vec!["old"], vec![true, false]));
    for (server, cause) in
        [("haproxy", "sends the classical chain when it holds both"), ("kestrel", "holds only one chain")]
    {
        let plan = with(server);
        assert_eq!((steps(&plan).len(), blockers(&plan)), (0, vec!["old", "server"]), "{server}");
        assert!(word(&plan["blockers"][1], "message").contains(cause), "{}", plan["blockers"]);
    }
}

#[test]
fn a_fixed_client_that_asks_for_ml_dsa_gets_a_cross_certificate() {
    let plan = plan(&estate(&["kiosk curl fixed=true", "desk curl", "web nginx"], &["kiosk web", "desk web"]));
    assert!(steps(&plan).iter().all(|step| !step.contains("kiosk")));
    assert_eq!((blockers(&plan), post_quantum(&plan)), (vec!["kiosk"], vec![false, true]));
    assert!(end(&plan)[0]["flags"].to_string().contains("--cross-sign"));
    end(&plan).iter().for_each(assert_reproduced);
}

#[test]
fn an_upgrade_that_would_ask_for_an_untrusted_chain_waits_for_the_root() {
    let pki = tempfile::tempdir().unwrap();
    let old = pki.path().to_str().unwrap();
    text(&["build", "--alg", "p256", "--organization", "Old", "--out", old]);
    let (client, server) = (
        format!("app go@1.24 roots='{old}/root.pem'"),
        format!("web nginx chain='ROOT/mldsa65.pem' second_chain='{old}/chain.pem'"),
    );
    assert_eq!(
        steps(&plan(&estate(&[&client, &server], &["app web"]))),
        ["trust-root app", "upgrade app", "remove-chain web"]
    );
}

#[test]
fn a_root_stays_while_a_link_needs_it_and_each_file_of_roots_says_what_it_holds() {
    let half = "half haproxy chain='ROOT/mldsa65.pem' second_chain='ROOT/p256.pem' fixed=true";
    let sent_the_old = plan(&estate(&["desk curl", half, "web nginx"], &["desk half", "desk web"]));
    assert_eq!(steps(&sent_the_old), ["trust-root desk", "replace-chain web"]);
    assert_eq!(blockers(&sent_the_old), ["half"]);

    let done = "done nginx chain='ROOT/mldsa65.pem' fixed=true";
    let plan = plan(&estate(&["desk curl", done, "web nginx"], &["desk done", "desk web"]));
    let removal = &plan["steps"][2]["actions"][0];
    let expected = "kept-roots.pem must hold the new root and the root of the ML-DSA-65 chain of done.";
    assert_eq!([&removal["action"], &removal["caveats"][0]], ["remove-root", expected]);
}

#[test]
fn a_second_chain_that_has_the_target_is_kept_and_no_link_goes_back() {
    let web = "web nginx second_chain='ROOT/mldsa65.pem'";
    let alone = plan(&estate(&["desk curl", web], &["desk web"]));
    assert_eq!((steps(&alone), blockers(&alone)), (vec!["remove-chain web".into()], vec![]));
    assert_reproduced(&end(&alone)[0]);

    let services = ["kiosk curl fixed=true", "desk curl", "old jdk@17", web];
    let mixed = plan(&estate(&services, &["kiosk web", "desk web", "old web"]));
    assert_eq!((steps(&mixed).len(), post_quantum(&mixed)), (0, vec![true, true, false]));
}

#[test]
fn a_certificate_that_is_no_ca_signs_no_cross_certificate() {
    let own = TempFile::with(rcgen::generate_simple_self_signed(["web".into()]).unwrap().cert.pem());
    let plan = plan(&estate(&["kiosk curl fixed=true", &format!("web nginx chain='{}'", own.path())], &["kiosk web"]));
    assert_eq!((steps(&plan).len(), blockers(&plan)), (0, vec!["kiosk"]));
    assert!(refusal(&words("analyze --to ml-dsa-65 --cross-sign", &[own.path()])).contains("no CA"));
}

#[test]
fn each_service_that_holds_a_link_back_is_named() {
    let cases: [(&[&str], &str, &[&str]); 3] = [
        (&["a jdk@17", "b nginx fixed=true"], "a b", &["a", "b"]),
        (&["a psql fixed=true", "b postgresql"], "a b", &["a"]),
        (&["a curl", "b nginx", "c tomcat fixed=true"], "a b mutual=true forward-to='c'", &["c"]),
    ];
    for (services, link, expected) in cases {
        let plan = json(&["rollout", estate(services, &[link]).path(), "--to", "ml-dsa-87"]);
        assert_eq!(blockers(&plan), expected, "{services:?}");
    }
}

#[test]
fn an_upgrade_names_the_library_that_decides() {
    let plan = plan(&estate(&["job python@3.11", "web nginx"], &["job web"]));
    assert_eq!(plan["steps"][0]["actions"][0]["title"], "upgrade to Python 3.14 on OpenSSL 3.5 or later");
}

#[test]
fn older_clients_keep_a_second_chain_under_a_root_of_its_own() {
    let web = "web nginx chain='ROOT/mldsa44.pem' second_chain='ROOT/p256.pem'";
    let plan = plan(&estate(&["desk curl", "old jdk@17", web], &["desk web", "old web"]));
    assert_eq!(steps(&plan), ["trust-root desk", "add-chain web", "remove-root desk"]);
    end(&plan).iter().for_each(assert_reproduced);
}

#[test]
fn a_live_servers_classical_chain_is_not_counted_on_once_it_is_replaced() {
    let web = format!("web nginx chain='{}'", Server { has_ml_dsa: true, ..Server::default() }.start());
    let with = |other: &str| {
        let file = estate(&["desk curl", other, &web], &["desk web", "other web"]);
        json(&["rollout", file.path(), "--to", "ml-dsa-87"])
    };
    assert_eq!(steps(&with("other jdk@17"))[1], "add-chain web");
    let replaced = with("other curl");
    assert_eq!(steps(&replaced)[1], "replace-chain web");
    assert!(end(&replaced)[0]["flags"].to_string().contains(r#""--second-chain","none""#));
}

#[test]
fn nothing_changes_on_a_link_that_is_unknown() {
    let file = estate(&["relic go@1.10 fixed=true", "desk curl", "web nginx"], &["relic web", "desk web"]);
    let plan = plan(&file);
    assert_eq!((steps(&plan).len(), blockers(&plan)), (0, vec!["relic"]));
    assert_eq!(run(&["rollout", file.path(), "--check"]).status.code(), Some(1));
    assert_eq!(run(&["rollout", EXAMPLE, "--check"]).status.code(), Some(0));
    assert_eq!(run(&["rollout", EXAMPLE, "--check", "--policy", "level-3"]).status.code(), Some(1));
}

#[test]
fn a_header_limit_and_channel_binding_are_settled_before_the_chains() {
    let services = ["app psql", "db postgresql", "desk curl", "edge nginx", "behind tomcat"];
    let plan = plan(&estate(&services, &["app db", "desk edge mutual=true forward-to='behind'"]));
    assert!(steps(&plan)[0].starts_with("configure behind, configure app"), "{:?}", steps(&plan));
    let settings = plan["steps"][0]["actions"].to_string();
    assert!(settings.contains("channel_binding=disable") && settings.contains(r#"maxHttpHeaderSize=\"16384\""#));
    assert_eq!(post_quantum(&plan), [true, true]);

    let moved = estate(&["app psql@debian12", "db postgresql chain='ROOT/mldsa65.pem'"], &["app db"]);
    assert_eq!(steps(&self::plan(&moved)), ["upgrade app, configure app"]);
}

#[test]
fn a_plan_under_a_policy_ends_within_it() {
    let file = estate(&["desk curl", "web nginx@1.24+openssl@3.0"], &["desk web"]);
    let plan = json(&["rollout", file.path(), "--policy", "cnsa-2.0"]);
    assert_eq!([&plan["to"], &end(&plan)[0]["group"]], ["ML-DSA-87", "MLKEM1024"]);
    assert_eq!(end(&plan)[0]["meets_policy"], true);
    assert!(refusal(&words("rollout --policy cnsa-2.0 --to ml-dsa-65", &[file.path()])).contains("below the policy"));

    let file = estate(&["desk curl", "old curl@debian12 fixed=true", "web nginx"], &["desk web", "old web"]);
    let plan = json(&words("rollout --policy level-3 --to ml-dsa-65", &[file.path()]));
    assert_eq!((blockers(&plan), list(&plan["blockers"][0], "links").len()), (vec!["old"], 2));
    assert!(word(&plan["costs"][0]["fix"], "title").contains("initcwnd"));
}

#[test]
fn no_link_of_a_random_estate_ever_stops_connecting_and_each_classical_one_has_a_blocker() {
    const CLIENTS: [&str; 9] =
        ["curl", "curl@debian12", "jdk@17", "go@1.22", "python@3.11", "gnutls@3.8.13", "chrome", "dotnet@8", "rustls"];
    const SERVERS: [&str; 8] =
        ["nginx@1.22", "nginx", "haproxy@2.6", "envoy@1.38", "go@1.26", "node@20", "kestrel", "apache@debian12"];
    (0..8).into_par_iter().for_each(|seed| {
        let mut dice = Dice::new(seed);
        let mut service = |name: &str, programs: &[&str]| {
            format!("{name} {} {}", dice.pick(programs), dice.pick(&["", "", "", "fixed=true", "fixed='version'"]))
        };
        let clients = ["c0", "c1", "c2"].map(|name| service(name, &CLIENTS));
        let services = [&clients[..], &["s0", "s1"].map(|name| service(name, &SERVERS))].concat();
        let link = |_| {
            format!("c{} s{} {}", dice.between(0, 2), dice.between(0, 1), dice.pick(&["", "mutual=true", "mtu=1280"]))
        };
        let links = Vec::from_iter((0..4).map(link));
        let plan = plan(&estate(
            &Vec::from_iter(services.iter().map(String::as_str)),
            &Vec::from_iter(links.iter().map(String::as_str)),
        ));
        for (index, today) in list(&plan, "today").iter().enumerate() {
            let states = list(&plan, "steps").iter().map(|step| &step["links"][index]);
            assert!(
                today["connects"] != true || states.clone().all(|it| it["connects"] == true),
                "{services:?} {links:?}"
            );
            let is_blocked = list(&plan, "blockers").iter().any(|it| list(it, "links").contains(&index.into()));
            assert_ne!(is_blocked, post_quantum(&plan)[index], "{services:?} {links:?} {index}");
        }
        assert_reproduced(&end(&plan)[0]);
    });
}

#[test]
fn the_report_fits_one_screen_and_the_table_has_every_link() {
    let services = Vec::from_iter(
        (0..60).map(|number| format!("s{number} {}", ["nginx@1.22", "jdk@17", "go@1.24", "haproxy"][number % 4])),
    );
    let links = Vec::from_iter((0..120).map(|number| format!("s{} s{}", number % 60, number * 7 % 59)));
    let file =
        estate(&Vec::from_iter(services.iter().map(String::as_str)), &Vec::from_iter(links.iter().map(String::as_str)));
    let line = words("rollout --to ml-dsa-65", &[file.path()]);
    assert!(text(&line).lines().count() <= 40);
    assert_eq!(text(&[&line[..], &["--csv"]].concat()).lines().count(), 121);
}

#[test]
fn a_fault_in_an_estate_gets_its_line_and_the_nearest_names() {
    for (service, link, cause) in [
        ("web nginx", "desk wbe", "line 12: no service is named `wbe` (nearest: web)"),
        ("web ngnix", "desk web", "line 8: invalid value 'ngnix'"),
        ("web nginx fixd=true", "desk web", "line 9: a service has no key `fixd` (nearest: fixed)"),
        ("web nginx", "desk web rrt='2ms'", "line 13: `rrt` is no scenario flag (nearest: rtt)"),
        ("web nginx", "web desk", "line 12: desk: curl 8.23 is not known as a server"),
        ("desk nginx", "desk desk", "line 6: two services are named `desk`"),
        ("web nginx chain='nowhere.pem'", "desk web", "nowhere.pem"),
    ] {
        let message = refusal(&["rollout", estate(&["desk curl", service], &[link]).path(), "--to", "ml-dsa-65"]);
        assert!(message.contains(cause), "{message}");
    }
}
