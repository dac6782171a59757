//! Entry points for the fuzz targets in `fuzz/`.

use crate::{
    base::units::Bytes,
    capture::{self, Connection},
    model::network::{BySide, Side},
    pki::chain::Chain,
    tasks::replay,
    tls::dissect::{self, Evidence, KeyLog, Piece, Runs, Sent, TlsFacts, Turn},
};

/// Reads a capture file, and checks what is promised of each connection.
pub fn capture(file: &[u8]) {
    if let Ok(summary) = capture::read(file, KeyLog::default(), |connection| connection.assert_well_formed()) {
        let _ = (summary.warnings(), summary.contents());
    }
}

/// Reads a capture file and explains its handshakes.
pub fn replay(file: &[u8]) {
    let _ = replay::replay(file, KeyLog::default(), &replay::ReplayOptions { ladders: true, ..Default::default() });
}

/// Explains EAP packets, each behind a byte that says what carries it and one for its length.
pub fn eap(mut script: &[u8]) {
    let mut file: Vec<u8> =
        [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, 1].into_iter().flat_map(u32::to_le_bytes).collect();
    let mut seconds = 0;
    while let [choices, length, rest @ ..] = script {
        let (packet, after) = rest.split_at(usize::from(*length).min(rest.len()));
        let frame = match choices & 3 {
            0 => [&[2; 12][..], &[0x88, 0x8e, 2, 0, 0, *length], packet].concat(),
            choice => {
                let (is_request, radius) = (choice == 1, 22 + packet.len() as u16);
                let (near, far, code) =
                    if is_request { (1, 2, 1) } else { (2, 1, if choice == 2 { 11 } else { 2 + (choices >> 2 & 1) }) };
                let ip = [
                    &[8, 0, 0x45, 0][..],
                    &(28 + radius).to_be_bytes(),
                    &[0, 0, choices & 0x20, 0, 64, 17, 0, 0, 10, 0, 0, near, 10, 0, 0, far],
                ];
                let udp = [
                    &[7, near, 7, far][..],
                    &(8 + radius).to_be_bytes(),
                    &[0, 0, code, 0],
                    &radius.to_be_bytes(),
                    &[0; 16],
                ];
                [&[2; 12][..], &ip.concat(), &udp.concat(), &[79, length.wrapping_add(2)], packet].concat()
            }
        };
        seconds += u32::from(choices >> 6);
        file.extend(
            [seconds, 0, frame.len() as u32, frame.len() as u32].into_iter().flat_map(u32::to_le_bytes).chain(frame),
        );
        script = after;
    }
    replay(&file);
}

/// Reads writes as two TCP streams, and as the messages that keys would reveal.
/// Each write is a byte of choices, a 16-bit length and its bytes.
pub fn tls(mut script: &[u8]) {
    let mut stores = BySide::<Vec<u8>>::default();
    let (mut pieces, mut turns) = (BySide::<Vec<Piece>>::default(), BySide::<Vec<Turn>>::default());
    let mut revealed = TlsFacts::default();
    while let [choices, high, low, rest @ ..] = script {
        let (bytes, rest) = rest.split_at(usize::from(u16::from_be_bytes([*high, *low])).min(rest.len()));
        let (side, is_captured) = (Side::BOTH[usize::from(choices & 1)], choices & 2 == 0);
        let (start, ack) = (stores[side].len(), stores[side.peer()].len());
        if !bytes.is_empty() && turns[side].last().is_none_or(|turn| turn.ack < ack) {
            turns[side].push(Turn { start, ack });
        }
        stores[side].extend_from_slice(bytes);
        pieces[side].extend(is_captured.then(|| Piece { offset: start, stored: start..start + bytes.len() }));
        revealed.read_message(side, bytes.get(5..).unwrap_or_default(), Evidence::Decrypted);
        script = rest;
    }
    let sent = BySide::from_fn(|side| Sent {
        runs: Runs::new(&stores[side], pieces[side].clone()),
        length: stores[side].len(),
        turns: turns[side].clone(),
    });
    if let Some((handshake, facts)) = dissect::read_streams(&sent, usize::MAX, &KeyLog::default()) {
        capture::assert_tiled(&handshake, &facts);
    }
}

/// Reads a chain file in any form, and checks that each certificate's parts add up.
pub fn chain(file: &[u8]) {
    let Ok(chain) = Chain::parse(file, Some("")) else { return };
    for certificate in chain.certificates() {
        let parts: Bytes = certificate.field_sizes().parts().into_iter().map(|(_, size)| size).sum();
        assert_eq!(parts, Bytes::of(certificate.der()));
        let _ = (certificate.label(), certificate.issuer_label(), certificate.dns_names(), certificate.scts());
        let _ = (certificate.key_algorithm_name(), certificate.signer_algorithm_name(), certificate.is_self_signed());
    }
    let _ = (chain.is_in_order(), chain.missing_intermediate());
}

/// Reads datagrams whose Initials are sealed first, as random bytes would never get past the tag.
pub fn quic(script: &[u8]) {
    capture::read_quic_script(script).iter().for_each(Connection::assert_well_formed);
}
