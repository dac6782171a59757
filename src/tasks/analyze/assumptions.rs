//! The inputs of the model, each with its origin.

use crate::{
    base::text::{Origin, distinct},
    model::network::Side,
    pki::chain::Certificate,
    scenario::{Key, Prediction, Scenario, Setting},
    tasks::analyze::report::{Analysis, Assumption, ClientRow},
    tls::OTHER_HEADERS,
};

const HOLDS: &str = "that clients hold";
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
pub(super) fn of_chain(prediction: &Prediction, clients: &[ClientRow]) -> Vec<Assumption> {
    let chain = &prediction.chains.server;
    let own = [
        (!prediction.scenario.is_given(Key::ClientHello) && !prediction.scenario.names_a_program())
            .then(|| hello(prediction)),
        chain.certificates().iter().any(Certificate::is_size_only).then(|| SIZE_ONLY.into()),
        roots(prediction),
        chain
            .leaf()
            .is_key_signature_assumed()
            .then(|| "a signature as long as the issuer's from the leaf's unknown key".into()),
    ];
    let mut all =
        of_scenario(&prediction.scenario, &Vec::from_iter(prediction.subject.observed_under(&prediction.asked)));
    all.extend(
        own.into_iter()
            .flatten()
            .map(assumed)
            .chain(no_other_clients(clients).filter(|_| prediction.refusals.is_empty())),
    );
    all
}

/// It stands in for the warning about common clients that are not expected.
fn no_other_clients<'a>(clients: impl IntoIterator<Item = &'a ClientRow>) -> Option<Assumption> {
    let text = "no other kind of client (some common ones would fail)";
    clients
        .into_iter()
        .any(|row| row.connects != Some(true) && !row.is_expected)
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
    if chains.iter().any(|it| it.is_observed) {
        all.push(Assumption {
            text: "each observed server's own group, staple and compression".into(),
            origin: Origin::Measured,
            matters: true,
        });
    }
    all
}

/// `observed` are the scenario's settings that the subject gave, and not the user.
fn of_scenario(scenario: &Scenario, observed: &[&(Setting, Origin)]) -> Vec<Assumption> {
    let stated = scenario.given.iter().map(|setting| {
        let text = match setting {
            Setting::Path(preset) => format!("--path {preset} ({})", preset.meaning()),
            _ => setting.words().join(" "),
        };
        Assumption {
            text,
            matters: true,
            origin: observed.iter().find(|(own, _)| own == setting).map_or(Origin::Given, |(_, origin)| *origin),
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
    let generic = Side::BOTH.map(|side| scenario.program(side)).into_iter().filter(|program| program.is_generic());
    let stacks = distinct(generic.map(|program| &program.behaviour(None).stack));
    let program = |side: Side| {
        let program = scenario.program(side);
        let assumption = assumed(match (program.is_captured, program.is_verified) {
            (true, _) => "that the captured client verifies just what it offers".into(),
            (_, true) => format!("{program} with default settings"),
            (_, false) => format!("{program} with default settings (unverified: no run backs it)"),
        });
        // The library decides which algorithms it has, and the user's may be older.
        Assumption { matters: assumption.matters || program.deciding_library().is_some(), ..assumption }
    };
    let mut programs =
        Vec::from_iter(Side::BOTH.into_iter().filter(|&side| !scenario.program(side).is_generic()).map(program));
    programs.dedup();
    let shared = scenario.tls.shared.as_ref().map(|_| "that the client holds the same CAs or dictionary".into());
    let forwarded = scenario.backend.as_ref().map(|_| {
        format!("the client's certificate as {}, beside {OTHER_HEADERS} of other headers", scenario.forwarding())
    });
    let unverified = stacks.into_iter().filter(|stack| !stack.verified.contains(&scenario.network.transport));
    let layouts = unverified.map(|stack| format!("{}'s messages (unverified: no capture backs them)", stack.title));
    let rest = shared.into_iter().chain(forwarded).chain(scenario.network.implementations());
    layouts.map(assumed).chain(programs).chain(rest.map(assumed))
}

/// What clients are assumed to hold, where no flag says.
fn roots(prediction: &Prediction) -> Option<String> {
    let held = if prediction.chains.trust.is_public { "Mozilla's roots" } else { "the chain's root" };
    prediction.scenario.trust[Side::Client].is_none().then(|| format!("{HOLDS} {held}"))
}

fn hello(prediction: &Prediction) -> String {
    let (version, length) = (prediction.agreed.version, prediction.client_hello_bytes());
    format!("a TLS {version}-only ClientHello of {length} (a real client sends more: name it with --client)")
}

fn assumed(text: String) -> Assumption {
    Assumption {
        matters: text.contains("unverified") || text == SIZE_ONLY || text.starts_with(HOLDS),
        text,
        origin: Origin::Assumed,
    }
}
