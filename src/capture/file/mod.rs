//! Frames from pcap and pcapng files.
//!
//! The framing is read here because the crates for it stop at the first damaged record, and this reader goes on.

mod pcap;
mod pcapng;
mod source;

use std::io::Read;

pub(crate) use pcapng::{DECRYPTION_SECRETS, TLS_KEY_LOG};
use source::{Archive, ByteSource};

use super::Notice;
use crate::base::{
    error::{Error, Result},
    units::Nanos,
};

const CUT: Notice =
    Notice { code: "cut-file", noun: "packet", text: "skipped: the file is cut short in the middle of it" };
const DAMAGED: Notice =
    Notice { code: "damaged-file", noun: "damaged part", text: "of the file skipped; later frame numbers may be off" };
const DAMAGED_ARCHIVE: Notice =
    Notice { code: "damaged-archive", noun: "compressed file", text: "read only in part: it is cut short or damaged" };

/// One captured frame.
pub(super) struct Frame<'a> {
    /// Since 1970.
    pub(super) at: Nanos,
    pub(super) interface: u32,
    /// A LINKTYPE value.
    pub(super) link_type: u16,
    pub(super) bytes: &'a [u8],
    /// What the snap length took off its end.
    pub(super) missing: usize,
}

/// What a file holds.
pub(super) enum Item<'a> {
    Frame(Frame<'a>),
    /// A record that Wireshark gives a frame number, though it is no packet.
    Numbered,
    KeyLog(&'a [u8]),
    Damage(Notice),
}

/// Whether a file that starts so is a capture, or an archive, which only captures may come in.
pub(crate) fn is_capture(start: &[u8]) -> bool {
    has_magic(start) || Archive::of(start).is_some()
}

fn has_magic(start: &[u8]) -> bool {
    pcap::has_magic(start) || start.starts_with(&pcapng::SECTION_HEADER.to_be_bytes())
}

/// Hands over each item of the file in turn.
pub(super) fn read(input: impl Read, each: &mut impl FnMut(Item<'_>)) -> Result<()> {
    let mut source = ByteSource::open(input)?;
    let is_capture = pcap::read(&mut source, each) || pcapng::read(&mut source, each);
    match (is_capture, source.damage()?) {
        (true, None) => Ok(()),
        (true, Some(_)) => {
            each(Item::Damage(DAMAGED_ARCHIVE));
            Ok(())
        }
        (false, Some(damage)) => Err(Error::input(format!("the compressed data is cut short or damaged: {damage}"))),
        (false, None) => Err(Error::input(what_it_is(source.peek(256)))),
    }
}

/// Says why a file that starts so cannot be read, and what to do about it.
fn what_it_is(start: &[u8]) -> String {
    const ARCHIVES: [(&[u8], &str); 6] = [
        (b"\xfd7zXZ", "xz"),
        (b"BZh", "bzip2"),
        (b"\x04\x22\x4d\x18", "lz4"),
        (b"PK\x03\x04", "zip"),
        (b"7z\xbc\xaf", "7-Zip"),
        (b"\x1f\x8b", "gzip twice"),
    ];
    const OTHER_CAPTURES: [(&[u8], &str); 3] =
        [(b"snoop\0", "snoop"), (b"GMBU", "Network Monitor"), (b"XCP\0", "NetXray")];
    let named = |table: &[(&[u8], &'static str)]| table.iter().find(|row| start.starts_with(row.0)).map(|row| row.1);
    let holds = |text: &[u8]| memchr::memmem::find(start, text).is_some();
    if start.is_empty() {
        "the file is empty".into()
    } else if has_magic(start) {
        "the capture's header is cut short or damaged".into()
    } else if let Some(archive) = named(&ARCHIVES) {
        format!("this is packed with {archive}: unpack it first, as only gzip and zstd are read")
    } else if let Some(format) = named(&OTHER_CAPTURES) {
        format!("this is a {format} capture: convert it with `editcap -F pcapng`")
    } else if start.starts_with(b"\xff\xfe") {
        "this is UTF-16 text, not a capture; PowerShell's `>` turns a capture into that, so write it with `-w FILE`"
            .into()
    } else if holds(b"-----BEGIN") {
        "this is a PEM file, not a capture: `certflight analyze` reads chains".into()
    } else if holds(b"_SECRET") || holds(b"CLIENT_RANDOM") {
        "this is a key log, not a capture: give it with --keylog".into()
    } else {
        "this is not a pcap or pcapng capture".into()
    }
}

/// The byte order of the machine that wrote a file.
#[derive(Clone, Copy)]
enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    const BOTH: [Self; 2] = [Self::Little, Self::Big];

    fn u16(self, bytes: &[u8], at: usize) -> Option<u16> {
        let field = *bytes.get(at..)?.first_chunk()?;
        Some(match self {
            Self::Little => u16::from_le_bytes(field),
            Self::Big => u16::from_be_bytes(field),
        })
    }

    fn u32(self, bytes: &[u8], at: usize) -> Option<u32> {
        let field = *bytes.get(at..)?.first_chunk()?;
        Some(match self {
            Self::Little => u32::from_le_bytes(field),
            Self::Big => u32::from_be_bytes(field),
        })
    }

    fn u64(self, bytes: &[u8], at: usize) -> Option<u64> {
        let (first, second) = (u64::from(self.u32(bytes, at)?), u64::from(self.u32(bytes, at + 4)?));
        Some(match self {
            Self::Little => second << 32 | first,
            Self::Big => first << 32 | second,
        })
    }

    fn length(self, bytes: &[u8], at: usize) -> Option<usize> {
        usize::try_from(self.u32(bytes, at)?).ok()
    }
}
