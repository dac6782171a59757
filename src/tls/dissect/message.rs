//! Handshake messages, whatever carried them (RFC 8446, 4; RFC 5246, 7.4).

use super::{
    CertificateFacts, CertificateRequest, ClientHello, Evidence, TlsFacts, Version,
    hello::{self, extension},
    reader::Reader,
};
use crate::{
    base::units::Bytes,
    model::{handshake::MessageKind, network::Side},
    tls::compress::Compression,
};

/// The type and a 24-bit length.
pub(crate) const MESSAGE_HEADER: usize = crate::model::handshake::MESSAGE_HEADER.as_usize();
/// The most that a CompressedCertificate may expand to: 16 times what Go, the most lenient stack, accepts.
const MAX_MESSAGE: Bytes = Bytes(4 << 20);

/// The length, header included, of the message that `bytes` start with.
pub(crate) fn message_length(bytes: &[u8]) -> Option<usize> {
    Some(MESSAGE_HEADER + Reader::new(bytes.get(1..)?).number(3)?)
}

impl TlsFacts {
    /// Takes in one message with its header, or as much of its start as was captured. Give both hellos first.
    /// `server_name_at` then counts from the start of the message.
    pub(crate) fn read_message(&mut self, from: Side, message: &[u8], evidence: Evidence) -> MessageKind {
        let Some(length) = message_length(message) else { return MessageKind::Other };
        let whole = message.len() >= length;
        let mut body = Reader::new(&message[..length.min(message.len())]);
        body.take(MESSAGE_HEADER);
        let kind = kind_of(message[0], body.rest());
        let length = Bytes::from(length);
        let read = match (kind, from) {
            (MessageKind::ClientHello, Side::Client) if self.hello.is_none() => {
                self.hello.insert(ClientHello { length, whole, ..ClientHello::default() }).read(body)
            }
            (MessageKind::ServerHello, Side::Server) => self.read_server_hello(body, whole),
            (MessageKind::HelloRetryRequest, Side::Server) => {
                // What it names stands until the ServerHello says otherwise. The drafts gave it another layout.
                let _ = self.read_server_hello(body, whole);
                (self.hello_retry, self.version) = (true, Some(Version::Tls13));
                Some(())
            }
            (MessageKind::EncryptedExtensions, Side::Server) => self.read_encrypted_extensions(body),
            (MessageKind::CertificateRequest, Side::Server) => {
                self.certificate_request = Some(CertificateRequest { length, authorities: self.authorities(body) });
                Some(())
            }
            (MessageKind::Certificate | MessageKind::CompressedCertificate, _) if self.certificates[from].is_none() => {
                let mut certificates = CertificateFacts { length, evidence, compression: None, chain: None };
                let read = self.read_certificates(from, kind, body, &mut certificates);
                self.certificates[from] = Some(certificates);
                read
            }
            (MessageKind::CertificateStatus, Side::Server) => {
                self.staple = staple_length(body);
                Some(())
            }
            (MessageKind::CertificateVerify, _) if self.version >= Some(Version::Tls12) => {
                self.signature_scheme[from] = body.u16();
                Some(())
            }
            (MessageKind::ServerKeyExchange, Side::Server) => {
                self.read_key_exchange(body);
                Some(())
            }
            _ => Some(()),
        };
        self.malformed = self.malformed.or((whole && read.is_none()).then_some((from, kind)));
        kind
    }

    pub(crate) fn is_tls13(&self) -> bool {
        self.version == Some(Version::Tls13)
    }

    fn read_encrypted_extensions(&mut self, mut body: Reader<'_>) -> Option<()> {
        let offered_early_data = self.hello.as_ref().is_some_and(|hello| hello.early_data);
        self.early_data_accepted = offered_early_data.then_some(false);
        for (kind, data) in body.vector(2)?.extensions() {
            match kind {
                extension::ALPN => self.alpn = hello::protocol_names(data)?.pop(),
                extension::MAX_FRAGMENT_LENGTH => self.max_fragment = hello::max_fragment(data),
                extension::EARLY_DATA => self.early_data_accepted = Some(true),
                _ => {}
            }
        }
        Some(())
    }

    /// Counts the names in a CertificateRequest.
    fn authorities(&self, mut body: Reader<'_>) -> Option<u32> {
        let _context_or_types = body.vector(1)?;
        if self.is_tls13() {
            let found = body.vector(2)?.extensions().find(|&(kind, _)| kind == extension::CERTIFICATE_AUTHORITIES);
            let Some((_, data)) = found else { return Some(0) };
            body = data;
        } else if self.version == Some(Version::Tls12) {
            let _signature_algorithms = body.vector(2)?;
        }
        let mut names = body.vector(2)?;
        u32::try_from(std::iter::from_fn(|| names.vector(2)).count()).ok()
    }

    fn read_certificates(
        &mut self,
        from: Side,
        kind: MessageKind,
        mut body: Reader<'_>,
        message: &mut CertificateFacts,
    ) -> Option<()> {
        if kind == MessageKind::Certificate {
            message.chain = Some(self.read_chain(from, body)?);
            return Some(());
        }
        // RFC 8879, 4.
        let (algorithm, declared) = (Compression::from_code_point(body.u16()?)?, Bytes::from(body.number(3)?));
        message.compression = Some((algorithm, declared + MESSAGE_HEADER.into()));
        if declared > MAX_MESSAGE {
            self.oversized = true;
            return Some(());
        }
        let restored = algorithm.decompress(body.vector(3)?.rest(), declared).ok()?;
        message.chain = Some(self.read_chain(from, Reader::new(&restored))?);
        Some(())
    }

    fn read_chain(&mut self, from: Side, mut body: Reader<'_>) -> Option<Vec<Vec<u8>>> {
        if self.is_tls13() {
            let _context = body.vector(1)?;
        }
        let mut entries = body.vector(3)?;
        // Before TLS 1.3, a raw public key stands in the place of the whole list (RFC 7250, 3).
        const DER_SEQUENCE: u8 = 0x30;
        if entries.rest().first() == Some(&DER_SEQUENCE) {
            return Some(Vec::new());
        }
        let mut chain = Vec::new();
        while !entries.rest().is_empty() {
            chain.push(entries.vector(3).filter(|der| !der.rest().is_empty())?.rest().to_vec());
            if self.is_tls13() {
                let status = entries.vector(2)?.extensions().find(|&(kind, _)| kind == extension::STATUS_REQUEST);
                if let (Some((_, status)), Side::Server, 1) = (status, from, chain.len()) {
                    self.staple = staple_length(status);
                }
            }
        }
        Some(chain)
    }

    /// Only the suite says what a ServerKeyExchange holds, so each layout is tried until one fits exactly.
    fn read_key_exchange(&mut self, body: Reader<'_>) {
        /// RFC 8422, 5.4.
        fn curve(mut body: Reader<'_>) -> Option<(Option<u16>, Reader<'_>)> {
            const NAMED_CURVE: u8 = 3;
            let (kind, group, _point) = (body.u8()?, body.u16()?, body.vector(1)?);
            (kind == NAMED_CURVE).then_some((Some(group), body))
        }
        /// RFC 5489, 2.
        fn hint_and_curve(mut body: Reader<'_>) -> Option<(Option<u16>, Reader<'_>)> {
            body.vector(2).and_then(|_hint| curve(body))
        }
        /// RFC 5246, 7.4.3.
        fn finite_field(mut body: Reader<'_>) -> Option<(Option<u16>, Reader<'_>)> {
            let (_prime, _generator, _share) = (body.vector(2)?, body.vector(2)?, body.vector(2)?);
            Some((None, body))
        }
        for (group, mut rest) in [curve(body), finite_field(body), hint_and_curve(body)].into_iter().flatten() {
            let scheme = if self.version == Some(Version::Tls12) { rest.u16() } else { None };
            // Anonymous and pre-shared suites have no signature.
            if rest.rest().is_empty() || rest.vector(2).is_some() && rest.rest().is_empty() {
                (self.group, self.signature_scheme[Side::Server]) = (group, scheme);
                return;
            }
        }
    }
}

/// HandshakeType (RFC 8446, B.3; RFC 6066, 8; RFC 8879, 7.2).
fn kind_of(code: u8, body: &[u8]) -> MessageKind {
    match code {
        1 => MessageKind::ClientHello,
        2 => hello::server_hello_kind(body),
        4 => MessageKind::NewSessionTicket,
        5 => MessageKind::EndOfEarlyData,
        6 => MessageKind::HelloRetryRequest,
        8 => MessageKind::EncryptedExtensions,
        11 => MessageKind::Certificate,
        12 => MessageKind::ServerKeyExchange,
        13 => MessageKind::CertificateRequest,
        14 => MessageKind::ServerHelloDone,
        15 => MessageKind::CertificateVerify,
        16 => MessageKind::ClientKeyExchange,
        20 => MessageKind::Finished,
        22 => MessageKind::CertificateStatus,
        25 => MessageKind::CompressedCertificate,
        _ => MessageKind::Other,
    }
}

/// The length of the response in a CertificateStatus (RFC 6066, 8).
fn staple_length(mut status: Reader<'_>) -> Option<Bytes> {
    let _status_type = status.u8()?;
    status.number(3).map(Bytes::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vector(width: usize, content: &[u8]) -> Vec<u8> {
        [&content.len().to_be_bytes()[size_of::<usize>() - width..], content].concat()
    }

    fn read(code: u8, body: &[u8]) -> TlsFacts {
        let mut facts = TlsFacts { version: Some(Version::Tls13), ..TlsFacts::default() };
        facts.read_message(Side::Server, &[&[code], &vector(3, body)[..]].concat(), Evidence::Decrypted);
        facts
    }

    /// One certificate of 300 bytes, with a staple of 40.
    fn certificate_body() -> Vec<u8> {
        let status = [&[0, 5], &vector(2, &[&[1], &vector(3, &[9; 40])[..]].concat())[..]].concat();
        [vector(1, &[]), vector(3, &[vector(3, &[0x30; 300]), vector(2, &status)].concat())].concat()
    }

    fn compressed(algorithm: Compression, declared: usize) -> TlsFacts {
        let data = algorithm.compress(&certificate_body(), 5).unwrap();
        read(
            25,
            &[&algorithm.code_point().to_be_bytes(), &(declared as u32).to_be_bytes()[1..], &vector(3, &data)].concat(),
        )
    }

    #[test]
    fn a_compressed_certificate_gives_its_chain_and_staple() {
        let length = certificate_body().len();
        for &algorithm in Compression::ALL {
            let facts = compressed(algorithm, length);
            let message = facts.certificates[Side::Server].clone().unwrap();
            assert_eq!(
                (message.chain, message.compression),
                (Some(vec![vec![0x30; 300]]), Some((algorithm, (length + 4).into())))
            );
            assert_eq!(facts.staple, Some(Bytes(40)));
        }
    }

    #[test]
    fn a_false_or_excessive_length_leaves_it_unread() {
        let (short, huge) =
            (compressed(Compression::Zstd, 10), compressed(Compression::Zstd, MAX_MESSAGE.as_usize() + 1));
        assert_eq!(
            [(short.malformed.is_some(), short.oversized), (huge.malformed.is_some(), huge.oversized)],
            [(true, false), (false, true)]
        );
        assert_eq!(huge.certificates[Side::Server].clone().unwrap().chain, None);
    }

    #[test]
    fn a_certificate_that_overruns_its_list_gives_no_part_of_a_chain() {
        let mut body = certificate_body();
        body[5] += 1;
        let facts = read(11, &body);
        assert_eq!(facts.malformed, Some((Side::Server, MessageKind::Certificate)));
        assert!(facts.certificates[Side::Server].clone().unwrap().chain.is_none());
    }
}
