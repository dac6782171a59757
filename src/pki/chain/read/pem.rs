//! PEM blocks (RFC 7468), however their lines were broken, indented, quoted or joined.

use super::{ChainReader, Other, asn1, encoded};
use crate::{
    base::{
        error::{Error, Result},
        text::printable,
    },
    pki::chain::{Certificate, ber::Element},
};

/// A `-----BEGIN LABEL-----` or an `-----END LABEL-----`, from its word to the end of its label.
struct Marker<'a> {
    is_begin: bool,
    label: &'a str,
    start: usize,
    end: usize,
}

/// What a label promises.
enum PemContent {
    Certificates,
    /// A certificate followed by OpenSSL's trust settings, which are not sent.
    TrustedCertificate,
    Other(Option<Other>),
}

impl ChainReader<'_> {
    pub(super) fn pem(&mut self, text: &str) -> Result<()> {
        let mut markers = markers(text).peekable();
        let mut read_to = 0;
        while let Some(begin) = markers.next() {
            let end = markers.next_if(|end| begin.is_begin && !end.is_begin);
            let body = end.as_ref().map(|end| &text[begin.end..end.start]);
            let closes_certificates =
                end.as_ref().is_some_and(|end| !matches!(PemContent::of(end.label), PemContent::Other(_)));
            let holds_certificate =
                || body.and_then(|body| decode(body).ok()).is_some_and(|der| Certificate::from_der(&der).is_ok());
            read_to = end.map_or(begin.end, |end| end.end);
            match (PemContent::of(begin.label), body) {
                // OpenSSL takes a marker only at the start of a line, so a server does not send this one.
                _ if is_commented_out(text, &begin) => self.others.push(Other::CommentedOut),
                // Certificates may have followed the key in which the file ends.
                (PemContent::Other(Some(_)), None) if begin.is_begin && markers.peek().is_none() => {
                    return Err(Error::input("it is cut short: its last PEM block has no END line"));
                }
                (PemContent::Other(other), _) if closes_certificates || other.is_none() && holds_certificate() => {
                    let cause = format!("it is damaged: its BEGIN line says `{}`", printable(begin.label.trim()));
                    return Err(Error::input(cause).at(self.next_certificate()));
                }
                (PemContent::Other(_), None) if !begin.is_begin => return Err(self.cut_short("BEGIN")),
                (PemContent::Other(other), _) => self.others.extend(other),
                (content, Some(body)) => self.block(&content, body)?,
                (_, None) => return Err(self.cut_short(if begin.is_begin { "END" } else { "BEGIN" })),
            }
        }
        if ends_inside_a_marker(&text[read_to..]) { Err(self.cut_short("END")) } else { Ok(()) }
    }

    fn block(&mut self, content: &PemContent, body: &str) -> Result<()> {
        let place = self.next_certificate();
        let der = decode(body).map_err(|error| error.at(&place))?;
        match content {
            PemContent::TrustedCertificate => {
                self.push(Element::first(&der).map_err(|error| error.at(&place))?.bytes())
            }
            _ if asn1::is_asn1(&der) => self.asn1(&der),
            _ => Err(Error::input("it is damaged: its PEM block holds no DER").at(place)),
        }
    }

    fn cut_short(&self, word: &str) -> Error {
        Error::input(format!("it is cut short: its {word} line is missing")).at(self.next_certificate())
    }
}

impl PemContent {
    fn of(label: &str) -> Self {
        let label = label.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
        match label.as_str() {
            "TRUSTEDCERTIFICATE" => Self::TrustedCertificate,
            "CERTIFICATE" | "X509CERTIFICATE" | "CERTIFICATECHAIN" => Self::Certificates,
            "PKCS7" | "PKCS7SIGNEDDATA" | "CMS" | "PKCS12" => Self::Certificates,
            _ if label.ends_with("REQUEST") => Self::Other(Some(Other::Request)),
            _ if label.contains("PRIVATEKEY") => Self::Other(Some(Other::PrivateKey)),
            _ if label.contains("PUBLICKEY") => Self::Other(Some(Other::PublicKey)),
            _ => Self::Other(label.ends_with("CRL").then_some(Other::RevocationList)),
        }
    }
}

/// Word processors turn runs of hyphens into longer dashes.
fn is_dash(c: char) -> bool {
    matches!(c, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}')
}

fn markers(text: &str) -> impl Iterator<Item = Marker<'_>> {
    const LONGEST_LABEL: usize = 64;
    let marker = move |start: usize| {
        let is_begin = text[start..].starts_with("BEGIN");
        let rest = text[start..].strip_prefix(if is_begin { "BEGIN" } else { "END" })?;
        text[..start].trim_end_matches(' ').strip_suffix(is_dash)?;
        let (length, _) = rest.char_indices().take(LONGEST_LABEL).find(|&(_, c)| is_dash(c))?;
        Some(Marker { is_begin, label: &rest[..length], start, end: text.len() - rest.len() + length })
    };
    memchr::memchr2_iter(b'B', b'E', text.as_bytes())
        .filter_map(marker)
        .scan(0, |read_to, marker| {
            // A label may itself hold one of the two words.
            let is_new = marker.start >= *read_to;
            *read_to = marker.end.max(*read_to);
            Some(is_new.then_some(marker))
        })
        .flatten()
}

fn is_commented_out(text: &str, marker: &Marker<'_>) -> bool {
    let before = text[..marker.start].trim_end_matches(|c| is_dash(c) || c == ' ');
    let line_start = before.trim_end_matches(['#', ' ', '\t']);
    before.ends_with('#') && (line_start.is_empty() || line_start.ends_with(['\n', '\r']))
}

/// Whether the text after the last marker stops partway through the next BEGIN line.
fn ends_inside_a_marker(tail: &str) -> bool {
    let last = tail.trim_start_matches(is_dash).trim_end().rsplit(['\n', '\r']).next().unwrap_or("").trim_start();
    let is_rule = last.chars().all(is_dash) && (last.len() == 3 || tail.ends_with(['\n', '\r']));
    !last.is_empty() && !is_rule && "-----BEGIN CERTIFICATE".starts_with(last)
}

/// The bytes of a block's body, without what mail, source code and YAML put around its lines.
fn decode(body: &str) -> Result<Vec<u8>> {
    let mut digits = Vec::with_capacity(body.len());
    let mut bytes = body.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            _ if encoded::is_base64(byte) => digits.push(byte),
            // From the quote that ends one string literal to the one that begins the next.
            b'"' | b'\'' => drop(bytes.find(|&next| next == byte)),
            b'-' | b'>' | b'\\' | b'|' | b',' => {}
            _ if byte.is_ascii_whitespace() || !byte.is_ascii() => {}
            _ => return Err(Error::input(format!("it is damaged: `{}` stands in its base64", byte.escape_ascii()))),
        }
    }
    encoded::base64(&digits)
        .ok_or_else(|| Error::input("it is cut short or damaged: its base64 does not come out even"))
}
