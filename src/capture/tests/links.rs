//! Link layers, tunnels, IPv6 and fragments.

use super::*;

const MACS: &str = "020000000001 020000000002";

fn bytes(text: &str) -> Vec<u8> {
    hex::decode(text.replace("MACS", MACS).replace(' ', "")).unwrap()
}

/// An IPv4 packet between two tunnel ends.
fn outer(protocol: u8, payload: &[u8]) -> Vec<u8> {
    [
        &bytes(&format!("4500 {:04x} 0001 0000 40{protocol:02x} 0000 c6336401 c6336402", IP_HEADER + payload.len())),
        payload,
    ]
    .concat()
}

/// The same TCP segment in IPv6, after `extensions`, of which `first` names the first.
fn as_ipv6(packet: &[u8], first: u8, extensions: &[u8]) -> Vec<u8> {
    let address = |v4: &[u8]| [&bytes("20010db8 00000000 00000000"), v4].concat();
    let header = bytes(&format!("60000000 {:04x} {first:02x} 40", extensions.len() + packet.len() - IP_HEADER));
    [&header, &address(&packet[12..16]), &address(&packet[16..20]), extensions, &packet[IP_HEADER..]].concat()
}

#[test]
fn every_link_layer_gives_the_same_connection() {
    let links = [
        (1, "MACS 0800"),
        (1, "MACS 8100 0064 0800"),
        (1, "MACS 88a8 0064 8100 0065 0800"),
        (1, "MACS 8864 1100 0001 05dc 0021"),
        (1, "MACS 8847 00064040 00065140"),
        (1, "MACS 8847 00065140 00000000 MACS 0800"),
        (1, "MACS 05dc aaaa03 000000 0800"),
        (0, "02000000"),
        (108, "00000002"),
        (9, "ff03 0021"),
        (9, "21"),
        (50, "ff03 0021"),
        (104, "0f00 0800"),
        (113, "0000 0001 0006 0200000000010000 0800"),
        (276, "0800 0000 00000002 0001 00 06 0200000000010000"),
        (228, ""),
        (239, "02000000 08000100 08000100 dc050900"),
        (127, "0000 0800 00000000 8801 0000 MACS 020000000003 0000 0000 aaaa03 000000 0800"),
        (192, "0000 0800 01000000 MACS 0800"),
        (258, "0c000000 01000000 01000000 MACS 0800"),
    ];
    for (link_type, header) in links {
        // With padding or a frame check sequence after the packet.
        let frames: Vec<Raw> =
            frames().iter().map(|frame| frame.map(|ip| [&bytes(header), ip, &[0xee; 6]].concat())).collect();
        assert!(only(&pcap(&frames, link_type, usize::MAX), KEYS) == original(), "{link_type}: {header}");
    }
}

#[test]
fn every_tunnel_gives_the_same_connection() {
    let tunnels = [
        (4, ""),
        (47, "0000 0800"),
        (47, "b000 6558 00000000 00000007 00000001 MACS 0800"),
        (47, "0000 88be MACS 0800"),
        (47, "1000 88be 00000001 1000000000000000 MACS 0800"),
        (47, "1000 22eb 00000001 200000000000000000000000 MACS 0800"),
        (47, "3081 880b 00000001 00000001 00000001 ff03 0021"),
        (17, "c000 12b5 0000 0000 08000000 00000100 MACS 0800"),
        (17, "c000 2118 0000 0000 08000000 00000100 MACS 8100 0064 0800"),
        (17, "c000 17c1 0000 0000 0200 6558 00000100 0102030100000000 MACS 0800"),
        (17, "0868 0868 0000 0000 34ff 0000 00000001 0000 00 85 01000100"),
        (17, "06a5 06a5 0000 0000 4002 0000 0001 0001 ff03 0021"),
        (17, "c000 9090 0000 0000 0100 0001 0a0100 01 MACS 0800"),
        (17, "c000 147f 0000 0000 00100200 00000000 MACS 0800"),
    ];
    for (protocol, header) in tunnels {
        let frames: Vec<Raw> =
            frames().iter().map(|frame| frame.map(|ip| outer(protocol, &[&bytes(header), ip].concat()))).collect();
        assert!(only(&raw_pcap(&frames), KEYS) == original(), "{protocol}: {header}");
    }
}

#[test]
fn ipv6_extension_headers_are_stepped_over() {
    // Hop-by-hop, routing, a fragment that is the whole packet, authentication, and destination options.
    let extensions =
        bytes("2b00 000000000000 2c00 000000000000 3300 0000 00000001 3c01 0000 0000000100000001 0600 000000000000");
    let frames: Vec<Raw> = frames().iter().map(|frame| frame.map(|ip| as_ipv6(ip, 0, &extensions))).collect();
    let connection = only(&raw_pcap(&frames), KEYS);
    assert_same_handshake(&connection);
    assert_eq!(connection.server.to_string(), "[2001:db8::c000:202]:4433");
}

#[test]
fn fragments_are_joined_in_any_order() {
    const PIECE: usize = 552;
    for is_ipv6 in [false, true] {
        let mut pieces = Vec::new();
        for (id, frame) in frames().iter().enumerate() {
            let chunks = frame.bytes[IP_HEADER..].chunks(PIECE);
            let last = chunks.len() - 1;
            for (index, chunk) in chunks.enumerate().rev() {
                let (offset, more) = ((index * PIECE) as u16, u16::from(index < last));
                let mut packet = [&frame.bytes[..IP_HEADER], chunk].concat();
                packet[2..4].copy_from_slice(&((IP_HEADER + chunk.len()) as u16).to_be_bytes());
                packet[6..8].copy_from_slice(&(more << 13 | offset >> 3).to_be_bytes());
                let header = bytes(&format!("0600 {:04x} {id:08x}", offset | more));
                pieces.push(Raw { at: frame.at, bytes: if is_ipv6 { as_ipv6(&packet, 44, &header) } else { packet } });
            }
        }
        assert_same_handshake(&only(&raw_pcap(&pieces), KEYS));
    }
}

#[test]
fn an_ip_length_of_zero_means_the_whole_frame() {
    let frames: Vec<Raw> =
        frames().iter().map(|frame| frame.map(|ip| [&ip[..2], &[0, 0], &ip[4..]].concat())).collect();
    assert_eq!(only(&raw_pcap(&frames), KEYS), original());
}

#[test]
fn icmp_too_big_is_filed_under_the_connection_that_it_quotes() {
    let mut frames = frames();
    let message = frames[3].map(|hello| outer(1, &[&bytes("0304 0000 0000 0578"), &hello[..28]].concat()));
    frames.insert(4, message);
    let seen = &only(&raw_pcap(&frames), KEYS).packets[4];
    assert_eq!((seen.packet.from, seen.packet.kind), (Side::Server, PacketKind::TooBig));
    assert_eq!((&seen.detail, seen.packet.frame), (&Detail::TooBig(Bytes(1_400)), Some(5)));
}

#[test]
fn a_malformed_packet_is_counted_and_hides_nothing() {
    let mut frames = frames();
    frames.insert(4, frames[3].map(|ip| [&[0x41], &ip[1..]].concat()));
    frames.insert(5, frames[3].map(|ip| ip[..10].to_vec()));
    let (connections, summary) = read_all(&raw_pcap(&frames), KEYS);
    assert_same_handshake(&connections[0]);
    assert_eq!(summary.warnings()[0].message, "2 packets skipped for malformed headers (first at frame 5)");
}
