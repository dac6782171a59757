//! What a connection costs, as `analyze --app` reports it.

use serde_json::Value;

use crate::common::{json, number, refusal, text};

const MUTUAL: [&str; 6] = ["analyze", "chains/mldsa65.pem", "--client-chain", "chains/mldsa65.pem", "--app", "mqtt"];

fn connection(words: &[&str], more: &[&str]) -> Value {
    json(&[words, more].concat())["connection"].take()
}

#[test]
fn a_ticket_that_holds_the_clients_certificate_eats_into_what_resumption_saves() {
    let (openssl, rustls) = (connection(&MUTUAL, &[]), connection(&MUTUAL, &["--stack", "rustls"]));
    let leaf = 5_858.0;
    assert_eq!(
        (&openssl["ticket_holds_certificate"], &rustls["ticket_holds_certificate"]),
        (&true.into(), &false.into())
    );
    assert!(number(&openssl["full"]["ticket_bytes"]) > 2.0 * leaf);
    assert!(number(&openssl["resumed"]["client_hello_bytes"]) > 1_408.0 + leaf);
    assert!(number(&openssl["resumed"]["ip_bytes"]) > number(&rustls["resumed"]["ip_bytes"]) + 2.0 * leaf);
}

#[test]
fn a_month_is_thirty_days_of_connections() {
    let report = connection(&MUTUAL, &["--reconnect-every", "1h"]);
    for cost in [&report["full"], &report["resumed"]] {
        assert_eq!(number(&cost["ip_bytes"]), number(&cost["client_ip_bytes"]) + number(&cost["server_ip_bytes"]));
        assert_eq!(number(&cost["ip_bytes_per_month"]), 720.0 * number(&cost["ip_bytes"]));
    }
    assert!(
        text(&[&MUTUAL[..], &["--reconnect-every", "1h", "--verbose"]].concat()).contains("a month of 720 connections")
    );
}

#[test]
fn resume_chooses_the_headline_and_changes_neither_column() {
    let (full, resumed) = (connection(&MUTUAL, &[]), connection(&MUTUAL, &["--resume"]));
    assert_eq!((&full["full"], &full["resumed"]), (&resumed["full"], &resumed["resumed"]));
    assert_eq!((&full["ip_bytes"], &resumed["ip_bytes"]), (&full["full"]["ip_bytes"], &full["resumed"]["ip_bytes"]));
}

#[test]
fn a_hello_of_a_given_length_grows_by_the_ticket_when_resumed() {
    let growth = |report: Value| {
        number(&report["resumed"]["client_hello_bytes"]) - number(&report["full"]["client_hello_bytes"])
    };
    assert_eq!(growth(connection(&MUTUAL, &["--client-hello", "1800"])), growth(connection(&MUTUAL, &[])));
}

#[test]
fn without_tickets_nothing_is_resumed() {
    let report = connection(&MUTUAL, &["--tickets", "0"]);
    assert_eq!((&report["resumed"], number(&report["ticket_bytes"])), (&Value::Null, 0.0));
}

#[test]
fn a_response_beyond_the_window_takes_further_round_trips() {
    let words = ["analyze", "chains/p256.pem", "--app", "https", "--rtt", "100ms", "--response"];
    let (small, large) = (connection(&words, &["1kB"]), connection(&words, &["100kB"]));
    assert_eq!(number(&small["response_ms"]), 300.0);
    assert!(number(&large["response_ms"]) >= 500.0);
    assert!(number(&large["server_ip_bytes"]) > 100_000.0 * 1_500.0 / 1_448.0);
}

#[test]
fn a_connection_that_fails_is_not_given_a_price() {
    let output = text(&[&MUTUAL[..], &["--path-mtu", "1400", "--black-hole"]].concat());
    assert!(output.lines().any(|line| line.contains("a connection") && line.contains("fails")), "{output}");
}

#[test]
fn a_reconnect_interval_needs_an_application_and_a_second() {
    assert!(refusal(&["analyze", "chains/p256.pem", "--reconnect-every", "1h"]).contains("--app"));
    assert!(refusal(&[&MUTUAL[..], &["--reconnect-every", "0"]].concat()).contains("1s or more"));
}

#[test]
fn a_conversation_of_too_many_packets_is_refused() {
    let flags = "analyze chains/p256.pem --app https --request 100MB --response 100MB --mtu 128";
    assert!(crate::common::refusal(&crate::common::words(flags, &[])).contains("the limit is 200,000"));
}
