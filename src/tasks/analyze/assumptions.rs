//! The inputs of the model, each with its origin.

use crate::{
    base::text::{Origin, distinct},
    model::network::Side,
    pki::{algorithm::Group, chain::Certificate},
    scenario::{Key, Prediction, Scenario, Setting},
    tasks::analyze::report::{Analysis, Assumption, ClientRow},
    tls::OTHER_HEADERS,
};

const SIZE_ONLY: &str = "size-only keys or signatures (random filler)";

/// The defaults that most often differ in a user's world, and change round trips or time.
const DECISIVE: [Key; 9] = [
    Key::Kex,
    Key::Stack,
    Key::Mtu,
    Key::Initcwnd,
    Key::DropFragments,
    Key::Nagle,
    Key::Rtt,
    Key::Loss,
    Key::ServerDevice,
];

/// Those of the scenario, and those that only this chain brings.
pub(super) fn of_chain(prediction: &Prediction, measured: &[Setting], clients: &[ClientRow]) -> Vec<Assumption> {
    let chain = &prediction.chains.server;
    let own = [
        (!prediction.scenario.is_given(Key::ClientHello) && !prediction.scenario.names_a_program())
            .then(|| hello(prediction)),
        chain.certificates().iter().any(Certificate::is_size_only).then(|| SIZE_ONLY.into()),
        chain
            .leaf()
            .is_key_signature_assumed()
            .then(|| "a signature as long as the issuer's from the leaf's unknown key".into()),
    ];
    let mut all = of_scenario(&prediction.scenario, measured);
    all.extend(
        own.into_iter().flatten().map(assumed).chain(no_other_clients(clients).filter(|_| !prediction.is_refused())),
    );
    all
}

/// It stands in for the warning about common clients that are not expected.
fn no_other_clients<'a>(clients: impl IntoIterator<Item = &'a ClientRow>) -> Option<Assumption> {
    let text = "no other kind of client (some common ones would fail)";
    clients
        .into_iter()
        .any(|row| !row.connects && !row.is_expected)
        .then(|| Assumption { matters: true, ..assumed(text.into()) })
}

/// The rows name the flags in which their `scenarios` differ.
pub(super) fn of_fleet(scenarios: &[Scenario], chains: &[Analysis]) -> Vec<Assumption> {
    let mut all = of_scenario(&scenarios[0], &[]);
    for scenario in &scenarios[1..] {
        let other = of_scenario(scenario, &[]);
        all.retain(|it| it.origin != Origin::Given || other.contains(it));
        all.extend(implementations(scenario));
    }
    all = distinct(all);
    all.extend(no_other_clients(chains.iter().flat_map(|analysis| &analysis.clients)));
    all.extend(chains.iter().any(|it| it.figures.chain.size_only).then(|| assumed(SIZE_ONLY.into())));
    if chains.iter().any(|it| it.server.is_some()) {
        all.push(Assumption {
            text: "each live server's own group, staple and compression".into(),
            origin: Origin::Measured,
            matters: true,
        });
    }
    all
}

/// `measured` are the scenario's settings that a live server gave, and not the user.
fn of_scenario(scenario: &Scenario, measured: &[Setting]) -> Vec<Assumption> {
    let stated = scenario.given.iter().map(|setting| {
        let text = match setting {
            Setting::Path(preset) => format!("--path {preset} ({})", preset.meaning()),
            _ => setting.words().join(" "),
        };
        Assumption {
            text,
            matters: true,
            origin: if measured.contains(setting) { Origin::Measured } else { Origin::Given },
        }
    });
    let unstated = scenario.defaults().map(|(key, text)| {
        let assumption = assumed(text);
        Assumption { matters: assumption.matters || DECISIVE.contains(&key), ..assumption }
    });
    stated.chain(unstated).chain(implementations(scenario)).collect()
}

/// What the model takes from an implementation, and whether a real one has borne that out.
fn implementations(scenario: &Scenario) -> impl Iterator<Item = Assumption> {
    let mut stacks = scenario.tls.stacks.into_array().to_vec();
    stacks.dedup();
    stacks.retain(|_| !scenario.names_a_program());
    let program = |side: Side| {
        let program = scenario.program(side);
        let assumption = assumed(match (program.is_captured, program.is_verified) {
            (true, _) => "that the captured client verifies just what it offers".into(),
            (_, true) => format!("{program} as it comes"),
            (_, false) => format!("{program} as it comes (unverified: no capture backs it)"),
        });
        // The library decides which algorithms it has, and the user's may be older.
        Assumption { matters: assumption.matters || program.deciding_library().is_some(), ..assumption }
    };
    let mut programs = Vec::from_iter(Side::BOTH.into_iter().filter(|_| scenario.names_a_program()).map(program));
    programs.dedup();
    let shared = scenario.tls.shared.as_ref().map(|_| "that the client holds the same CAs or dictionary".into());
    let forwarded = scenario.backend.as_ref().map(|_| {
        format!("the client's certificate as {}, beside {OTHER_HEADERS} of other headers", scenario.forwarding())
    });
    let unverified = stacks.into_iter().filter(|stack| !stack.is_verified(scenario.network.transport));
    let layouts =
        unverified.map(|stack| format!("{}'s messages (unverified: no capture backs them)", stack.profile().title));
    let rest = shared.into_iter().chain(forwarded).chain(scenario.network.implementations());
    layouts.map(assumed).chain(programs).chain(rest.map(assumed))
}

fn hello(prediction: &Prediction) -> String {
    let options = &prediction.scenario.tls;
    let is_usual = options.key_exchange() == Group::X25519_MLKEM768
        && !options.resume
        && prediction.network().traits().has_tls_records;
    let stock = options.stacks[Side::Client].profile().stock_hello.filter(|_| is_usual);
    let stock = stock.map(|bytes| format!(" (an unconfigured client's is larger: --client-hello {})", bytes.0));
    format!(
        "a TLS {}-only ClientHello of {}{}",
        options.version,
        prediction.client_hello_bytes(),
        stock.unwrap_or_default()
    )
}

fn assumed(text: String) -> Assumption {
    Assumption { matters: text.contains("unverified") || text == SIZE_ONLY, text, origin: Origin::Assumed }
}
