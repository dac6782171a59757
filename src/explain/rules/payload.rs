//! What travels beside the chain: the hello, a staple, a CA list, tickets, and compression.

use std::fmt::Display;

use super::LARGE;
use crate::{
    base::{
        text::counted,
        units::{Bytes, Nanos},
    },
    explain::{Code, Finding, Severity},
    model::network::Transport,
    tls::{CA_LIST_LIMIT, compress::Compression},
};

/// A ClientHello over several packets, which a name filter that reads only the first may drop.
/// `name_place` goes on from "with the server name".
pub(crate) fn split_hello(
    transport: Transport,
    length: Bytes,
    packets: usize,
    name_place: Option<String>,
    way_out: &str,
) -> Option<Finding> {
    (packets > 1).then(|| {
        let name = name_place.map(|place| format!(", with the server name {place}")).unwrap_or_default();
        let message = format!(
            "The ClientHello is {length} and spans {}{name}. A proxy or name filter that reads only the first may drop \
             it{way_out}.",
            transport.packets(packets)
        );
        // Where every hello with a post-quantum share is cut into frames, there is nothing to fix.
        let severity = match transport {
            Transport::Tcp | Transport::EapTls => Severity::Warning,
            Transport::Quic => Severity::Info,
        };
        Code::SplitClientHello.found(severity, message)
    })
}

/// A stapled OCSP response, and what it does to the server's flight.
pub(crate) struct Staple {
    pub(crate) bytes: Bytes,
    /// The flight without it, and with it.
    pub(crate) flight: [Bytes; 2],
    /// What the stack writes at once, where it has such a buffer.
    pub(crate) write_buffer: Option<Bytes>,
    /// The time that it costs, and the threshold that it crosses if that is not the buffer.
    pub(crate) delay: Option<(Nanos, Option<String>)>,
}

impl Staple {
    /// It is found if it takes the flight over a threshold: the stack's write buffer, or what fits one round trip.
    pub(crate) fn finding(self) -> Option<Finding> {
        let Self { bytes, flight: [before, after], write_buffer, delay } = self;
        let (delay, other_threshold) = delay.unzip();
        let buffer = write_buffer.filter(|&buffer| before <= buffer && buffer < after);
        let threshold = buffer
            .map(|buffer| format!("past the {buffer} that the stack writes at once"))
            .or(other_threshold.flatten())?;
        let (severity, cost) = match delay {
            Some(delay) => (Severity::Warning, format!("That costs {delay}.")),
            None => (Severity::Info, "Without TCP_NODELAY, the tail would wait for an ACK.".into()),
        };
        let message =
            format!("The OCSP staple of {bytes} takes the flight from {before} to {after}, {threshold}. {cost}");
        Some(Code::OcspStaple.found(severity, message))
    }
}

/// A CertificateRequest that lists `names` CAs in `bytes`.
pub(crate) fn ca_list(names: u64, bytes: Bytes) -> Option<Finding> {
    if names == 0 || bytes <= LARGE {
        return None;
    }
    let each = bytes.0.div_ceil(names);
    let listed = format!("The CertificateRequest names {} in {bytes}", counted(names, "CA"));
    Some(if bytes > CA_LIST_LIMIT {
        let over = bytes - CA_LIST_LIMIT;
        let message = format!(
            "{listed}, {over} more than the {CA_LIST_LIMIT} that TLS can carry, so the server cannot send it. Remove \
             at least {}, or send no names.",
            over.0.div_ceil(each)
        );
        Code::LargeCaList.found(Severity::Error, message)
    } else {
        let room = (CA_LIST_LIMIT - bytes).0 / each;
        let message = format!("{listed}. TLS can carry {CA_LIST_LIMIT}: there is room for about {room} more.");
        Code::LargeCaList.found(Severity::Warning, message)
    })
}

/// Tickets so large that they hold the client's certificate: those `sent`, or the one in a `resumed` ClientHello.
/// `full_hello` is the length without a ticket; where it is unknown, a full segment stands for it.
pub(crate) fn tickets(sent: &[Bytes], resumed: Option<Bytes>, full_hello: Option<Bytes>) -> Option<Finding> {
    let each = sent.iter().copied().max().filter(|&size| size > LARGE);
    let resumed = resumed.filter(|&hello| each.is_some() || hello > full_hello.unwrap_or(LARGE) + LARGE);
    let parts = [
        each.map(|each| {
            format!(
                "the server sends {} of {each}, {} in all",
                counted(sent.len() as u64, "ticket"),
                sent.iter().copied().sum::<Bytes>()
            )
        }),
        resumed.map(|hello| format!("a resumed ClientHello is {hello}")),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| {
        let message = format!(
            "Tickets are large, as when they hold the client's certificate: {}. Send fewer, or keep sessions on the server.",
            parts.join(", and ")
        );
        Code::LargeTickets.found(Severity::Info, message)
    })
}

/// A server that sent its chain plain although the client had `offered` compression.
pub(crate) fn unused_compression(offered: impl Display, best: Compression, saving: Bytes) -> Option<Finding> {
    (saving > Bytes::ZERO).then(|| {
        let message = format!("The server was offered {offered}, and used none. With {best} it would save {saving}.");
        Code::CompressionUnused.found(Severity::Info, message)
    })
}
