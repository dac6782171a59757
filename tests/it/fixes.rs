//! Every fix connects, and its flags reproduce its figures, whatever the other flags are.

use rayon::prelude::*;
use serde_json::Value;

use crate::common::{Dice, json, run};

/// Of each list, at most one is drawn.
const FLAGS: [&[&str]; 12] = [
    &["--to ml-dsa-44", "--to ml-dsa-65", "--to leaf=p256,ca=ml-dsa-65,root=ml-dsa-65", "--to ml-dsa-87 --cross-sign"],
    &[
        "--client chrome",
        "--client jdk@17",
        "--client python@3.11",
        "--client go@1.24",
        "--client mbedtls",
        "--client curl",
    ],
    &[
        "--server nginx@debian12",
        "--server haproxy",
        "--server postgresql",
        "--server nginx@1.26",
        "--server envoy",
        "--server go",
    ],
    &["--client-trust current", "--client-trust new", "--client-trust public"],
    &["--second-chain current", "--trust-anchor-ids", "--omit intermediates", "--staple 900", "--pad 3000"],
    &[
        "--client-chain chains/p256.pem --client-to ml-dsa-65",
        "--client-chain chains/mldsa65.pem --forward-to nginx",
        "--ca-list 200",
    ],
    &["--transport quic", "--transport quic --quic-retry", "--tls 1.2", "--nagle", "--client-tcp esp-idf", "--resume"],
    &["--path-mtu 1400 --black-hole", "--mtu 1280", "--path lte-m", "--rate 1Mbit --queue 6", "--loss 3%"],
    &["--initcwnd 4", "--receive-window 4096", "--client-nagle"],
    &["--server-groups P-384", "--kex X25519", "--hello-retry", "--client-groups P-521"],
    &["--policy level-3", "--policy cnsa-2.0", "--limit 9kB"],
    &["--app https", "--starttls smtp"],
];
const EAP: &str =
    "--transport eap-tls --client-chain chains/p256.pem --drop-fragments --to ml-dsa-44 --client-to ml-dsa-44";

/// Returns how many fixes were run again.
fn assert_fixes_hold(flags: &str, dice: &mut Dice) -> usize {
    let line = Vec::from_iter(["analyze", "chains/p256.pem"].into_iter().chain(flags.split_whitespace()));
    let output = run(&[&line[..], &["--json"]].concat());
    // Some flags do not go together.
    let Ok(report) = serde_json::from_slice::<Value>(&output.stdout) else {
        assert_eq!(output.status.code(), Some(2), "{flags}");
        return 0;
    };
    let fixes = report["fixes"].as_array().unwrap();
    let drawn = Vec::from_iter(fixes.iter().enumerate().filter(|&(place, _)| place == 0 || dice.chance(25)));
    for (_, fix) in &drawn {
        let own = Vec::from_iter(fix["flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap()));
        let again = json(&[&line[..], &own].concat());
        assert_eq!(again["connects"], true, "{flags} with {own:?}");
        assert!(!again["findings"].to_string().contains(r#""code":"policy""#), "{flags} with {own:?}");
        assert_eq!(again["handshake"]["server_flight_bytes"], fix["server_flight_bytes"], "{flags} with {own:?}");
        for key in ["round_trips", "handshake_ms", "complete_ms"] {
            assert_eq!(again["transport"][key], fix[key], "{key} of {flags} with {own:?}");
        }
    }
    drawn.len()
}

#[test]
fn every_fix_connects_and_its_flags_reproduce_its_figures() {
    let cases: u64 = std::env::var("CERTFLIGHT_CASES").map_or(30, |count| count.parse().unwrap());
    let case = |seed| {
        let mut dice = Dice::new(seed);
        let drawn = FLAGS.iter().enumerate().filter_map(|(place, choices)| {
            let flag = dice.pick(choices);
            dice.chance(if place == 0 { 90 } else { 30 }).then_some(flag)
        });
        let flags = if seed == 0 { EAP.into() } else { drawn.collect::<Vec<_>>().join(" ") };
        assert_fixes_hold(&flags, &mut dice)
    };
    assert!((0..cases).into_par_iter().map(case).sum::<usize>() >= cases as usize / 2);
}
