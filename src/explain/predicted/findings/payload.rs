//! Findings about what travels beside the chain: a staple, a CA list, tickets, and compression.

use crate::{
    base::units::Bytes,
    explain::{Code, Finding, Severity, is_stall, predicted::Case, rules},
    model::network::{Side, Transport},
    scenario::{FromFile, Prediction, Setting},
    tls,
};

pub(super) fn findings(case: &Case) -> Vec<Finding> {
    let finders = [staple, ca_list, tickets, unused_compression];
    finders.iter().filter_map(|find| find(case.prediction)).collect()
}

fn staple(prediction: &Prediction) -> Option<Finding> {
    let (options, network) = (&prediction.scenario.tls, prediction.network());
    let bytes = Bytes::of(options.staple.as_ref()?);
    let without = prediction.with([&Setting::Staple(FromFile::none())]).ok()?;
    let delay = prediction.ideal_handshake().saturating_sub(without.ideal_handshake());
    let threshold = format!("from {} to {}", without.segments(), network.transport.packets(prediction.segments()));
    let staple = rules::Staple {
        bytes,
        flight: [without.flight_bytes(), prediction.flight_bytes()],
        write_buffer: match network.transport {
            Transport::Tcp | Transport::EapTls => prediction.stack(Side::Server).writes().buffer(),
            Transport::Quic => None,
        },
        delay: (is_stall(delay, network) && prediction.round_trips.is_some()).then_some((delay, Some(threshold))),
    };
    staple.finding()
}

fn ca_list(prediction: &Prediction) -> Option<Finding> {
    let names = &prediction.scenario.tls.ca_names;
    rules::ca_list(names.len() as u64, tls::ca_list_bytes(names))
}

fn tickets(prediction: &Prediction) -> Option<Finding> {
    prediction.chains.client.as_ref()?;
    let [full, resumed] = [false, true].map(|resume| prediction.with([&Setting::Resume(resume)]).ok());
    let (full, resumed) = (full?.plan.handshake, resumed.map(|resumed| resumed.client_hello_bytes()));
    rules::tickets(&full.tickets(), resumed.filter(|_| !full.tickets().is_empty()), full.client_hello_bytes())
}

fn unused_compression(prediction: &Prediction) -> Option<Finding> {
    let (options, chain) = (&prediction.scenario.tls, &prediction.chains.server);
    let algorithm = options.compression?;
    let obstacles = tls::compression_obstacles(chain, &prediction.agreed, algorithm);
    if obstacles.is_empty() {
        return None;
    }
    let message = tls::CertificateMessage::of_server(chain, options);
    let saving = message.bytes().saturating_sub(message.compressed(algorithm, prediction.stack(Side::Server)).ok()?);
    let (severity, lead) = match tls::compression_is_blocked(chain, &prediction.agreed, algorithm) {
        true => (Severity::Warning, "If it were used"),
        false => (Severity::Info, "Where it is used"),
    };
    Some(
        Code::CompressionUnused.found(severity, format!("{} {lead}, {algorithm} saves {saving}.", obstacles.join(" "))),
    )
}
