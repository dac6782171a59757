//! Requests to the kernel's routing tables, as rtnetlink(7) lays them out.

use std::{
    fs::File,
    io::{self, Read, Write},
};

use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, socket};

/// `struct nlmsghdr`.
const HEADER_BYTES: usize = 16;

/// A socket to the network namespace of the thread that opened it.
pub(super) struct Netlink(File);

impl Netlink {
    pub(super) fn open() -> io::Result<Self> {
        let socket = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkRoute)?;
        Ok(Self(socket.into()))
    }

    /// Sends one request, made of its fixed fields and attributes, and waits for the verdict.
    pub(super) fn request(&mut self, kind: u16, parts: &[&[u8]]) -> io::Result<()> {
        let body = parts.concat();
        let length = (HEADER_BYTES + body.len()) as u32;
        let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
        let sequence_and_port = [0; 8];
        let header = [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &sequence_and_port];
        self.0.write_all(&[header.concat(), body].concat())?;
        let mut answer = [0; 1_024];
        let length = self.0.read(&mut answer)?;
        let verdict = answer[..length].get(HEADER_BYTES..).and_then(<[u8]>::first_chunk);
        match i32::from_ne_bytes(*verdict.ok_or(io::ErrorKind::UnexpectedEof)?) {
            0 => Ok(()),
            negated => Err(io::Error::from_raw_os_error(-negated)),
        }
    }
}

/// A `struct rtattr` with its padding.
pub(super) fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = 4 + value.len();
    let mut attribute = [&(length as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    attribute.resize(length.next_multiple_of(4), 0);
    attribute
}

pub(super) fn number(kind: u16, value: u32) -> Vec<u8> {
    attribute(kind, &value.to_ne_bytes())
}
