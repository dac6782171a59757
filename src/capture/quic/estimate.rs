//! Without keys: which Handshake packets carry a flight, and about how much of it, from their sizes and order.

use super::{header::TAG, layout::CryptoPiece, reading::QuicReading};
use crate::{
    model::{
        handshake::{MessageKind, Stream},
        network::{QUIC_MIN_DATAGRAM, Side},
        trace::Span,
    },
    tls::dissect::{Evidence, MESSAGE_HEADER, Suite},
};

/// A packet number of one byte, and a CRYPTO frame's type, offset and length of one, two and two.
const OVERHEAD: usize = 1 + 5;
/// A Finished under SHA-256 in the shortest frame. Fewer bytes are an ACK, or the tail of a flight.
const MIN_FLIGHT: usize = 1 + 3 + MESSAGE_HEADER + 32;

impl QuicReading<'_> {
    /// Gives the Handshake packets of `from` spans, and lists their sum as one unnamed message.
    pub(super) fn estimate_flight(&mut self, from: Side) {
        let suite = self.tls.cipher_suite.and_then(Suite::from_code_point).unwrap_or(Suite::AES_128_GCM_SHA256);
        let finished = MESSAGE_HEADER + suite.hash_bytes();
        let places = match (from, self.client_answer()) {
            (Side::Server, answer) => 0..answer.unwrap_or(self.pieces.len()),
            (Side::Client, Some(answer)) => answer..self.pieces.len(),
            (Side::Client, None) => return,
        };
        let (mut offset, mut continues) = (0, false);
        for index in places.filter(|&index| self.pieces[index].frame.from == from) {
            let piece = &self.pieces[index];
            let Some(protected) = handshake_bytes(piece).filter(|&bytes| bytes >= MIN_FLIGHT || continues) else {
                continue;
            };
            // Beside a client's Initial, most of the packet may be padding.
            let is_padded = from == Side::Client && has_level(piece, Stream::Initial);
            let bytes = protected.saturating_sub(OVERHEAD).max(1);
            let bytes =
                if is_padded || from == Side::Client && offset == 0 && bytes < 2 * finished { finished } else { bytes };
            self.seen[index].note_span(
                Span { stream: Stream::Handshake, wire: offset.into()..(offset + bytes).into() },
                true,
                false,
                false,
            );
            offset += bytes;
            continues = !is_padded && piece.length >= QUIC_MIN_DATAGRAM.as_usize() && !has_level(piece, Stream::OneRtt);
            // Whatever the client sends after the end of its flight is a copy.
            if from == Side::Client && !continues {
                break;
            }
        }
        if offset > 0 {
            self.push_message(from, MessageKind::Encrypted, Stream::Handshake, 0..offset, Evidence::Unknown);
        }
    }

    /// The datagram in which the client's flight starts, and so shows that it holds all of the server's.
    ///
    /// Its first large Handshake packet is that, unless padding made it large. Nor has it 1-RTT keys any sooner.
    pub(super) fn client_answer(&self) -> Option<usize> {
        let own = || self.pieces.iter().enumerate().filter(|(_, piece)| piece.frame.from == Side::Client);
        let is_large = |piece: &CryptoPiece<'_>| handshake_bytes(piece).is_some_and(|bytes| bytes >= MIN_FLIGHT);
        let (proof, _) = own().find(|(_, piece)| {
            piece.packets.iter().any(|packet| packet.long.is_none())
                || is_large(piece) && !has_level(piece, Stream::Initial)
        })?;
        let before = own().take_while(|&(index, _)| index <= proof).filter(|(_, piece)| is_large(piece)).last();
        // A padded packet before the server's last one was only an ACK.
        let last_data = |index: usize| {
            self.pieces[index..proof].iter().any(|piece| piece.frame.from == Side::Server && is_large(piece))
        };
        Some(before.map(|(index, _)| index).filter(|&index| !last_data(index)).unwrap_or(proof))
    }
}

fn has_level(piece: &CryptoPiece<'_>, level: Stream) -> bool {
    piece.packets.iter().any(|packet| packet.level() == Some(level))
}

/// The packet numbers and frames of a datagram's Handshake packets.
fn handshake_bytes(piece: &CryptoPiece<'_>) -> Option<usize> {
    let packets = piece.packets.iter().filter(|packet| packet.level() == Some(Stream::Handshake));
    packets
        .filter_map(|packet| packet.length.checked_sub(packet.long?.number_at + TAG))
        .reduce(|sum, bytes| sum + bytes)
}
