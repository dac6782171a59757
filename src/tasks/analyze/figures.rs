//! From a prediction to its column of figures.

use super::Question;
use crate::{
    base::{error::Result, units::Bytes},
    explain::{predicted, smallest_window},
    model::{
        handshake::{Flight, FlightKind, Write},
        network::{Side, Transport},
        sim,
        trace::{self, Exchange},
    },
    pki::chain::Certificate,
    scenario::{Prediction, Setting},
    tasks::analyze::report::{
        AmplificationBudget, CertificateSizes, ChainSizes, Compressed, Delivery, Draw, Figures, FlightSizes, Flights,
        MessageSize,
    },
    tls::{self, CertificateMessage, compress::Compression},
};

/// `exchange` is the run of the question's trial.
pub(super) fn of(prediction: &Prediction, exchange: &Exchange, question: &Question) -> Result<Figures> {
    let chain = chain_sizes(prediction);
    let is_slow = prediction.round_trips != Some(prediction.least_round_trips());
    let could_help = || {
        prediction.agreed.compression.is_some()
            || is_slow && prediction.might_gain_by_shrinking(chain.incompressible_bytes)
    };
    Ok(Figures {
        compression: if !question.hides_compression || could_help() { compression(prediction)? } else { Vec::new() },
        chain,
        handshake: flights(prediction),
        transport: delivery(prediction, exchange, question),
    })
}

/// Runs the slowest compressor. Any error comes up again when its size is asked for.
pub(super) fn compress_ahead(prediction: &Prediction) {
    let _ = message(prediction).compressed(Compression::Brotli, prediction.stack(Side::Server));
}

fn message(prediction: &Prediction) -> CertificateMessage<'_> {
    CertificateMessage::of_server(&prediction.chains.server, &prediction.scenario.tls)
}

fn chain_sizes(prediction: &Prediction) -> ChainSizes {
    let chain = &prediction.chains.server;
    let sizes = |(index, certificate): (usize, &Certificate)| CertificateSizes {
        subject: certificate.label(),
        issuer: certificate.issuer_label(),
        role: chain.level(index),
        key_algorithm: certificate.key_algorithm_name(),
        signature_algorithm: certificate.signer_algorithm_name(),
        der_bytes: Bytes::of(certificate.der()),
        fields: certificate.field_sizes(),
    };
    ChainSizes {
        algorithms: chain.algorithms(),
        certificates: chain.certificates().iter().enumerate().map(sizes).collect(),
        staple_bytes: prediction.scenario.tls.staple.as_deref().map(Bytes::of).unwrap_or_default(),
        certificate_message_bytes: message(prediction).bytes_under(prediction.agreed.version),
        incompressible_bytes: tls::incompressible_bytes(chain) + prediction.scenario.tls.pad,
        size_only: chain.certificates().iter().any(Certificate::is_size_only),
    }
}

fn compression(prediction: &Prediction) -> Result<Vec<Compressed>> {
    let (message, stack) = (message(prediction), prediction.stack(Side::Server));
    let plain = prediction.with([&Setting::Compress(None)])?;
    let row = |&algorithm: &Compression| {
        let message_bytes = message.compressed(algorithm, stack)?;
        let saved_bytes = message.bytes().0 as i64 - message_bytes.0 as i64;
        let compressed = prediction.with([&Setting::Compress(Some(algorithm))])?;
        let trips = plain.unless_refused(plain.round_trips.zip(compressed.round_trips));
        Ok(Compressed {
            algorithm,
            message_bytes,
            saved_bytes,
            saved_percent: (saved_bytes as f64 * 1e4 / message.bytes().0 as f64).round() / 100.0,
            supported: compressed.agreed.compression.is_some(),
            saved_segments: plain.segments() as i64 - compressed.segments() as i64,
            saved_round_trips: trips.map(|(before, after)| i64::from(before) - i64::from(after)),
        })
    };
    Compression::ALL.iter().map(row).collect()
}

fn flights(prediction: &Prediction) -> Flights {
    let sizes = |flight: &Flight| FlightSizes {
        from: flight.from,
        kind: flight.kind,
        bytes: flight.bytes(),
        messages: flight.messages.iter().map(|it| MessageSize { name: it.kind, bytes: it.length }).collect(),
        record_sizes: flight.records.clone(),
        write_sizes: flight.writes.iter().map(Write::bytes).collect(),
    };
    Flights {
        client_hello_bytes: prediction.client_hello_bytes(),
        server_flight_bytes: prediction.flight_bytes(),
        client_flight_bytes: prediction.handshake.bytes_of(FlightKind::Client),
        client_buffer_bytes: prediction.buffer_needed(Side::Client),
        server_buffer_bytes: prediction.buffer_needed(Side::Server),
        flights: prediction.handshake.flights.iter().map(sizes).collect(),
    }
}

fn delivery(prediction: &Prediction, exchange: &Exchange, question: &Question) -> Delivery {
    let (network, trial) = (prediction.network(), question.trial);
    let headroom = prediction.headroom(&|plan| predicted::is_past(plan, &question.limits));
    let mut outcome = exchange.outcome();
    if prediction.is_refused() {
        outcome.withhold_times();
    }
    let lost_packets = exchange.trace.packets.iter().filter(|packet| packet.arrived.is_none()).count();
    let is_lossy = *network != network.lossless();
    let lossless = if is_lossy { prediction.unless_refused(Some(prediction.steady())) } else { Some(outcome.timing) };
    Delivery {
        protocol: network.transport,
        server_segment_sizes: outcome.server_segment_sizes(),
        client_segment_sizes: outcome.client_segment_sizes(),
        initcwnd: network.hosts[Side::Server].initcwnd,
        smallest_initcwnd: match network.transport {
            Transport::Tcp | Transport::Quic => {
                smallest_window(&prediction.ideal.handshake, &prediction.scenario, Side::Server)
            }
            Transport::EapTls => None,
        },
        amplification: amplification(prediction),
        round_trips: prediction.unless_refused(prediction.round_trips),
        client_chain_round_trips: prediction.client_round_trips,
        least_round_trips: prediction.least_round_trips(),
        headroom_bytes: headroom.growth,
        excess_bytes: headroom.excess,
        handshake_ms: outcome.timing.handshake,
        handshake_ms_range: prediction
            .unless_refused(sim::range(&prediction.handshake, network, |timing| timing.handshake)),
        outcomes: if prediction.is_refused() {
            Vec::new()
        } else {
            sim::branches(&prediction.handshake, network, trial)
        },
        complete_ms: outcome.timing.complete,
        lossless_handshake_ms: lossless.and_then(|timing| timing.handshake),
        lossless_complete_ms: lossless.and_then(|timing| timing.complete),
        ordinary_link_ms: prediction.ordinary_link_time(),
        retransmissions: outcome.retransmissions,
        trial: is_lossy.then_some(Draw { seed: trial.seed, number: trial.number, lost_packets }),
    }
}

pub(super) fn amplification(prediction: &Prediction) -> Option<AmplificationBudget> {
    let seen = trace::Amplification::of(&prediction.ideal).filter(|seen| !seen.validated)?;
    Some(AmplificationBudget { budget_bytes: seen.budget(), flight_bytes: seen.flight, margin_bytes: seen.margin() })
}
