//! A conversation as lengths: flights of messages, records and writes. Planned and captured ones share it.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{
    base::{
        text::named_enum,
        units::{Bytes, Nanos},
    },
    model::network::Side,
};

named_enum! {
    /// An ordered run of bytes from one side. TCP has one; QUIC has one for each encryption level.
    Stream {
        Tcp = "tcp",
        Initial = "initial",
        Handshake = "handshake",
        /// QUIC's 1-RTT level: tickets and application data, in the order written.
        OneRtt = "1-rtt",
    }
}

named_enum! {
    /// What a flight is for.
    FlightKind {
        /// Bytes before TLS, such as STARTTLS.
        Preamble = "preamble",
        /// A ClientHello: the first, or the one after a HelloRetryRequest.
        Hello = "client-hello",
        HelloRetry = "hello-retry",
        /// From the ServerHello through the server's Finished. TLS 1.2 has two.
        Server = "server",
        /// The client's answer, through its Finished.
        Client = "client",
        Tickets = "tickets",
        Request = "request",
        Response = "response",
        /// A side's last bytes. Over TCP its FIN follows them.
        Close = "close",
    }
}

named_enum! {
    /// A TLS message by the name that RFC 8446 or RFC 5246 gives it, or what else a stream carries.
    MessageKind {
        ClientHello = "ClientHello",
        HelloRetryRequest = "HelloRetryRequest",
        ServerHello = "ServerHello",
        ChangeCipherSpec = "ChangeCipherSpec",
        EncryptedExtensions = "EncryptedExtensions",
        CertificateRequest = "CertificateRequest",
        Certificate = "Certificate",
        CompressedCertificate = "CompressedCertificate",
        CertificateStatus = "CertificateStatus",
        CertificateVerify = "CertificateVerify",
        ServerKeyExchange = "ServerKeyExchange",
        ServerHelloDone = "ServerHelloDone",
        ClientKeyExchange = "ClientKeyExchange",
        EndOfEarlyData = "EndOfEarlyData",
        Finished = "Finished",
        NewSessionTicket = "NewSessionTicket",
        Alert = "Alert",
        EarlyData = "EarlyData",
        ApplicationData = "ApplicationData",
        MqttConnect = "CONNECT",
        MqttConnack = "CONNACK",
        MqttDisconnect = "DISCONNECT",
        HttpRequest = "Request",
        HttpResponse = "Response",
        /// Ciphertext that a capture could not name.
        Encrypted = "Encrypted",
        Other = "Other",
    }
}

/// A handshake message's type and length (RFC 8446, 4).
pub(crate) const MESSAGE_HEADER: Bytes = Bytes(4);
/// A record's type, version and length (RFC 8446, 5.1).
pub(crate) const RECORD_HEADER: Bytes = Bytes(5);

/// A point in one side's stream: every byte before `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) stream: Stream,
    pub(crate) offset: Bytes,
}

/// Both sides' flights. Each side sends its own in the order listed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Handshake {
    pub(crate) flights: Vec<Flight>,
}

/// What one side sends without waiting for the other.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Flight {
    pub(crate) from: Side,
    pub(crate) kind: FlightKind,
    /// What the sender must hold of the peer's bytes first. `None`: only the connection.
    pub(crate) after: Option<Position>,
    /// The sender's compute time from then until its first write.
    pub(crate) delay: Nanos,
    /// Whether its first write shares a call with the end of the sender's previous flight, if both are due at once.
    pub(crate) joined: bool,
    pub(crate) messages: Vec<Message>,
    /// TLS records with their headers. QUIC has none.
    pub(crate) records: Vec<Bytes>,
    /// A capture shows one, and a replay copies it often.
    pub(crate) writes: SmallVec<[Write; 1]>,
}

/// One message, and where it lies in its sender's stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Message {
    pub(crate) kind: MessageKind,
    /// With the 4-byte handshake header, without record overhead.
    pub(crate) length: Bytes,
    pub(crate) stream: Stream,
    /// With the record overhead that it is charged. The messages of a stream tile it.
    pub(crate) wire: Range<Bytes>,
}

/// Bytes handed to the transport in one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Write {
    pub(crate) stream: Stream,
    pub(crate) wire: Range<Bytes>,
}

impl FlightKind {
    /// Whether it is part of TLS's handshake, and not what comes before or after it.
    pub(crate) fn is_handshake(self) -> bool {
        matches!(self, Self::Hello | Self::HelloRetry | Self::Server | Self::Client)
    }
}

impl Handshake {
    /// The flights through the last Finished.
    pub(crate) fn through_finished(&self) -> &[Flight] {
        &self.flights[..self.flights.iter().rposition(|flight| flight.kind.is_handshake()).map_or(0, |last| last + 1)]
    }

    /// The same flights from hosts that compute in no time.
    pub(crate) fn instant(&self) -> Self {
        Self { flights: self.flights.iter().map(|flight| Flight { delay: Nanos::ZERO, ..flight.clone() }).collect() }
    }

    /// The length of the last ClientHello, with its header.
    pub(crate) fn client_hello_bytes(&self) -> Option<Bytes> {
        Some(self.messages_from(Side::Client).rfind(|message| message.kind == MessageKind::ClientHello)?.length)
    }

    /// The length of each NewSessionTicket.
    pub(crate) fn tickets(&self) -> Vec<Bytes> {
        let tickets = self.messages_from(Side::Server).filter(|message| message.kind == MessageKind::NewSessionTicket);
        tickets.map(|ticket| ticket.length).collect()
    }

    pub(crate) fn flights_of(&self, kind: FlightKind) -> impl DoubleEndedIterator<Item = &Flight> {
        self.flights.iter().filter(move |flight| flight.kind == kind)
    }

    /// The stream bytes of all flights of `kind`.
    pub(crate) fn bytes_of(&self, kind: FlightKind) -> Bytes {
        self.flights_of(kind).map(Flight::bytes).sum()
    }

    /// Where the last flight of `kind` ends.
    pub(crate) fn end_of(&self, kind: FlightKind) -> Option<Position> {
        self.flights_of(kind).next_back()?.end()
    }

    pub(crate) fn messages_from(&self, side: Side) -> impl DoubleEndedIterator<Item = &Message> {
        let flights = self.flights.iter().filter(move |flight| flight.from == side);
        flights.flat_map(|flight| &flight.messages)
    }
}

impl Flight {
    /// An empty flight that waits for `after`.
    pub(crate) fn new(from: Side, kind: FlightKind, after: Option<Position>) -> Self {
        Self {
            from,
            kind,
            after,
            delay: Nanos::ZERO,
            joined: false,
            messages: Vec::new(),
            records: Vec::new(),
            writes: SmallVec::new(),
        }
    }

    pub(crate) fn bytes(&self) -> Bytes {
        self.writes.iter().map(Write::bytes).sum()
    }

    pub(crate) fn end(&self) -> Option<Position> {
        let last = self.writes.last()?;
        Some(Position { stream: last.stream, offset: last.wire.end })
    }
}

impl Write {
    pub(crate) fn bytes(&self) -> Bytes {
        self.wire.end - self.wire.start
    }
}
