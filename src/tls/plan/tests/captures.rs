//! OpenSSL, Go and the JDK as `pcaps/stacks/` recorded them: every record and write of both sides, to the close.

use std::collections::BTreeSet;

use pcap_file::pcap::PcapReader;
use pnet_packet::{Packet, ethernet::EthernetPacket, ipv4::Ipv4Packet, tcp::TcpPacket};

use super::*;
use crate::{
    base::units::Bytes,
    model::network::{BySide, Network},
    tls::{App, Options, dissect::Version, program::Catalogue},
};

const SERVER_PORT: u16 = 4433;

/// What each side wrote. Each packet of these captures is one write.
type Writes = BySide<Vec<Vec<u8>>>;

/// The full connection and the resumed one.
fn recorded(name: &str) -> [Writes; 2] {
    let capture = file(&format!("pcaps/stacks/{name}.pcap"));
    let mut reader = PcapReader::new(&capture[..]).unwrap();
    let mut ports = Vec::new();
    let mut connections = <[Writes; 2]>::default();
    let mut seen = BTreeSet::new();
    while let Some(frame) = reader.next_packet() {
        let frame = frame.unwrap();
        let ethernet = EthernetPacket::new(frame.data()).unwrap();
        let ip = Ipv4Packet::new(ethernet.payload()).unwrap();
        let tcp = TcpPacket::new(ip.payload()).unwrap();
        let (from, port) = match tcp.get_source() {
            SERVER_PORT => (Side::Server, tcp.get_destination()),
            port => (Side::Client, port),
        };
        if !ports.contains(&port) {
            ports.push(port);
        }
        // A busy peer draws a tail loss probe, which is no new write.
        if !tcp.payload().is_empty() && seen.insert((port, from, tcp.get_sequence())) {
            connections[ports.len() - 1][from].push(tcp.payload().to_vec());
        }
    }
    connections
}

fn peers(stack: &str, chain: &Chain, client_chain: Option<&Chain>) -> Pair {
    let catalogue = Catalogue::built_in().clone().with(&file("pcaps/stacks/peers.toml")).unwrap();
    let programs = BySide::from_fn(|_| Arc::new(catalogue.find(&format!("{stack}-peer")).unwrap()));
    Pair { programs, chain: chain.clone(), client_chain: client_chain.cloned() }
}

/// Plans what the peers in `pcaps/stacks/` do. Where `slack` is not zero, lengths may differ by that much.
fn assert_planned(stack: &str, case: &str, group: &str, slack: u64) {
    let (is_mutual, is_tls12) = (case != "large", case == "tls12");
    let server = chain(if is_mutual { "pcaps/stacks/small.pem" } else { "pcaps/stacks/large.pem" });
    let root_name = Bytes::of(server.certificates()[1].subject_der());
    for (resume, real) in [false, true].into_iter().zip(recorded(&format!("{stack}-{case}"))) {
        let options = Options {
            // Under TLS 1.2 the peers keep their default groups.
            group: (!is_tls12).then(|| group.parse().unwrap()),
            version: Some(if is_tls12 { Version::Tls12 } else { Version::Tls13 }),
            hello_retry: (is_mutual && !is_tls12).then_some(true),
            ca_names: Vec::from_iter(is_mutual.then_some(root_name)),
            resume,
            app: App::Https,
            request: Some(Bytes(200)),
            response: Some(Bytes(20_000)),
            ..Options::default()
        };
        let plan = peers(stack, &server, is_mutual.then_some(&server)).plan(&options).unwrap();
        for side in Side::BOTH {
            let records = (planned_records(&plan, side), real_records(&real[side]));
            let writes = (planned_writes(&plan, side), real_writes(&real[side]));
            for (planned, real) in [records, writes] {
                let near =
                    planned.len() == real.len() && planned.iter().zip(&real).all(|(a, b)| a.abs_diff(*b) <= slack);
                assert!(near, "{side}, resumed: {resume}\nplanned {planned:?}\n   real {real:?}");
            }
        }
    }
}

#[test]
fn openssl_sends_a_large_chain_as_planned() {
    assert_planned("openssl", "large", "X25519MLKEM768", 0);
}

#[test]
fn openssl_retries_and_authenticates_the_client_as_planned() {
    assert_planned("openssl", "mutual", "X25519MLKEM768", 0);
}

#[test]
fn go_sends_a_large_chain_as_planned() {
    assert_planned("go", "large", "X25519MLKEM768", 0);
}

#[test]
fn go_retries_and_authenticates_the_client_as_planned() {
    assert_planned("go", "mutual", "secp256r1", 0);
}

#[test]
fn the_jdk_sends_a_large_chain_as_planned() {
    assert_planned("jdk", "large", "X25519", 0);
}

#[test]
fn the_jdk_retries_and_authenticates_the_client_as_planned_but_for_its_gzipped_ticket() {
    let two_percent_of_the_ticket = 31;
    assert_planned("jdk", "mutual", "X448", two_percent_of_the_ticket);
}

#[test]
fn tls_1_2_is_sent_as_planned_in_full_and_resumed() {
    assert_planned("openssl", "tls12", "X25519", 0);
    assert_planned("go", "tls12", "X25519", 0);
    let two_percent_of_the_ticket = 31;
    assert_planned("jdk", "tls12", "X25519", two_percent_of_the_ticket);
}

#[test]
fn the_server_name_lies_where_the_plan_says() {
    let server = chain("pcaps/stacks/large.pem");
    for (stack, group) in [("openssl", "X25519MLKEM768"), ("go", "X25519MLKEM768"), ("jdk", "X25519")] {
        let options = Options { version: Some(Version::Tls13), group: group.parse().ok(), ..Options::default() };
        let place = peers(stack, &server, None)
            .with_planner(&options, &Network::default(), |it| it.server_name_place())
            .unwrap();
        let hello = &recorded(&format!("{stack}-large"))[0][Side::Client][0];
        assert_eq!(&hello[place.earliest.start.as_usize()..place.latest.end.as_usize()], b"www.example.com", "{stack}");
    }
}
