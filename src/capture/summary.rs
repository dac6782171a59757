//! What a capture held, and what went wrong in reading it.

use std::collections::BTreeMap;

use super::{foreign::Foreign, series::Series, tcp::FlowCounts};
use crate::base::text::counted;

/// Something that the user should hear once, however often it happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Notice {
    /// A stable name, such as `malformed-packet`. Those of limits start with `limit-`.
    pub(crate) code: &'static str,
    /// What is counted, in the singular.
    pub(crate) noun: &'static str,
    /// What happened to those, in words that suit one or many: `skipped: malformed headers`.
    pub(crate) text: &'static str,
}

/// Each notice that arose, with its count and its first frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notices(BTreeMap<Notice, (u64, u64)>);

/// One warning about the capture as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Warning {
    pub(crate) code: &'static str,
    pub(crate) message: String,
    /// The file whose frame it names.
    pub(crate) file: Option<usize>,
}

/// The capture as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct CaptureSummary {
    pub(crate) frames: u64,
    pub(crate) handshakes: u64,
    pub(crate) tcp: FlowCounts,
    pub(super) quic_datagrams: u64,
    pub(super) other_udp: u64,
    pub(super) foreign: BTreeMap<Foreign, u64>,
    pub(super) other_ip: u64,
    pub(super) not_ip: u64,
    /// Frames by their link type.
    pub(super) unknown_links: BTreeMap<u16, u64>,
    /// Those that are not yet among `placed`.
    pub(super) notices: Notices,
    pub(super) placed: Vec<Warning>,
}

impl Notices {
    pub(super) fn note(&mut self, notice: Notice, frame: u64) {
        self.add(notice, 1, frame);
    }

    pub(super) fn join(&mut self, others: Self) {
        for (notice, (count, frame)) in others.0 {
            self.add(notice, count, frame);
        }
    }

    fn add(&mut self, notice: Notice, more: u64, frame: u64) {
        let (count, first_frame) = self.0.entry(notice).or_insert((0, frame));
        *count += more;
        *first_frame = frame.min(*first_frame);
    }
}

impl CaptureSummary {
    /// Words the notices so far. It is called after each file, so that the next one's are counted apart.
    pub(super) fn place_notices(&mut self, series: &Series) {
        for (notice, (count, frame)) in std::mem::take(&mut self.notices.0) {
            let (place, start) = (if count == 1 { "frame" } else { "first at frame" }, series.start_of(frame));
            let message = format!("{} {} ({place} {})", counted(count, notice.noun), notice.text, frame - start.frames);
            self.placed.push(Warning { code: notice.code, message, file: Some(start.file) });
        }
    }

    /// Damage, limits that were hit, and frames that could not be read.
    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let links = self.unknown_links.iter().map(|(link_type, &count)| {
            let message = format!("{} skipped: link type {link_type} is not supported", counted(count, "frame"));
            Warning { code: "unknown-link-type", message, file: None }
        });
        self.placed.iter().cloned().chain(links).collect()
    }

    /// What the file held, to follow "it holds": `12 frames: 2 TCP connections without TLS, 4 UDP datagrams`.
    pub(crate) fn contents(&self) -> String {
        let kinds = [
            (self.handshakes, "handshake", ""),
            (self.tcp.already_encrypted, "TLS connection", " that began before the capture did"),
            (self.tcp.payload_cut, "TCP connection", " whose payload the snap length cut off (capture with `-s 0`)"),
            (self.tcp.not_tls, "TCP connection", " without TLS"),
            (self.tcp.without_data, "TCP connection", " without data"),
            (self.quic_datagrams, "QUIC datagram", ""),
            (self.other_udp, "UDP datagram", ""),
            (self.other_ip, "IP packet", " of other protocols"),
            (self.not_ip, "frame", " without readable IP"),
            (self.unknown_links.values().sum(), "frame", " of an unsupported link type"),
        ];
        let foreign = self.foreign.iter().map(|(kind, &count)| (count, kind.words().0, kind.words().1));
        let present = kinds.into_iter().chain(foreign).filter(|&(count, ..)| count > 0);
        let parts: Vec<String> = present.map(|(count, noun, rest)| counted(count, noun) + rest).collect();
        let frames = counted(self.frames, "frame");
        if parts.is_empty() { frames } else { format!("{frames}: {}", parts.join(", ")) }
    }
}
