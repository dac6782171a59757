//! One connection and its diagnosis, as an entry of the report.

use std::sync::{Arc, PoisonError};

use super::{Replayer, chain_fixes};
use crate::{
    base::units::Bytes,
    capture::Connection,
    explain::{Code, Finding, Severity, observed::Diagnosis, rules},
    model::{
        handshake::{FlightKind, Handshake, MessageKind},
        network::{BySide, Side},
        trace::{self, Exchange, Outcome, ladder::Ladder},
    },
    pki::{
        algorithm::{cipher_suite_name, group_name, signature_scheme_name},
        chain::Chain,
    },
    tasks::replay::report::{
        AmplificationFactor, CapturedHandshake, CompressionUse, EapUse, ExchangeFigures, MessageRow, Tls,
    },
    tls::{
        CertificateMessage, Offer,
        dissect::{Evidence, Progress, TlsFacts, Version},
        program::Program,
    },
};

/// How much work an entry is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    Brief,
    Full,
}

impl Replayer<'_> {
    pub(super) fn entry(&self, connection: &Connection, mut diagnosis: Diagnosis, depth: Depth) -> CapturedHandshake {
        let ladders = (depth == Depth::Full && self.options.ladders).then_some(&connection.handshake);
        let offer =
            connection.tls.hello.as_ref().filter(|hello| hello.whole).map(|hello| self.shared_offer(&hello.offer));
        let tls = tls(connection, &diagnosis, offer, depth);
        let mut notes = diagnosis.notes(connection);
        notes.extend(unused_compression(&tls.compression));
        let is_reproduced = matches!(&diagnosis.model, Some(Ok(model)) if model.reproduces());
        let wants_fixes = depth == Depth::Full && self.migrator.is_none() && is_reproduced;
        let chain_fixes =
            wants_fixes.then(|| chain_fixes::of(connection, &diagnosis, &self.path)).flatten().unwrap_or_default();
        let migration = self.migrator.as_ref().and_then(|migrator| {
            let not_migrated =
                |error| notes.push(Code::NotMigrated.found(Severity::Info, format!("It was not migrated: {error}.")));
            migrator.migrate(connection, &diagnosis).map_err(not_migrated).ok().map(Box::new)
        });
        let model = diagnosis.model.take().and_then(Result::ok);
        let mut observed = figures(&diagnosis.observed, &diagnosis.outcome, ladders);
        observed.server_segment_frames = diagnosis.outcome.server_flight.iter().map(|segment| segment.frame).collect();
        let modelled = model.as_ref().map(|model| figures(&model.exchange, &model.outcome, ladders));
        observed.captured_ms = diagnosis.captured_time;
        let (fitted, copied) = model.as_ref().map(|model| (model.fitted.clone(), model.copied())).unwrap_or_default();
        let agrees = model.as_ref().and_then(|model| model.agrees()).filter(|_| !diagnosis.ending.is_failure());
        let comparison = model.map(|model| model.agreement).unwrap_or_default();
        CapturedHandshake {
            transport: connection.transport,
            stream: connection.stream,
            first_frame: connection.first_frame,
            started_ms: connection.started,
            client: connection.client,
            server: connection.server,
            file: self.names.get(connection.file).cloned(),
            outgoing: false,
            ending: diagnosis.ending,
            ending_reason: diagnosis.reason.take(),
            tls,
            amplification: amplification(&diagnosis),
            eap: eap(connection, &diagnosis).map(Box::new),
            observed: self.shared(observed),
            model: self.shared(modelled.unwrap_or_default()),
            agrees,
            tested: diagnosis.tested.into(),
            fitted: fitted.into(),
            copied: copied.into(),
            comparison,
            least_round_trips: diagnosis.least_round_trips,
            least_ms: diagnosis.path.rtt_ms.map(|rtt| rtt * diagnosis.least_round_trips.into()),
            path: diagnosis.path,
            inputs: diagnosis.inputs.into(),
            causes: diagnosis.causes.into(),
            client_flight: diagnosis.client_flight.map(Box::new),
            ruled_out: diagnosis.ruled_out.into(),
            losses: diagnosis.losses.into(),
            chain_fixes: chain_fixes.into(),
            migration,
            notes: notes.into(),
            chain: connection.tls.server_chain().filter(|_| self.options.chains).cloned(),
        }
    }

    fn shared_offer(&self, offer: &Offer) -> Arc<Offer> {
        let mut known = self.offers.lock().unwrap_or_else(PoisonError::into_inner);
        known.get(offer).cloned().unwrap_or_else(|| {
            let offer = Arc::new(offer.clone());
            known.insert(offer.clone());
            offer
        })
    }

    fn shared(&self, figures: ExchangeFigures) -> Arc<ExchangeFigures> {
        if figures.is_empty() { self.no_figures.clone() } else { Arc::new(figures) }
    }
}

fn unused_compression(usage: &CompressionUse) -> Option<Finding> {
    let (best, saving) = usage.algorithm.zip(usage.saves_bytes).filter(|_| usage.used == Some(false))?;
    let offered: Vec<&str> = usage.offered.iter().flatten().map(|algorithm| algorithm.name()).collect();
    rules::unused_compression(offered.join(", "), best, saving)
}

/// With `messages`, the handshake that names what each packet carries, it has a ladder.
fn figures(exchange: &Exchange, outcome: &Outcome, messages: Option<&Handshake>) -> ExchangeFigures {
    ExchangeFigures {
        server_segment_sizes: outcome.server_segment_sizes(),
        server_segment_arrivals_ms: outcome.server_flight.iter().map(|packet| packet.arrived).collect(),
        server_segment_frames: Vec::new(),
        round_trips: outcome.round_trips,
        handshake_ms: outcome.timing.handshake,
        captured_ms: None,
        complete_ms: outcome.timing.handshake.and(outcome.timing.complete),
        retransmissions: outcome.handshake_retransmissions,
        ladder: messages.map(|named| Ladder::of(&Exchange { handshake: named.clone(), ..exchange.clone() })),
    }
}

fn eap(connection: &Connection, diagnosis: &Diagnosis) -> Option<EapUse> {
    let (facts, trace) = (connection.eap.as_ref()?, &diagnosis.observed.trace);
    let largest = |side| trace.sent_by(side).map(|packet| packet.payload).max();
    Some(EapUse {
        carrier: if facts.is_over_radius { "RADIUS" } else { "EAPOL" },
        station: facts.station.clone(),
        requests: trace.eap_requests()?,
        largest_request_bytes: largest(Side::Client),
        largest_reply_bytes: largest(Side::Server),
    })
}

fn amplification(diagnosis: &Diagnosis) -> Option<AmplificationFactor> {
    let seen = trace::Amplification::of(&diagnosis.observed).filter(|_| diagnosis.is_two_way)?;
    let factor = (seen.factor()? * 100.0).round() / 100.0;
    Some(AmplificationFactor {
        received_bytes: seen.received,
        sent_bytes: seen.sent,
        factor,
        validated: seen.validated,
    })
}

fn tls(connection: &Connection, diagnosis: &Diagnosis, offer: Option<Arc<Offer>>, depth: Depth) -> Tls {
    let (facts, hello) = (&connection.tls, connection.tls.hello.as_ref());
    let certificate = facts.certificates[Side::Server].as_ref();
    let whole = |kind, from: Progress| {
        (facts.progress >= from).then(|| connection.handshake.bytes_of(kind)).filter(|&bytes| bytes > Bytes::ZERO)
    };
    Tls {
        version: facts.version,
        version_inferred: facts.version_inferred,
        sni: hello.and_then(|hello| hello.server_name.clone()),
        alpn: facts.alpn.clone(),
        cipher_suite: facts.cipher_suite,
        cipher_suite_name: facts.cipher_suite.map(cipher_suite_name).map(Box::from),
        group: facts.group,
        group_name: facts.group.map(group_name).map(Box::from),
        signature_scheme: facts.signature_scheme[Side::Server],
        signature_scheme_name: facts.signature_scheme[Side::Server].map(signature_scheme_name).map(Box::from),
        decrypted: facts.decrypted,
        hello_retry: facts.hello_retry,
        resumed: facts.resumed,
        early_data_offered: hello.is_some_and(|hello| hello.early_data),
        early_data_accepted: facts.early_data_accepted,
        ech_offered: hello.is_some_and(|hello| hello.ech),
        offer,
        client_hello_bytes: hello.map(|hello| hello.length),
        client_hello_segments: diagnosis.hello.map(|split| split.packets),
        certificate_message_bytes: certificate.map(|message| message.length),
        certificate_evidence: certificate.map(|message| message.evidence),
        certificate_count: certificate.and_then(|message| Some(message.chain.as_ref()?.len())),
        client_certificate_message_bytes: facts.certificates[Side::Client].as_ref().map(|message| message.length),
        staple_bytes: facts.staple,
        compression: compression(facts, depth),
        server_flight_bytes: whole(FlightKind::Server, Progress::ServerFlight),
        client_flight_bytes: whole(FlightKind::Client, Progress::Finished),
        messages: messages(connection).into(),
    }
}

fn compression(facts: &TlsFacts, depth: Depth) -> CompressionUse {
    let offered = facts.hello.as_ref().filter(|hello| hello.whole).map(|hello| hello.offer.compression.clone());
    let certificate = facts.certificates[Side::Server].as_ref();
    if let Some((message, (algorithm, plain))) = certificate.and_then(|message| Some((message, message.compression?))) {
        return CompressionUse {
            offered,
            used: Some(true),
            algorithm: Some(algorithm),
            saves_bytes: message.chain.as_ref().map(|_| plain.saturating_sub(message.length)),
        };
    }
    // RFC 8879, 3: it takes TLS 1.3 and the client's offer.
    let is_possible = offered.as_ref().is_none_or(|offered| !offered.is_empty())
        && facts.version.is_none_or(|version| version == Version::Tls13);
    let is_read = certificate.is_some_and(|message| matches!(message.evidence, Evidence::Clear | Evidence::Decrypted));
    let mut unused = CompressionUse {
        offered,
        used: (!is_possible || is_read || facts.resumed).then_some(false),
        ..CompressionUse::default()
    };
    let chain = facts.server_chain().filter(|_| is_possible && depth == Depth::Full);
    if let Some(chain) = chain.and_then(|ders| Chain::from_ders(ders.clone()).ok()) {
        let message = CertificateMessage::new(&chain, None);
        let saving = |&algorithm| {
            Some((
                message
                    .bytes()
                    .saturating_sub(message.compressed(algorithm, &Program::generic().behaviour(None).stack).ok()?),
                algorithm,
            ))
        };
        (unused.saves_bytes, unused.algorithm) = unused.offered.iter().flatten().filter_map(saving).max().unzip();
    }
    unused
}

fn messages(connection: &Connection) -> Vec<MessageRow> {
    let mut evidence = BySide::from_fn(|side| connection.tls.evidence[side].iter().copied());
    let mut rows = Vec::with_capacity(Side::BOTH.iter().map(|&side| connection.tls.evidence[side].len()).sum());
    for flight in &connection.handshake.flights {
        for message in &flight.messages {
            let evidence = evidence[flight.from].next().unwrap_or(Evidence::Unknown);
            if !matches!(message.kind, MessageKind::ChangeCipherSpec | MessageKind::ApplicationData) {
                rows.push(MessageRow { from: flight.from, kind: message.kind, bytes: message.length, evidence });
            }
        }
    }
    rows
}
