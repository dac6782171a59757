//! Finding the certificates in a file, whatever its form. The content tells the form, never the name.

mod asn1;
mod encoded;
mod escapes;
mod jks;
mod kubernetes;
mod pem;
mod pkcs12;
#[cfg(test)]
mod tests;
mod yaml;

pub(crate) use escapes::decode_text;
pub(crate) use kubernetes::secrets;

use super::Certificate;
use crate::base::error::{Error, Result};

/// Encodings inside one another. A Secret that holds base64 of PEM has three.
const WRAPPING_LIMIT: usize = 8;

/// Gets the password from the user, if there is one to ask.
pub(crate) type AskPassword<'a> = &'a dyn Fn() -> Result<Option<String>>;

/// Content that is sound and holds no certificate.
#[derive(Clone, Debug)]
pub(crate) struct NoCertificate {
    /// Whether it holds something else of a PKI, such as a key.
    pub(crate) is_recognized: bool,
    pub(crate) error: Error,
}

pub(super) fn certificates(
    content: &[u8],
    password: Option<&str>,
    ask: AskPassword<'_>,
) -> Result<std::result::Result<Vec<Certificate>, NoCertificate>> {
    let mut reader = ChainReader { password, ask, certificates: Vec::new(), others: Vec::new(), depth: 0 };
    reader.any(content)?;
    if reader.certificates.is_empty() {
        let error = Error::input(reader.why_no_certificate(content));
        return Ok(Err(NoCertificate { is_recognized: !reader.others.is_empty(), error }));
    }
    Ok(Ok(reader.certificates))
}

/// What people hand over in place of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Other {
    Request,
    PrivateKey,
    PublicKey,
    RevocationList,
    CommentedOut,
    EmptyContainer,
}

impl Other {
    const fn description(self) -> &'static str {
        match self {
            Self::Request => "a certificate request, not a certificate: give the chain that the CA issued for it",
            Self::PrivateKey => "a private key and no certificate: give the chain that goes with it",
            Self::PublicKey => "a public key and no certificate",
            Self::RevocationList => "a revocation list and no certificate",
            Self::CommentedOut => "no certificate that is not commented out with #",
            Self::EmptyContainer => "a container with no certificate in it",
        }
    }
}

/// Gathers certificates. Each form has its methods in its own file; damage anywhere fails the whole.
struct ChainReader<'a> {
    password: Option<&'a str>,
    ask: AskPassword<'a>,
    certificates: Vec<Certificate>,
    others: Vec<Other>,
    depth: usize,
}

impl ChainReader<'_> {
    /// Reads content of any form; content of no known form adds nothing.
    fn any(&mut self, content: &[u8]) -> Result<()> {
        if self.depth > WRAPPING_LIMIT {
            return Err(Error::limit(format!("it is wrapped in more than the limit of {WRAPPING_LIMIT} encodings")));
        }
        self.depth += 1;
        let read = match content {
            _ if jks::is_key_store(content) => self.key_store(content),
            _ if asn1::is_asn1(content) => self.asn1(content),
            _ => self.text(&escapes::unescape(&decode_text(content))),
        };
        self.depth -= 1;
        read
    }

    fn text(&mut self, text: &str) -> Result<()> {
        if let Some(value) = kubernetes::certificate_value(text)? {
            return self.any(value.as_bytes()).map_err(|error| error.at(kubernetes::KEY));
        }
        let before = self.certificates.len();
        self.pem(text)?;
        if self.certificates.len() == before {
            self.encoded(text)?;
        }
        Ok(())
    }

    fn push(&mut self, der: &[u8]) -> Result<()> {
        super::push(&mut self.certificates, der)
    }

    /// The place of an error in what would have been the next certificate.
    fn next_certificate(&self) -> String {
        format!("certificate {}", self.certificates.len() + 1)
    }

    fn why_no_certificate(&self, content: &[u8]) -> String {
        const ARCHIVES: [&[u8]; 3] = [b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"];
        const CAPTURES: [&[u8]; 4] = [b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n"];
        let is_one_of = |signatures: &[&[u8]]| signatures.iter().any(|signature| content.starts_with(signature));
        match self.others.iter().min() {
            Some(other) => format!("it holds {}", other.description()),
            None if decode_text(content).trim().is_empty() => "it is empty".into(),
            None if is_one_of(&ARCHIVES) => "it is compressed or an archive: unpack it first".into(),
            None if is_one_of(&CAPTURES) => "it is a packet capture, which `certflight replay` reads".into(),
            None => "it holds no certificate as PEM, DER, base64, PKCS#7, PKCS#12, JKS or a Kubernetes Secret".into(),
        }
    }
}

/// The error for a store in which it is not clear which chain the server sends.
fn several_chains(names: &[String], advice: &str) -> Error {
    Error::input(format!("it holds {} chains ({}): {advice}", names.len(), names.join(", ")))
}
