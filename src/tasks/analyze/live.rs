//! What a live server's probes add to an analysis.

use crate::{
    base::units::Bytes,
    explain::{Code, Finding, Severity, rules},
    pki::algorithm::{Group, Signature},
    scenario::{
        Key, Scenario,
        probes::{Persona, Probed, Visit, Visited},
    },
    tasks::analyze::report::{Figures, LiveServer, Probe},
    tls::dissect::Version,
};

pub(super) fn report(probed: &Probed) -> LiveServer {
    let visit = probed.best();
    let is_post_quantum = |algorithm: Option<Signature>| algorithm.is_some_and(Signature::is_post_quantum);
    let mut signers = visit.chain.path().into_iter().map(|index| visit.chain.certificates()[index].signer_algorithm());
    let personas = Persona::ALL.iter().map(|&persona| probe(persona.name(), probed.visited(persona)));
    LiveServer {
        version: visit.version.to_string(),
        group: visit.group.map(|group| group.to_string()),
        compression: visit.compression,
        staple_bytes: visit.staple.as_deref().map(Bytes::of),
        post_quantum_key_exchange: visit.group.is_some_and(Group::is_post_quantum),
        post_quantum_authentication: is_post_quantum(visit.chain.leaf().key_algorithm())
            && signers.all(is_post_quantum),
        rtt_ms: probed.best().rtt,
        probes: personas.chain(probed.named.iter().map(|(client, visited)| probe(client, visited))).collect(),
    }
}

fn probe(client: &str, visited: &Visited) -> Probe {
    let client = client.into();
    match visited {
        Err(failure) => Probe { client, failure: Some(failure.to_string()), ..Probe::default() },
        Ok(visit) => Probe {
            client,
            failure: visit.ending.as_ref().map(ToString::to_string),
            version: Some(visit.version),
            group: visit.group.map(|group| group.to_string()),
            chain: Some(visit.chain.algorithms()),
            hello_retry: Some(visit.hello_retry),
            requested_cas: visit.ca_names.as_ref().map(Vec::len),
            server_flight_bytes: visit.flight,
        },
    }
}

/// For the headline, where the server turned a probe away.
pub(super) fn refusal(probed: &Probed) -> Option<String> {
    let refused = |&persona: &Persona| Some((persona, probed.visited(persona).as_ref().err()?));
    let (persona, failure) = Persona::ALL.iter().find_map(refused)?;
    Some(format!("A {persona} client cannot connect to this server: {failure}."))
}

pub(super) fn note(probed: &Probed) -> String {
    let server = report(probed);
    let kind = |is_post_quantum| if is_post_quantum { "post-quantum" } else { "classical" };
    format!(
        "Measured: its key exchange is {}, and its authentication is {}.",
        kind(server.post_quantum_key_exchange),
        kind(server.post_quantum_authentication)
    )
}

pub(super) fn findings(probed: &Probed, given: &Scenario, figures: &Figures) -> Vec<Finding> {
    let visit = probed.best();
    let turned_away = Persona::ALL.iter().filter_map(|&persona| {
        let failure = probed.visited(persona).as_ref().err()?;
        // Every browser is such a client. A server for a private PKI may well refuse the classical one.
        let severity = if persona == Persona::PostQuantum { Severity::Error } else { Severity::Warning };
        Some(Code::Refused.found(severity, format!("A {persona} client gets no chain: {failure}.")))
    });
    let broken = visit.ending.as_ref().filter(|_| visit.ca_names.is_none());
    let broken =
        broken.map(|failure| Code::Refused.found(Severity::Error, format!("After the server's chain, {failure}.")));
    let wanted = (visit.ca_names.is_some() && given.client_chain.is_none()).then(|| {
        let does =
            if visit.demands_certificate() { "refuses a client without" } else { "asks for, and may insist on," };
        let message = format!(
            "The server {does} a certificate. These figures leave that chain out: give it with --client-chain."
        );
        Code::ClientCertificate.found(Severity::Warning, message)
    });
    let is_classical = probed.post_quantum.as_ref().is_ok_and(|it| !it.group.is_some_and(Group::is_post_quantum));
    let classical = (is_classical && !given.is_given(Key::Kex) && !given.is_given(Key::ServerGroups)).then(|| {
        let message = "The server picks a classical key exchange even for a client that offers ML-KEM, so traffic that is \
                       recorded today can be decrypted later. Enable X25519MLKEM768, which needs TLS 1.3 and no new certificate.";
        Code::ClassicalKeyExchange.found(Severity::Warning, message)
    });
    turned_away.chain(classical).chain(broken).chain(wanted).chain(unused_compression(visit, figures)).collect()
}

fn unused_compression(visit: &Visit, figures: &Figures) -> Option<Finding> {
    let best = figures.compression.iter().min_by_key(|row| row.message_bytes).filter(|row| row.saved_bytes > 0)?;
    // RFC 8879 is for TLS 1.3 alone.
    rules::unused_compression("zlib, brotli and zstd", best.algorithm, Bytes(best.saved_bytes.unsigned_abs()))
        .filter(|_| visit.compression.is_none() && visit.version == Version::Tls13)
}
