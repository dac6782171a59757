//! The flags that the lab cannot honour. It refuses them, so that a result never stands for something else.

use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::network::{BySide, QuicSettings, Side, TcpProfile, Transport},
    pki::algorithm::Group,
    scenario::Scenario,
    tls::{App, dissect::Version, program::Program},
};

/// A little under the first window of Linux's default receive buffer, which must hold what the link offers.
const LARGEST_FIXED_WINDOW: Bytes = Bytes(64_000);

/// The library that the lab runs at both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LabLibrary {
    Rustls,
    OpenSsl,
}

impl LabLibrary {
    pub(super) fn of(scenario: &Scenario) -> Result<Self> {
        let is_both = |name| {
            Program::built_in(name).is_some_and(|it| Side::BOTH.iter().all(|&side| *scenario.program(side) == it))
        };
        let found = [("rustls", Self::Rustls), ("openssl", Self::OpenSsl)].into_iter().find(|&(name, _)| is_both(name));
        let cause = "--stack, --client and --server: the lab runs rustls or openssl, the same at both ends";
        found.map(|(_, library)| library).ok_or_else(|| Error::usage(cause))
    }
}

pub(super) fn check(scenario: &Scenario) -> Result<()> {
    let Scenario { tls, network, devices, .. } = scenario;
    if network.transport == Transport::EapTls {
        return Err(Error::usage("--transport eap-tls: capture eapol_test, and give that to replay"));
    }
    let is_openssl = LabLibrary::of(scenario)? == LabLibrary::OpenSsl;
    let has_device = Side::BOTH.iter().any(|&side| devices[side].is_some());
    let window = network.hosts[Side::Client].receive_window;
    let refusals = [
        (
            scenario.second_chain.is_some() || scenario.backend.is_some(),
            "--second-chain and --forward-to: the lab's server has one chain and no backend",
        ),
        (
            scenario.trust != BySide::default() || scenario.policy.is_some(),
            "--client-trust, --server-trust and --policy: the lab's peers accept any chain",
        ),
        (
            network.transport == Transport::Quic
                && Side::BOTH.iter().any(|&side| network.quic.datagram(side) > network.largest_datagram()),
            "--mtu and --path-mtu: QUIC's datagrams do not fit",
        ),
        (tls.groups != BySide::default(), "--client-groups and --server-groups: give the lab one group with --kex"),
        (
            tls.starttls.is_some() || tls.asks_certificate,
            "--starttls and --ask-certificate: the lab's peers do neither",
        ),
        (
            network.hosts[Side::Client].tcp != TcpProfile::LINUX,
            "--kernel and the flags for the client's TCP: the lab runs this machine's",
        ),
        (tls.version == Some(Version::Tls12), "--tls 1.2: the lab's peers speak TLS 1.3"),
        (network.hosts[Side::Client].nagle, "--client-nagle: the lab's clients set TCP_NODELAY"),
        (
            tls.app != App::None || tls.request.is_some() || tls.response.is_some(),
            "--app, --request and --response: the lab's peers stop after the handshake",
        ),
        (tls.pad > Bytes::ZERO, "--pad: real peers send no filler, so lengthen the message with --staple BYTES"),
        (has_device, "--client-device and --server-device: the lab's peers take this machine's own time"),
        (window > Some(LARGEST_FIXED_WINDOW), "--receive-window: the lab can fix a window of at most 64,000 B"),
        (is_openssl && network.transport == Transport::Quic, "--transport quic: the lab runs quinn, on --stack rustls"),
        (
            is_openssl && tls.compression.is_some(),
            "--compress: openssl s_server cannot be told which algorithm to use, so use --stack rustls",
        ),
        (
            network.transport != Transport::Quic && network.quic != QuicSettings::default(),
            "a flag for QUIC needs --transport quic",
        ),
        (tls.resume && tls.tickets == Some(0), "--resume needs a ticket, and --tickets 0 sends none"),
        (
            tls.hello_retry == Some(true) && tls.group == Some(Group::X25519),
            "--hello-retry needs a --kex other than X25519, which is offered first",
        ),
        (is_openssl && tls.resume, "--resume: the lab resumes sessions only with --stack rustls"),
        (is_openssl && !tls.ca_names.is_empty(), "--ca-list: the lab sends a CA list only with --stack rustls"),
    ];
    match refusals.into_iter().find(|&(applies, _)| applies) {
        Some((_, reason)) => Err(Error::usage(reason)),
        None => Ok(()),
    }
}

/// ALPN names that lengthen a ClientHello from `natural` to `wanted`. No server picks one.
/// `has_alpn` is whether the hello holds that extension already.
pub(super) fn hello_padding(natural: Bytes, wanted: Bytes, has_alpn: bool) -> Result<Vec<Vec<u8>>> {
    // The extension's type and two lengths; each name has one byte of length and 1 to 255 of text (RFC 7301, 3.1).
    let overhead = Bytes(if has_alpn { 0 } else { 6 });
    let (least, most) = (natural + overhead + Bytes(2), Bytes(16_384));
    if wanted == natural {
        return Ok(Vec::new());
    }
    if !(least..=most).contains(&wanted) {
        return Err(Error::usage(format!(
            "--client-hello: this stack's hello has {natural}, and the lab can pad it to between {least} and {most}"
        )));
    }
    let total = (wanted - natural - overhead).as_usize();
    let count = total.div_ceil(256);
    Ok((0..count).map(|index| vec![b'x'; (total + index) / count - 1]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_adds_exactly_the_bytes_asked_for_in_legal_names() {
        for extra in 8..1_100 {
            let names = hello_padding(Bytes(200), Bytes(200 + extra), false).unwrap();
            assert!(names.iter().all(|name| (1..=255).contains(&name.len())));
            assert_eq!(6 + names.iter().map(|name| 1 + name.len() as u64).sum::<u64>(), extra);
        }
        assert!(hello_padding(Bytes(200), Bytes(207), false).is_err());
        assert!(hello_padding(Bytes(200), Bytes(199), true).is_err());
    }
}
