//! A captured connection as a subject: its chains, its client, and what it shows of its server and its path.

use std::{io::Read, sync::Arc};

use super::Selection;
use crate::{
    base::{
        error::{Error, Result},
        text::Origin,
        units::Bytes,
    },
    capture::{self, Connection},
    explain::observed::{Diagnosis, Model},
    model::{
        handshake::{FlightKind, Handshake, MessageKind},
        network::{IpVersion, Network, Side, Transport},
    },
    pki::{algorithm::Group, chain::Chain, issue},
    scenario::{FromFile, Keys, Plan, Scenario, Setting, Subject},
    tls::{
        dissect::{KeyLog, Version},
        program::{GroupList, Program},
    },
};

/// The first handshake of a capture that shows its chain, among those that `--sni` picks.
pub(crate) fn subject_of(capture: impl Read, keys: KeyLog, asked: &Scenario) -> Result<Subject> {
    let selection = Selection { server_name: asked.tls.server_name.clone(), ..Selection::default() };
    let (mut first, mut is_ambiguous) = (None::<Connection>, false);
    capture::read(capture, keys, |next| {
        if selection.includes(&next) && next.tls.server_chain().is_some() {
            is_ambiguous |= first.as_ref().is_some_and(|first| first.tls.server_chain() != next.tls.server_chain());
            first = first.take().into_iter().chain([next]).min_by_key(|connection| connection.first_frame);
        }
    })?;
    if is_ambiguous {
        return Err(Error::usage("its handshakes have different chains: pick one server with --sni"));
    }
    let hidden = || Error::input("no handshake shows its certificates: give --keylog, or use `certflight replay`");
    let connection = first.ok_or_else(hidden)?;
    let chain = visible_chain(&connection, Side::Server)?.ok_or_else(hidden)?;
    match connection.transport {
        Transport::Tcp | Transport::Quic => {
            let diagnosis = Diagnosis::of(&connection, &[]);
            fitted(&connection, timed_model(&diagnosis), chain).map(|(subject, _)| subject)
        }
        // Its programs and their fragment sizes are not inferred.
        Transport::EapTls => Ok(chain.into()),
    }
}

/// `None` where the capture shows too little of the handshake or its path.
pub(super) fn timed_model(diagnosis: &Diagnosis) -> Option<&Model> {
    diagnosis.model.as_ref()?.as_deref().ok().filter(|_| diagnosis.path.rtt_ms.is_some())
}

pub(super) fn visible_chain(connection: &Connection, side: Side) -> Result<Option<Chain>> {
    let ders = connection.tls.certificates[side].as_ref().and_then(|message| message.chain.clone());
    ders.filter(|ders| !ders.is_empty()).map(Chain::from_ders).transpose()
}

/// The connection with `chain` as its server's, and the plan of that before it is lengthened to the observed flight.
pub(super) fn fitted(connection: &Connection, model: Option<&Model>, chain: Chain) -> Result<(Subject, Plan)> {
    let measured = tls_settings(connection)?.into_iter().map(|setting| (setting, Origin::Measured));
    let server = Program::generic_on(model.and_then(Model::stack));
    let server =
        Setting::Server(FromFile::named(format!("{}+{}", server.name, server.behaviour(None).stack.name), server));
    let path = model.map(|model| path_settings(connection, &model.inferred)).unwrap_or_default();
    let inferred =
        path.into_iter().chain([server]).chain(server_groups(connection)).map(|setting| (setting, Origin::Inferred));
    let mut subject = Subject { observed: measured.chain(inferred).collect(), ..chain.into() };

    let plan = Plan::new(&Arc::new(subject.clone()), Scenario::default(), Keys::Real)?;
    let mut unexplained = first_flight(&connection.handshake).saturating_sub(first_flight(&plan.handshake));
    if let Some((names, bytes)) = ca_names(connection, &plan.handshake) {
        subject.observed.push((Setting::CaList(FromFile::named(names.len(), names)), Origin::Inferred));
        unexplained = unexplained.saturating_sub(bytes);
    }
    subject.unexplained = if plan.agreed.is_tls12() { Bytes::ZERO } else { unexplained };
    Ok((subject, plan))
}

pub(super) fn first_flight(handshake: &Handshake) -> Bytes {
    handshake.flights_of(FlightKind::Server).next().map_or(Bytes::ZERO, |flight| flight.bytes())
}

fn tls_settings(connection: &Connection) -> Result<Vec<Setting>> {
    let facts = &connection.tls;
    let hello = facts.hello.as_ref().filter(|hello| hello.whole);
    let client = hello.map_or_else(|| Ok(Program::generic_on(None)), Program::of_hello)?;
    let is_tls12 = facts.version.is_some_and(|version| version < Version::Tls13);

    let compression = facts.certificates[Side::Server].as_ref().and_then(|message| message.compression);
    let staple = |size: Bytes| FromFile::named(size.0, issue::filler(size, &mut issue::seeded(&[b"staple"])));
    let client_chain = visible_chain(connection, Side::Client)?;
    let settings = [
        Some(Setting::Transport(connection.transport)),
        // A client without TLS 1.3 does not show whether the server has it.
        (is_tls12 && client.behaviour(None).highest_version == Version::Tls13).then_some(Setting::Tls(Version::Tls12)),
        Some(Setting::Client(FromFile::named(client.name.clone(), client))),
        connection.handshake.client_hello_bytes().map(Setting::ClientHello),
        // A whole first ClientHello leads to its own HelloRetryRequest.
        (facts.hello_retry
            && hello.zip(facts.group).is_none_or(|(hello, group)| hello.offer.key_shares.contains(&group)))
        .then_some(Setting::HelloRetry(true)),
        hello.map(|hello| Setting::ServerName(hello.server_name.clone().unwrap_or_default())),
        compression.map(|(algorithm, _)| Setting::Compress(Some(algorithm))),
        facts.staple.map(|size| Setting::Staple(staple(size))),
        facts.certificate_request.map(|_| Setting::AskCertificate(true)),
        client_chain.map(|chain| Setting::ClientChain(FromFile::named(chain.algorithms(), chain))),
    ];
    Ok(settings.into_iter().flatten().collect())
}

/// One handshake shows only the group that the server prefers. The two of RFC 8446, 9.1 are assumed behind it.
fn server_groups(connection: &Connection) -> Option<Setting> {
    let seen = connection.tls.group.filter(|&group| Group::from_code_point(group).is_some())?;
    let required = [0x001d, 0x0017].into_iter().filter(|&group| group != seen).collect();
    Some(Setting::ServerGroups(GroupList { tuples: vec![vec![seen], required], shares: Vec::new() }))
}

/// Names of one length that fill the observed CertificateRequest, and the bytes that they add to the `planned` one.
fn ca_names(connection: &Connection, planned: &Handshake) -> Option<(Vec<Bytes>, Bytes)> {
    let request = connection.tls.certificate_request?;
    let count = u64::from(request.authorities.filter(|&count| count > 0)?);
    let without = planned.messages_from(Side::Server).find(|it| it.kind == MessageKind::CertificateRequest)?.length;
    // The extension's header and the list's length; then each name has a length of its own (RFC 8446, 4.2.4).
    let each = request.length.0.checked_sub(without.0 + 6)? / count;
    Some((vec![Bytes(each.checked_sub(2)?); count as usize], Bytes(6 + each * count)))
}

/// The settings that give `network` without its losses.
fn path_settings(connection: &Connection, network: &Network) -> Vec<Setting> {
    let ([client, server], quic) = (network.hosts.into_array(), &network.quic);
    let usual = Network::default().hosts[Side::Server];
    let common = [
        Some(Setting::Rtt(network.rtt)),
        Some(Setting::Mtu(network.mtu)),
        (network.ip == IpVersion::V6).then_some(Setting::Ipv6(true)),
        network.rate.map(|rate| Setting::Rate(Some(rate))),
        network.path_mtu.map(Setting::PathMtu),
        network.black_hole.then_some(Setting::BlackHole(true)),
        (server.initcwnd != usual.initcwnd || network.transport == Transport::Quic)
            .then_some(Setting::Initcwnd(server.initcwnd)),
    ];
    let own = match network.transport {
        Transport::Tcp => {
            // A client that does not scale its window has no more than its SYN says (RFC 7323, 2.2).
            let unscaled = connection.syn[Side::Client].filter(|syn| syn.window_scale.unwrap_or(0) == 0);
            let is_lwip = client.tcp.stack.is_lwip();
            vec![
                (server.congestion_control != usual.congestion_control)
                    .then_some(Setting::Cc(server.congestion_control)),
                (client.tcp.stack != usual.tcp.stack).then_some(Setting::ClientTcp(client.tcp.stack)),
                (client.tcp != usual.tcp).then_some(Setting::ClientTimestamps(client.tcp.timestamps)),
                client.tcp.mss.map(Setting::ClientMss),
                is_lwip.then_some(Setting::ClientSendBuffer(client.tcp.send_buffer)),
                client.receive_window.or(unscaled.map(|syn| syn.window)).map(Setting::ReceiveWindow),
                server.nagle.then_some(Setting::Nagle(true)),
                client.nagle.then_some(Setting::ClientNagle(true)),
            ]
        }
        Transport::Quic => vec![
            Some(Setting::QuicStack(quic.stacks[Side::Server])),
            quic.initial_datagram.map(Setting::InitialDatagram),
            quic.server_datagram.map(Setting::ServerDatagram),
            quic.retry.then_some(Setting::QuicRetry(true)),
            quic.token.then_some(Setting::QuicToken(true)),
        ],
        Transport::EapTls => Vec::new(),
    };
    common.into_iter().chain(own).flatten().collect()
}
