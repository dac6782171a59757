//! The files of one reading. Frames and streams are counted through all of them, and reported as each file has them.

use super::Connection;
use crate::model::network::{Side, Transport};

/// What had been counted when a file began.
#[derive(Clone, Copy, Default)]
pub(super) struct FileStart {
    /// The caller's number for it.
    pub(super) file: usize,
    pub(super) frames: u64,
    pub(super) tcp_streams: u64,
    pub(super) quic_streams: u64,
    pub(super) eap_streams: u64,
}

/// In the order read.
#[derive(Default)]
pub(super) struct Series(Vec<FileStart>);

impl Series {
    pub(super) fn push(&mut self, start: FileStart) {
        self.0.push(start);
    }

    /// The file that holds `frame`.
    pub(super) fn start_of(&self, frame: u64) -> FileStart {
        self.0[..self.0.partition_point(|start| start.frames < frame)].last().copied().unwrap_or_default()
    }

    /// Numbers a connection as the file does in which it starts.
    pub(super) fn localize(&self, connection: &mut Connection) {
        let start = self.start_of(connection.first_frame);
        connection.file = start.file;
        if start.frames == 0 {
            return;
        }
        connection.stream -= match connection.transport {
            Transport::Tcp => start.tcp_streams,
            Transport::Quic => start.quic_streams,
            Transport::EapTls => start.eap_streams,
        };
        let localize = |frame: &mut u64| *frame = frame.saturating_sub(start.frames);
        localize(&mut connection.first_frame);
        connection.packets.iter_mut().flat_map(|seen| &mut seen.packet.frame).for_each(localize);
        if let Some(eap) = &mut connection.eap {
            Side::BOTH.into_iter().for_each(|side| eap.broken[side].iter_mut().for_each(localize));
        }
    }
}
