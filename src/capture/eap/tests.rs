//! Malformed packets. `tests/it/eap.rs` reads real captures.

use super::wire::{Body, EapPacket, Radius};

#[test]
fn a_packet_that_overruns_its_length_is_malformed() {
    let first = [2, 7, 0, 12, 13, 0xc0, 0, 0, 1, 0, 22, 3, 0xff];
    assert_eq!(EapPacket::parse(&first).unwrap().body, Body::Tls { length: Some(256), data: &[22, 3] });
    for malformed in [&first[..11], &[2, 7, 0, 8, 13, 0x80, 0, 0], &[2, 7, 0, 5, 13], &[2, 7, 0, 3], &[9, 7, 0, 4]] {
        assert_eq!(EapPacket::parse(malformed), None, "{malformed:?}");
    }
}

#[test]
fn attributes_are_joined_and_one_without_a_length_ends_the_packet() {
    let packet = |attributes: &[u8]| [&[1, 0, 0, 20 + attributes.len() as u8][..], &[0; 16], attributes].concat();
    let whole = packet(&[79, 4, 1, 2, 1, 3, b'a', 79, 3, 3]);
    let radius = Radius::parse(&whole).unwrap();
    assert_eq!((&radius.eap[..], radius.station, radius.is_whole), (&[1, 2, 3][..], &b"a"[..], true));
    for broken in [packet(&[79, 0, 1]), packet(&[79, 9, 1]), whole[..24].to_vec()] {
        assert!(!Radius::parse(&broken).unwrap().is_whole);
    }
}
