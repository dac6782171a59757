//! The flags that the lab cannot honour. It refuses them, so that a result never stands for something else.

use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::network::{QuicSettings, Side, TcpProfile},
    pki::algorithm::Group,
    scenario::Scenario,
    tls::{App, Stack},
};

/// A little under the first window of Linux's default receive buffer, which must hold what the link offers.
const LARGEST_FIXED_WINDOW: Bytes = Bytes(64_000);

pub(super) fn check(scenario: &Scenario) -> Result<()> {
    let Scenario { tls, network, devices, .. } = scenario;
    let is_openssl = tls.stacks[Side::Server] == Stack::OpenSsl;
    let has_device = Side::BOTH.iter().any(|&side| devices[side].is_some());
    let window = network.hosts[Side::Client].receive_window;
    let refusals = [
        (
            !matches!(tls.stacks.shared(), Some(Stack::Rustls | Stack::OpenSsl)),
            "--stack: the lab runs rustls or openssl",
        ),
        (
            scenario.names_a_program() || scenario.second_chain.is_some() || scenario.backend.is_some(),
            "--client, --server, --second-chain and --forward-to: the lab runs its own peers, by --stack",
        ),
        (
            tls.starttls.is_some() || tls.asks_certificate,
            "--starttls and --ask-certificate: the lab's peers do neither",
        ),
        (network.traits().is_lock_step, "--transport eap-tls: capture eapol_test, and give that to replay"),
        (
            network.hosts[Side::Client].tcp != TcpProfile::LINUX,
            "--kernel and the flags for the client's TCP: the lab runs this machine's",
        ),
        (tls.is_tls12(), "--tls 1.2: the lab's peers speak TLS 1.3"),
        (network.hosts[Side::Client].nagle, "--client-nagle: the lab's clients set TCP_NODELAY"),
        (
            tls.app != App::None || tls.request.is_some() || tls.response.is_some(),
            "--app, --request and --response: the lab's peers stop after the handshake",
        ),
        (tls.pad > Bytes::ZERO, "--pad: real peers send no filler, so lengthen the message with --staple BYTES"),
        (has_device, "--client-device and --server-device: the lab's peers take this machine's own time"),
        (window > Some(LARGEST_FIXED_WINDOW), "--receive-window: the lab can fix a window of at most 64,000 B"),
        (is_openssl && !network.traits().has_tls_records, "--transport quic: the lab runs quinn, on --stack rustls"),
        (
            is_openssl && tls.compression.is_some(),
            "--compress: openssl s_server cannot be told which algorithm to use, so use --stack rustls",
        ),
        (
            !network.traits().validates_address && network.quic != QuicSettings::default(),
            "a flag for QUIC needs --transport quic",
        ),
        (tls.resume && tls.tickets == Some(0), "--resume needs a ticket, and --tickets 0 sends none"),
        (
            tls.hello_retry && tls.group == Group::X25519,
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
