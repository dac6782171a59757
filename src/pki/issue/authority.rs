//! A CA whose key is at hand: it signs further leaves, and other roots.

use der::asn1::ObjectIdentifier;

use super::{draft::Draft, filler, key::IssuingKey, seeded};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    pki::chain::{Certificate, ber, layout::AUTHORITY_KEY_ID},
};

pub(crate) struct Authority {
    certificate: Certificate,
    key: IssuingKey,
}

impl Authority {
    /// `key` is PKCS#8 DER.
    pub(crate) fn new(certificate: &Certificate, key: &[u8]) -> Result<Self> {
        let key = certificate.key_algorithm().and_then(|algorithm| IssuingKey::load(algorithm, key));
        let key = key.filter(|key| key.public == certificate.part(&certificate.layout().key));
        let key = key.ok_or_else(|| Error::input(format!("it is not the key of {}", certificate.label())))?;
        Ok(Self { certificate: certificate.clone(), key })
    }

    /// The same subject and key under this CA's signature. Of a root, that is a cross-certificate.
    pub(crate) fn certify(&self, subject: &Certificate) -> Result<Certificate> {
        self.sign(Draft::of(subject))
    }

    /// The same with an extension that holds this much filler, to try a peer's limits.
    pub(crate) fn certify_padded(&self, subject: &Certificate, length: Bytes) -> Result<Certificate> {
        /// Under the enterprise number for documentation (RFC 5612).
        const FILLER: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.32473.1");
        let mut draft = Draft::of(subject);
        draft.set_extension(&FILLER, &ber::encode(ber::OCTET_STRING, &[&filler(length, &mut seeded(&[b"padding"]))]));
        self.sign(draft)
    }

    fn sign<'a>(&'a self, mut draft: Draft<'a>) -> Result<Certificate> {
        const KEY_IDENTIFIER: u8 = 0x80;
        draft.issuer = self.certificate.subject_der();
        match self.certificate.key_id() {
            Some(id) => {
                draft.set_extension(
                    &AUTHORITY_KEY_ID,
                    &ber::encode(ber::SEQUENCE, &[&ber::encode(KEY_IDENTIFIER, &[id])]),
                );
            }
            None => draft.remove_extension(AUTHORITY_KEY_ID),
        }
        draft.signed_by(&self.key)
    }
}
