//! What a capture held, and what went wrong in reading it.

use std::collections::BTreeMap;

use crate::text::{counted, thousands};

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
}

/// The capture as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    pub(crate) frames: u64,
    /// With or without TLS.
    pub(crate) tcp_connections: u64,
    pub(crate) handshakes: u64,
    pub(super) notices: Notices,
}

impl Notices {
    pub(super) fn note(&mut self, notice: Notice, frame: u64) {
        let (count, first_frame) = self.0.entry(notice).or_insert((0, frame));
        *count += 1;
        *first_frame = frame.min(*first_frame);
    }
}

impl Summary {
    /// Damage, limits that were hit, and keys that did not fit.
    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let warning = |(notice, &(count, frame)): (&Notice, &(u64, u64))| {
            let message = format!("{} {} (frame {frame})", counted(count, notice.noun), notice.text);
            Warning { code: notice.code, message }
        };
        self.notices.0.iter().map(warning).collect()
    }

    /// What the file held, to follow "it holds": `12 frames: 2 TCP connections without TLS, 4 UDP datagrams`.
    pub(crate) fn contents(&self) -> String {
        counted(self.frames, "frame")
    }
}
