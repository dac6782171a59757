//! A CA whose key is at hand: it signs further leaves, and other roots.

use super::{draft::Draft, key::IssuingKey};
use crate::{
    base::error::{Error, Result},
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
        const KEY_IDENTIFIER: u8 = 0x80;
        let mut draft = Draft::of(subject);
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
