//! The frames of an opened packet (RFC 9000, 19).

use std::ops::RangeInclusive;

use super::header::Cursor;
use crate::model::handshake::Stream;

/// What a packet says that bears on the handshake.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Frames<'a> {
    /// CRYPTO frames: the offset and the bytes.
    pub(super) crypto: Vec<(u64, &'a [u8])>,
    /// The peer's packet numbers, highest first.
    pub(super) acknowledged: Vec<RangeInclusive<u64>>,
    pub(super) has_ping: bool,
    /// Whether there is more than padding, ACKs, PINGs and a close.
    pub(super) has_data: bool,
    pub(super) close: Option<Close>,
}

/// A CONNECTION_CLOSE frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Close {
    Transport(u64),
    Application,
}

impl<'a> Frames<'a> {
    /// `None` if a frame is malformed. An extension's frame ends the reading, as its length is not known.
    pub(super) fn parse(payload: &'a [u8]) -> Option<Self> {
        let (mut frames, mut rest) = (Self::default(), Cursor(payload));
        while let Some(start) = rest.0.iter().position(|&byte| byte != 0) {
            rest.take(start);
            match rest.varint()? {
                // PADDING in a longer encoding.
                0x00 => {}
                // PING, and IMMEDIATE_ACK of the ACK frequency extension.
                0x01 | 0x1f => frames.has_ping = true,
                kind @ (0x02 | 0x03) => frames.read_ack(&mut rest, kind == 0x03)?,
                kind @ (0x1c | 0x1d) => {
                    let code = rest.varint()?;
                    frames.close = Some(if kind == 0x1c { Close::Transport(code) } else { Close::Application });
                    skip_integers(&mut rest, usize::from(kind == 0x1c))?;
                    rest.counted()?;
                }
                0x06 => {
                    frames.crypto.push((rest.varint()?, rest.counted()?));
                    frames.has_data = true;
                }
                kind => {
                    skip_frame(kind, &mut rest)?;
                    frames.has_data = true;
                }
            }
        }
        Some(frames)
    }

    /// RFC 9000, 19.3.
    fn read_ack(&mut self, rest: &mut Cursor<'_>, has_ecn_counts: bool) -> Option<()> {
        let (largest, _delay, further_ranges) = (rest.varint()?, rest.varint()?, rest.varint()?);
        let mut smallest = largest.checked_sub(rest.varint()?)?;
        self.acknowledged.push(smallest..=largest);
        for _ in 0..further_ranges {
            let largest = smallest.checked_sub(rest.varint()? + 2)?;
            smallest = largest.checked_sub(rest.varint()?)?;
            self.acknowledged.push(smallest..=largest);
        }
        skip_integers(rest, if has_ecn_counts { 3 } else { 0 })
    }
}

impl Close {
    /// The name of a transport error that ends a handshake (RFC 9000, 20.1). Later errors are the connection's.
    pub(super) fn error_of_handshake(self, level: Stream) -> Option<&'static str> {
        Some(match self {
            Self::Transport(0x0d) => "CRYPTO_BUFFER_EXCEEDED",
            // No error, or the application's own close before it had 1-RTT keys (10.2.3), or an alert.
            Self::Transport(0x00 | 0x0c | 0x100..=0x1ff) | Self::Application => return None,
            _ if level == Stream::OneRtt => return None,
            Self::Transport(0x01) => "INTERNAL_ERROR",
            Self::Transport(0x02) => "CONNECTION_REFUSED",
            Self::Transport(0x07) => "FRAME_ENCODING_ERROR",
            Self::Transport(0x08) => "TRANSPORT_PARAMETER_ERROR",
            Self::Transport(0x0a) => "PROTOCOL_VIOLATION",
            Self::Transport(0x0b) => "INVALID_TOKEN",
            Self::Transport(_) => "a transport error",
        })
    }

    /// The TLS alert that the error stands for (RFC 9001, 4.8).
    pub(super) fn alert(self) -> Option<u8> {
        match self {
            Self::Transport(code @ 0x100..=0x1ff) => Some(code as u8),
            _ => None,
        }
    }
}

fn skip_integers(rest: &mut Cursor<'_>, count: usize) -> Option<()> {
    (0..count).try_for_each(|_| rest.varint().map(drop))
}

fn skip_frame(kind: u64, rest: &mut Cursor<'_>) -> Option<()> {
    match kind {
        // HANDSHAKE_DONE
        0x1e => Some(()),
        // Limits, the frames that say that one is reached, and RETIRE_CONNECTION_ID.
        0x10 | 0x12..=0x14 | 0x16 | 0x17 | 0x19 => skip_integers(rest, 1),
        0x05 | 0x11 | 0x15 => skip_integers(rest, 2),
        // RESET_STREAM
        0x04 => skip_integers(rest, 3),
        // NEW_TOKEN
        0x07 => rest.counted().map(drop),
        // STREAM with a length, and perhaps an offset.
        0x0a | 0x0b | 0x0e | 0x0f => {
            skip_integers(rest, 1 + usize::from(kind & 0x04 != 0))?;
            rest.counted().map(drop)
        }
        // NEW_CONNECTION_ID
        0x18 => {
            skip_integers(rest, 2)?;
            rest.connection_id()?;
            rest.take(16).map(drop)
        }
        // PATH_CHALLENGE and PATH_RESPONSE
        0x1a | 0x1b => rest.take(8).map(drop),
        // STREAM to the end of the packet, or an extension.
        _ => rest.take(rest.0.len()).map(drop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crypto_and_ack_frames_are_found_among_the_others() {
        let payload =
            hex::decode("0000 1e 03 0a00 01 02 01 03 000000 0e 00 05 02 aaaa 06 4100 02 bbcc 0000 01".replace(' ', ""));
        let payload = payload.unwrap();
        let frames = Frames::parse(&payload).unwrap();
        assert_eq!(frames.acknowledged, [8..=10, 2..=5]);
        assert_eq!(frames.crypto, [(256, &[0xbb, 0xcc][..])]);
        assert!(frames.has_ping && frames.has_data);
    }

    #[test]
    fn a_frame_that_overruns_its_packet_or_counts_below_zero_is_malformed() {
        assert_eq!(Frames::parse(&[0x06, 0x00, 0x05, 0xaa]), None);
        assert_eq!(Frames::parse(&[0x02, 0x01, 0x00, 0x00, 0x02]), None);
        assert_eq!(Frames::parse(&[0x02, 0x01, 0x00, 0x3f, 0x00]), None);
    }
}
