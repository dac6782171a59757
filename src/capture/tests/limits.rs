//! Streaming, limits, and captures with random damage.

use std::cell::Cell;

use chacha20::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};

use super::*;
use crate::capture::limits::{MAX_FLOW_BYTES, MAX_FRAGMENTED, MAX_OPEN_FLOWS};

/// The frames from another client address, and so many microseconds later.
fn as_client(frames: &[Raw], number: u32, later: u64) -> impl Iterator<Item = Raw> {
    frames.iter().map(move |frame| {
        let mut frame = Raw { at: frame.at + later, ..frame.clone() };
        let address = if frame.is_from_server() { 16 } else { 12 };
        frame.bytes[address..address + 4].copy_from_slice(&(0x0a00_0000 + number).to_be_bytes());
        frame
    })
}

/// `count` full segments of `content`, following `last` in its stream.
fn bulk(last: &Raw, count: usize, content: &[u8]) -> Vec<Raw> {
    let segment = |index: usize| {
        let mut frame = last.with_payload(content);
        frame.add(SEQUENCE, (last.payload().len() + index * content.len()) as u32);
        frame
    };
    (0..count).map(segment).collect()
}

#[test]
fn connections_are_handed_on_while_the_file_is_still_being_read() {
    struct Counted<'a>(&'a [u8], &'a Cell<usize>);
    impl Read for Counted<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.read(buffer).inspect(|_| self.1.set(self.0.len()))
        }
    }
    let frames = frames();
    let many: Vec<Raw> = (0..400).flat_map(|number| as_client(&frames, number, u64::from(number) * 500_000)).collect();
    let (file, unread) = (raw_pcap(&many), Cell::new(0));
    let mut found = Vec::new();
    read(Counted(&file, &unread), KeyLog::default(), |connection| found.push((connection.stream, unread.get())))
        .unwrap();
    found.sort();
    assert!(found.iter().map(|&(stream, _)| stream).eq(0..400));
    assert!(found[0].1 > file.len() / 2);
}

#[test]
fn a_connection_deep_in_a_file_reads_as_it_does_alone() {
    let filler = vec![frames()[0].map(|syn| [&syn[..9], &[0xfd], &syn[10..]].concat()); 5_000];
    let file = raw_pcap(&[filler, frames()].concat());
    for keys in [KEYS, b""] {
        let (deep, alone) = (only(&file, keys), only(CAPTURE, keys));
        assert_eq!((deep.handshake, deep.tls, deep.artifacts), (alone.handshake, alone.tls, alone.artifacts));
    }
}

#[test]
fn a_long_transfer_after_the_handshake_is_not_kept_and_hits_no_limit() {
    let mut frames = frames();
    let record = [&[23, 3, 3, 5, 163][..], &[0xee; 1_443]].concat();
    frames.extend(bulk(&frames[server_segment(&frames, 15)], MAX_FLOW_BYTES / record.len() + 1, &record));
    let connection = only(&raw_pcap(&frames), KEYS);
    assert!(connection.packets.len() < 200);
    assert_eq!(connection.handshake.bytes_of(FlightKind::Server), SERVER_FLIGHT);
}

#[test]
fn an_endless_handshake_hits_its_limit_and_hides_no_other() {
    let frames = frames();
    let first = server_segment(&frames, 1);
    let endless = [&frames[..=first], &bulk(&frames[first], MAX_FLOW_BYTES / 1_448 + 1, &[0xee; 1_448])].concat();
    let (connections, summary) =
        read_all(&raw_pcap(&as_client(&endless, 1, 0).chain(frames.clone()).collect::<Vec<_>>()), KEYS);
    assert!(connections[0].artifacts.limited);
    assert_same_handshake(&connections[1]);
    assert_eq!(warning_codes(&summary), ["limit-handshake"]);
}

#[test]
fn a_flood_of_syns_hits_its_limit_and_hides_no_handshake() {
    let frames = frames();
    let flood = (0..=MAX_OPEN_FLOWS as u32).flat_map(|number| as_client(&frames[..1], number, 0));
    let (connections, summary) = read_all(&raw_pcap(&flood.chain(frames.clone()).collect::<Vec<_>>()), KEYS);
    assert_same_handshake(&connections[0]);
    assert_eq!((connections[0].stream, warning_codes(&summary)), (MAX_OPEN_FLOWS as u64 + 1, vec!["limit-open-flows"]));
}

#[test]
fn fragments_that_never_join_hit_their_limit() {
    let mut first_half = frames().remove(3);
    first_half.bytes[6] = 0x20;
    let halves: Vec<Raw> = (0..=MAX_FRAGMENTED as u32)
        .flat_map(|number| as_client(std::slice::from_ref(&first_half), number, 0))
        .collect();
    assert_eq!(warning_codes(&read_all(&raw_pcap(&halves), b"").1), ["limit-fragments"]);
}

#[test]
fn one_wild_timestamp_moves_no_other_packet() {
    for wild in [0, u64::from(u32::MAX) * 1_000_000] {
        let mut frames = frames();
        frames[8].at = wild;
        let (connections, summary) = read_all(&raw_pcap(&frames), KEYS);
        assert_eq!((connections.len(), warning_codes(&summary)), (1, vec!["clock-step"]));
        assert_eq!(connections[0].packets[9..], original().packets[9..]);
    }
}

#[test]
fn random_damage_to_one_connection_leaves_it_well_formed_and_the_other_untouched() {
    let sound = frames();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut below = |bound: usize| random.next_u32() as usize % bound;
    for _ in 0..100 {
        let mut damaged: Vec<Raw> = as_client(&sound, 1, 0).collect();
        for _ in 0..=below(8) {
            let (index, other) = (below(damaged.len()), below(damaged.len()));
            let length = damaged[index].bytes.len().max(1);
            match below(6) {
                0 => drop(damaged.remove(index)),
                1 => damaged.swap(index, other),
                2 => damaged[index].bytes.truncate(below(length).max(1)),
                _ => damaged[index].bytes[below(length.min(140))] = below(256) as u8,
            }
        }
        let (connections, _) = read_all(&raw_pcap(&[damaged, sound.clone()].concat()), KEYS);
        connections.iter().for_each(Connection::assert_well_formed);
        assert_same_handshake(connections.last().unwrap());
    }
}
