//! Debian's lwIP against a real broker, beside the model.

use std::path::Path;

use libtest_mimic::Trial;

use crate::{
    common::{self, number},
    namespace::{self, Folder},
    needs::{self, test},
};

/// Debian's lwipopts.h, and what `lwip/device.c` asks of OpenSSL.
const FLAGS: &str = "--client-tcp lwip --client-mss 1460 --receive-window 65535 --client-send-buffer 65535 --client openssl \
                     --tls 1.3 --kex X25519 --server mosquitto --app mqtt --rtt 100ms";
/// The hosts' compute and scheduling.
const SLACK_MS: f64 = 30.0;
const TICK_MS: f64 = 250.0;

pub fn tests() -> Vec<Trial> {
    let library = Path::new("/usr/include/lwip").is_dir().then_some(()).ok_or("needs liblwip-dev".into());
    let tools = needs::openssl().and(needs::all(&["mosquitto", "cc"])).and(library).and(namespace::need());
    vec![test("lwip::the_connack_comes_when_the_model_says_with_and_without_nagle", &tools, |()| connack())]
}

fn connack() {
    for algorithm in ["P-256", "ML-DSA-65"] {
        let folder = Folder::with_chains(&[("broker", algorithm)]);
        let time = |(device, broker): (bool, bool)| {
            let script =
                format!("source \"$TESTS/lwip/connect.sh\" 100 {} 'set_tcp_nodelay {broker}'", u8::from(device));
            let real = folder.run(&script).lines().map(|line| line.parse().unwrap()).fold(f64::MAX, f64::min);
            let nagle = |no_delay| if no_delay { "off" } else { "on" };
            let flags = format!("analyze {FLAGS} --client-nagle={} --nagle={}", nagle(device), nagle(broker));
            let report = common::json(&common::words(&flags, &[&folder.path("broker/chain.pem")]));
            let [least, most] = [0, 1].map(|end| number(&report["connection"]["response_ms_range"][end]));
            let said = format!("{algorithm}, {flags}: lwIP took {real} ms and the model {least} to {most} ms");
            assert!(least - SLACK_MS <= real && real <= most + SLACK_MS && most - least <= TICK_MS, "{said}");
            real
        };
        let [neither, broker, both] = [(false, false), (false, true), (true, true)].map(time);
        assert!(both + SLACK_MS < broker && broker + SLACK_MS < neither, "{neither}, {broker} and {both} ms");
    }
}
