//! What networks and capture points do to a TCP stream.

use super::*;

fn novelties(connection: &Connection) -> Vec<Novelty> {
    connection.packets.iter().map(|seen| seen.novelty).filter(|&novelty| novelty != Novelty::New).collect()
}

/// A copy as the sender would make it 50 ms later: with a later timestamp and ID.
fn resent(frame: &Raw) -> Raw {
    let mut copy = Raw { at: frame.at + 50_000, ..frame.clone() };
    copy.add(TIMESTAMP, 50);
    let id = u16::from_be_bytes([copy.bytes[4], copy.bytes[5]]).wrapping_add(20);
    copy.bytes[4..6].copy_from_slice(&id.to_be_bytes());
    copy
}

/// Joins runs of full segments, as a capture above offload shows them.
fn offloaded(frames: &[Raw]) -> Vec<Raw> {
    let mut joined: Vec<Raw> = Vec::new();
    for frame in frames {
        let is_open = |last: &&mut Raw| {
            last.is_from_server()
                && frame.is_from_server()
                && !last.payload().is_empty()
                && last.payload().len().is_multiple_of(1_448)
        };
        match joined.last_mut().filter(is_open) {
            Some(last) => *last = last.with_payload(&[last.payload(), frame.payload()].concat()),
            None => joined.push(frame.clone()),
        }
    }
    joined
}

/// Moves each side's numbers on, as if it had sent so many bytes more before.
fn shifted(frames: &[Raw], client: u32, server: u32) -> Vec<Raw> {
    let shift = |frame: &Raw| {
        let (mut frame, (own, peer)) =
            (frame.clone(), if frame.is_from_server() { (server, client) } else { (client, server) });
        frame.add(SEQUENCE, own);
        frame.add(ACK, peer);
        frame
    };
    frames.iter().map(shift).collect()
}

/// A conversation of whole writes on the sample's connection, each a millisecond after the last.
fn conversation(writes: &[(Side, &[u8])]) -> Vec<u8> {
    let mut frames = frames();
    let templates = [frames[2].clone(), frames[4].clone()];
    let (mut sent, hello) = ([0, 0], frames[3].payload().len() as u32);
    frames.truncate(3);
    for &(side, bytes) in writes {
        for chunk in bytes.chunks(1_448) {
            let mut frame =
                Raw { at: frames[frames.len() - 1].at + 1_000, ..templates[side as usize].with_payload(chunk) };
            frame.add(SEQUENCE, sent[side as usize]);
            frame.add(ACK, sent[side.peer() as usize].wrapping_sub(if side == Side::Server { hello } else { 0 }));
            frame.bytes[IP_HEADER + 13] |= 0x08;
            sent[side as usize] += chunk.len() as u32;
            frames.push(frame);
        }
    }
    raw_pcap(&frames)
}

/// The sample's ClientHello, server flight and client flight.
fn flights() -> [Vec<u8>; 3] {
    let stream = |from_server: bool| -> Vec<u8> {
        frames()
            .iter()
            .filter(|frame| frame.is_from_server() == from_server)
            .flat_map(|frame| frame.payload().to_vec())
            .collect()
    };
    let client = stream(false);
    [client[..1_413].to_vec(), stream(true)[..SERVER_FLIGHT.as_usize()].to_vec(), client[1_413..].to_vec()]
}

#[test]
fn copies_from_several_interfaces_are_no_retransmissions() {
    let routed = |frame: &Raw, hops: u8| {
        let mut copy = Raw { at: frame.at + u64::from(hops), ..frame.clone() };
        copy.bytes[8] -= hops / 2;
        copy
    };
    let tripled: Vec<Raw> = frames().iter().flat_map(|frame| [0, 1, 2].map(|hops| routed(frame, hops))).collect();
    let connection = only(&raw_pcap(&tripled), KEYS);
    assert_same_handshake(&connection);
    assert_eq!((connection.artifacts.duplicates, novelties(&connection)), (70, vec![]));
}

#[test]
fn a_segment_that_is_seen_again_later_is_a_repeat() {
    let mut frames = frames();
    frames.insert(server_segment(&frames, 11), resent(&frames[server_segment(&frames, 10)]));
    let connection = only(&raw_pcap(&frames), KEYS);
    assert_same_handshake(&connection);
    assert_eq!((connection.artifacts.duplicates, novelties(&connection)), (0, vec![Novelty::Repeat]));
}

#[test]
fn a_late_segment_is_reordered_or_a_repair_by_when_it_was_sent() {
    let delayed: fn(&Raw) -> Raw = |frame| Raw { at: frame.at + 50_000, ..frame.clone() };
    let cases = [
        (true, delayed, Novelty::Reordered),
        (true, resent, Novelty::Repair),
        (false, Raw::clone, Novelty::Reordered),
        (false, delayed, Novelty::Repair),
    ];
    for (has_ids, make_late, novelty) in cases {
        let mut frames = frames();
        frames.iter_mut().filter(|_| !has_ids).for_each(|frame| frame.bytes[4..6].fill(0));
        // The client's ACKs of the first window would contradict the gap.
        let (fourth, eleventh) = (server_segment(&frames, 4), server_segment(&frames, 11));
        let window: Vec<Raw> =
            frames[fourth + 1..eleventh].iter().filter(|frame| frame.is_from_server()).cloned().collect();
        let late = make_late(&frames[fourth]);
        frames.splice(fourth..eleventh, window.into_iter().chain([late]));
        let connection = only(&raw_pcap(&frames), KEYS);
        assert_same_handshake(&connection);
        assert_eq!(novelties(&connection), [novelty]);
    }
}

#[test]
fn any_one_segment_that_the_capture_missed_is_no_loss() {
    for (number, keys) in (1..=13).flat_map(|number| [(number, KEYS), (number, b"")]) {
        let mut frames = frames();
        let missed = frames.remove(server_segment(&frames, number));
        let connection = read_all(&raw_pcap(&frames), keys).0.remove(0);
        assert_eq!(novelties(&connection), [Novelty::Missed], "segment {number}");
        assert_eq!(server_segments(&connection), SERVER_SEGMENTS, "segment {number}");
        assert_eq!(connection.handshake.bytes_of(FlightKind::Server), SERVER_FLIGHT, "segment {number}");
        assert_eq!(connection.tls.progress, Progress::Finished, "segment {number}");
        let stand_in = connection.packets.iter().find(|seen| seen.novelty == Novelty::Missed).unwrap();
        assert!(
            (connection.started + stand_in.at()).0.abs_diff(missed.at * 1_000) < Nanos::millis(2).0,
            "segment {number}"
        );
    }
}

#[test]
fn a_missed_client_hello_keeps_its_length() {
    let mut frames = frames();
    frames.remove(3);
    let connection = only(&raw_pcap(&frames), b"");
    let bytes =
        [FlightKind::Hello, FlightKind::Server, FlightKind::Client].map(|kind| connection.handshake.bytes_of(kind).0);
    assert_eq!((bytes, connection.tls.hello), ([1_413, SERVER_FLIGHT.0, 80], None));
}

#[test]
fn offloaded_frames_are_split_at_the_segment_size_with_or_without_syns() {
    let frames = offloaded(&frames());
    for skipped in [0, 3] {
        let mut frames = frames[skipped..].to_vec();
        // Without the SYNs, one frame of whole segments must show the size.
        if skipped > 0 {
            let last = frames.iter().rposition(|frame| frame.payload().len() > 2 * 1_448).unwrap();
            let (whole, rest) = frames[last].payload().split_at(2 * 1_448);
            let (whole, mut rest) = (frames[last].with_payload(whole), frames[last].with_payload(rest));
            rest.add(SEQUENCE, 2 * 1_448);
            frames.splice(last..=last, [whole, rest]);
        }
        let connection = only(&raw_pcap(&frames), KEYS);
        assert_same_handshake(&connection);
        let joined = frames.iter().filter(|frame| frame.payload().len() > 1_448).count();
        assert!(joined >= 3 && connection.artifacts.offloaded_frames as usize == joined);
    }
}

#[test]
fn a_frame_seen_both_joined_and_split_counts_once() {
    let mut both = [frames(), offloaded(&frames())].concat();
    both.sort_by_key(|frame| frame.at);
    let connection = only(&raw_pcap(&both), KEYS);
    assert_same_handshake(&connection);
    assert_eq!(novelties(&connection), []);
}

#[test]
fn sequence_numbers_may_wrap() {
    let frames = frames();
    let first = |frame: &Raw| u32::from_be_bytes(*frame.bytes[IP_HEADER + SEQUENCE..].first_chunk().unwrap());
    let wrapped = shifted(
        &frames,
        (u32::MAX - 700).wrapping_sub(first(&frames[0])),
        (u32::MAX - 5_000).wrapping_sub(first(&frames[1])),
    );
    let (mut connection, original) = (only(&raw_pcap(&wrapped), KEYS), original());
    for side in [Side::Client, Side::Server] {
        connection.syn[side].as_mut().unwrap().initial_sequence = original.syn[side].unwrap().initial_sequence;
    }
    assert_eq!(connection, original);
}

#[test]
fn a_reused_port_starts_another_stream() {
    let again = shifted(&frames(), 1 << 20, 1 << 30).into_iter().map(|frame| Raw { at: frame.at + 500_000, ..frame });
    let (connections, _) = read_all(&raw_pcap(&frames().into_iter().chain(again).collect::<Vec<_>>()), KEYS);
    assert_eq!(connections.iter().map(|connection| connection.stream).collect::<Vec<_>>(), [0, 1]);
    connections.iter().for_each(assert_same_handshake);
}

#[test]
fn a_syn_ack_that_was_not_taken_up_disturbs_nothing() {
    for place in [1, 4] {
        let mut frames = frames();
        let mut other = Raw { at: frames[place].at, ..shifted(&frames[1..2], 0, 30_000).remove(0) };
        other.add(TIMESTAMP, u32::MAX);
        frames.insert(place, other);
        let connection = only(&raw_pcap(&frames), KEYS);
        assert_same_handshake(&connection);
        assert_eq!(novelties(&connection), [Novelty::Repeat]);
    }
}

#[test]
fn padding_that_a_mirror_port_counted_as_payload_is_no_data() {
    let mut frames = frames();
    frames[2].bytes[IP_HEADER + 12] = 5 << 4;
    frames[2] = frames[2].with_payload(&[0; 6]);
    assert_same_handshake(&only(&raw_pcap(&frames), KEYS));
}

#[test]
fn one_direction_shows_the_other_by_its_acknowledgments() {
    for side in Side::BOTH {
        let frames: Vec<Raw> =
            frames().into_iter().filter(|frame| frame.is_from_server() == (side == Side::Server)).collect();
        let connection = only(&raw_pcap(&frames), b"");
        let bytes = [FlightKind::Hello, FlightKind::Server, FlightKind::Client]
            .map(|kind| connection.handshake.bytes_of(kind).0);
        assert_eq!(bytes, [1_413, SERVER_FLIGHT.0, 80], "{side}");
        assert_eq!((connection.server, connection.tls.is_tls13()), (original().server, true), "{side}");
        assert_eq!(novelties(&connection), []);
    }
}

#[test]
fn any_snap_length_that_shows_a_hello_keeps_the_flights() {
    for snap_length in [64, 68, 96, 128, 150, 256, 1_000, 1_400] {
        let connection = only(&pcap(&frames(), RAW_IP, snap_length), KEYS);
        let bytes = [FlightKind::Hello, FlightKind::Server, FlightKind::Client]
            .map(|kind| connection.handshake.bytes_of(kind).0);
        assert_eq!(bytes, [1_413, SERVER_FLIGHT.0, 80], "{snap_length}");
        assert_eq!(server_segments(&connection), SERVER_SEGMENTS);
        assert_eq!((connection.tls.progress, connection.tls.is_tls13()), (Progress::Finished, true), "{snap_length}");
        assert_eq!(connection.tls.hello.unwrap().length, Bytes(1_408));
    }
}

#[test]
fn a_flight_that_stops_short_is_not_called_whole() {
    let frames = frames();
    for (number, progress) in
        [(1, Progress::Hello), (2, Progress::Replied), (11, Progress::Replied), (13, Progress::Replied)]
    {
        assert_eq!(only(&raw_pcap(&frames[..server_segment(&frames, number)]), b"").tls.progress, progress, "{number}");
    }
}

#[test]
fn tls_may_follow_a_preamble() {
    let [hello, server, client] = flights();
    let proxied = [b"PROXY TCP4 192.0.2.7 192.0.2.2 1 443\r\n", &hello[..]].concat();
    let starttls: [(Side, &[u8]); 4] = [
        (Side::Server, b"220 mail\r\n"),
        (Side::Client, b"STARTTLS\r\n"),
        (Side::Server, b"220 go\r\n"),
        (Side::Client, &hello),
    ];
    for (opening, preamble) in [(&starttls[..], 28), (&[(Side::Client, &proxied[..])], 38)] {
        let connection =
            only(&conversation(&[opening, &[(Side::Server, &server), (Side::Client, &client)]].concat()), KEYS);
        let bytes = [FlightKind::Preamble, FlightKind::Hello, FlightKind::Server]
            .map(|kind| connection.handshake.bytes_of(kind).0);
        assert_eq!((bytes, connection.tls.decrypted), ([preamble, 1_413, SERVER_FLIGHT.0], true));
    }
}

#[test]
fn sql_server_packets_around_the_records_are_charged_to_the_flight() {
    let wrap = |bytes: &[u8]| -> Vec<u8> {
        let packet = |chunk: &[u8]| [&[0x12, 1][..], &(chunk.len() as u16 + 8).to_be_bytes(), &[0; 4], chunk].concat();
        bytes.chunks(4_088).flat_map(packet).collect()
    };
    let ([hello, server, client], options) = (flights().map(|flight| wrap(&flight)), wrap(b"options"));
    let writes = [
        (Side::Client, &options),
        (Side::Server, &options),
        (Side::Client, &hello),
        (Side::Server, &server),
        (Side::Client, &client),
    ];
    let connection = only(&conversation(&writes.map(|(side, bytes)| (side, &bytes[..]))), KEYS);
    assert_eq!(connection.tls.certificates, original().tls.certificates);
    assert_eq!(connection.handshake.bytes_of(FlightKind::Server), SERVER_FLIGHT + Bytes(4 * 8));
}

#[test]
fn a_hello_may_be_cut_into_records_of_any_size() {
    let [hello, server, client] = flights();
    for size in [1, 3, 7, 100] {
        let records: Vec<u8> =
            hello[5..].chunks(size).flat_map(|chunk| [&[22, 3, 1, 0, chunk.len() as u8], chunk].concat()).collect();
        let connection =
            only(&conversation(&[(Side::Client, &records), (Side::Server, &server), (Side::Client, &client)]), KEYS);
        let hello = connection.tls.hello.unwrap();
        assert_eq!(
            (hello.length, hello.server_name.as_deref(), connection.tls.decrypted),
            (Bytes(1_408), Some("www.example.com"), true)
        );
        let name = hello.server_name_at.unwrap();
        assert_eq!([records[name.start.as_usize()], records[name.end.as_usize() - 1]], *b"wm");
    }
}

#[test]
fn the_client_is_whoever_says_hello() {
    let [hello, server, client] = flights();
    let connection =
        only(&conversation(&[(Side::Server, &hello), (Side::Client, &server), (Side::Server, &client)]), KEYS);
    assert_eq!((connection.client, connection.tls.progress), (original().server, Progress::Finished));
}

#[test]
fn a_reply_that_is_not_tls_is_no_server_flight() {
    let connection =
        only(&conversation(&[(Side::Client, &flights()[0]), (Side::Server, b"HTTP/1.1 400 Bad Request\r\n\r\n")]), b"");
    let kinds: Vec<FlightKind> = connection.handshake.flights.iter().map(|flight| flight.kind).collect();
    assert_eq!((kinds, connection.tls.version), (vec![FlightKind::Hello, FlightKind::Response], None));
}

#[test]
fn a_joined_flight_ends_before_the_data_that_follows_it() {
    let record =
        |length: usize| [&[23, 3, 3][..], &(length as u16 + 17).to_be_bytes(), &vec![0xee; length + 17]].concat();
    let [hello, server, client] = flights();
    let flight = [&server[..1_221], &record(16_384), &record(3_000)].concat();
    let with_tickets = [&flight[..], &record(600)].concat();
    let connection =
        only(&conversation(&[(Side::Client, &hello), (Side::Server, &with_tickets), (Side::Client, &client)]), b"");
    assert_eq!(connection.handshake.bytes_of(FlightKind::Server), Bytes::of(&flight));
    assert_eq!(connection.tls.certificates[Side::Server], None);
}

#[test]
fn keys_logged_under_the_inner_hello_are_found_when_ech_is_offered() {
    let [mut hello, server, client] = flights();
    hello[11..43].fill(7);
    let capture =
        |hello: &[u8]| conversation(&[(Side::Client, hello), (Side::Server, &server), (Side::Client, &client)]);
    assert!(!read_all(&capture(&hello), KEYS).0[0].tls.decrypted);
    // The first extension becomes encrypted_client_hello: its type stands 9 bytes before the name.
    let extension = original().tls.hello.unwrap().server_name_at.unwrap().start.as_usize() - 9;
    hello[extension..][..2].copy_from_slice(&[0xfe, 0x0d]);
    let tls = only(&capture(&hello), KEYS).tls;
    assert!(tls.hello.unwrap().ech && tls.evidence[Side::Client].contains(&Evidence::Decrypted));
    assert_eq!(tls.certificates, original().tls.certificates);
}

/// Past its first frames, a file without keys is assumed to have none.
#[test]
fn a_handshake_reads_the_same_without_the_ciphertext_that_is_not_held() {
    let not_ip = Raw { at: frames()[0].at, bytes: vec![0; 20] };
    for size in [1_448, 700, 97] {
        let cut = |frame: &Raw| -> Vec<Raw> {
            let piece = |(index, payload)| {
                let mut piece = frame.with_payload(payload);
                piece.add(SEQUENCE, (index * size) as u32);
                piece
            };
            let pieces: Vec<Raw> = frame.payload().chunks(size).enumerate().map(piece).collect();
            if pieces.is_empty() { vec![frame.clone()] } else { pieces }
        };
        let early: Vec<Raw> = frames().iter().flat_map(cut).collect();
        let late = [vec![not_ip.clone(); 5_000], early.clone()].concat();
        let [early, late] = [early, late].map(|frames| read_all(&raw_pcap(&frames), b"").0.remove(0));
        assert_eq!(late.handshake.bytes_of(FlightKind::Server), SERVER_FLIGHT);
        assert_eq!((late.handshake, late.tls), (early.handshake, early.tls), "segments of {size} B");
    }
}
