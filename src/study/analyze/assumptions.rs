//! The inputs of the model, each with its origin.

use super::{Question, Subject, live};
use crate::{
    advice::Prediction,
    chain::Certificate,
    network::{Side, Transport},
    report::analyze::{Assumption, Origin},
    scenario::{Scenario, Setting},
    text::printable,
    units::Chance,
};

/// Those of the scenario, and those that only this chain brings.
pub(super) fn of_chain(prediction: &Prediction, question: &Question, subject: Subject) -> Vec<Assumption> {
    let measured = subject.live().map(|probed| live::settings(probed, &question.scenario)).unwrap_or_default();
    let mut all = of_scenario(&prediction.scenario, &measured);
    let chain = &prediction.chains.server;
    if !prediction.scenario.is_given("--client-hello") {
        all.push(assumed(Some("--client-hello"), format!("a ClientHello of {}", prediction.client_hello_bytes())));
    }
    if chain.certificates().iter().any(Certificate::is_size_only) {
        all.push(assumed(None, "size-only keys or signatures (random filler)".into()));
    }
    if chain.leaf().is_key_signature_assumed() {
        let name = chain.leaf().key_algorithm_name();
        all.push(assumed(None, format!("that the unknown key {name} signs as long as its issuer's")));
    }
    all
}

/// The inputs that every analysis has, then any other flag that was given.
pub(super) fn of_scenario(scenario: &Scenario, measured: &[Setting]) -> Vec<Assumption> {
    let preset = scenario.given.iter().find_map(|setting| match setting {
        Setting::Path(preset) => Some(preset.meaning()),
        _ => None,
    });
    let origin = |flag: &str| match flag {
        _ if measured.iter().any(|setting| setting.flag() == flag) => Origin::Measured,
        _ if scenario.is_given(flag) || preset.iter().any(|it| it.split(' ').any(|word| word == flag)) => Origin::Given,
        _ => Origin::Assumed,
    };
    let mut inputs = standing(scenario);
    for setting in &scenario.given {
        if !inputs.iter().any(|(flag, _)| *flag == setting.flag()) {
            inputs.push((setting.flag(), in_words(setting)));
        }
    }
    let described = inputs.into_iter().map(|(flag, text)| Assumption { flag: Some(flag), text, origin: origin(flag) });
    [assumed(None, "TLS 1.3".into())].into_iter().chain(described).collect()
}

fn standing(scenario: &Scenario) -> Vec<(&'static str, String)> {
    let (options, network) = (&scenario.tls, &scenario.network);
    let server = network.hosts[Side::Server];
    let unverified = |is_verified| if is_verified { "" } else { " (unverified)" };
    let stack =
        format!("{}{}", options.stack.profile().title, unverified(options.stack.is_verified(network.transport)));
    let mut inputs = vec![
        ("--kex", options.group.to_string()),
        ("--stack", stack),
        ("--compress", options.compression.map_or("no compression", |algorithm| algorithm.name()).into()),
    ];
    inputs.extend(match network.transport {
        Transport::Tcp => [
            ("--transport", "Linux TCP".into()),
            ("--nagle", if server.nagle { "Nagle's algorithm" } else { "TCP_NODELAY" }.into()),
        ],
        Transport::Quic => [
            ("--transport", "QUIC".into()),
            ("--quic-stack", format!("{}{}", network.quic.stack, unverified(network.quic.profile().verified))),
        ],
    });
    inputs.extend([
        ("--cc", server.congestion_control.to_string()),
        ("--initcwnd", format!("initcwnd {}", server.initcwnd)),
        ("--ipv6", network.ip.to_string()),
        ("--mtu", format!("MTU {}", network.mtu.0)),
        ("--rtt", format!("RTT {}", network.rtt)),
        ("--rate", network.rate.map_or_else(|| "no rate limit".into(), |rate| format!("{rate}/s"))),
        (
            "--loss",
            if network.loss == Chance::ZERO { "no random loss".into() } else { format!("{} loss", network.loss) },
        ),
    ]);
    for (side, flag) in [(Side::Client, "--client-device"), (Side::Server, "--server-device")] {
        if scenario.devices[side].is_none() && scenario.devices[side.peer()].is_some() {
            inputs.push((flag, format!("no compute time at the {side}")));
        }
    }
    if Side::BOTH.iter().all(|&side| scenario.devices[side].is_none()) {
        inputs.push(("--server-device", "no compute time".into()));
    }
    inputs
}

fn in_words(setting: &Setting) -> String {
    match setting {
        Setting::Path(preset) => format!("--path {preset} ({})", preset.meaning()),
        _ => setting.words().join(" "),
    }
}

fn assumed(flag: Option<&'static str>, text: String) -> Assumption {
    Assumption { flag, text, origin: Origin::Assumed }
}
