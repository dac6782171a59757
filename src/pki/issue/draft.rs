//! A certificate in pieces, to be changed and signed again. Pieces that are left alone keep their bytes.

use std::borrow::Cow;

use der::asn1::ObjectIdentifier;

use super::key::IssuingKey;
use crate::{
    base::error::Result,
    pki::chain::{Certificate, ber},
};

pub(super) struct Draft<'a> {
    original: &'a Certificate,
    pub(super) issuer: &'a [u8],
    pub(super) subject: &'a [u8],
    key: Option<&'a IssuingKey>,
    /// Each extension's identifier, and the whole of it.
    extensions: Vec<(&'a [u8], Cow<'a, [u8]>)>,
    has_filler: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn of(original: &'a Certificate) -> Self {
        let layout = original.layout();
        let extensions = layout.extensions.iter();
        Self {
            original,
            issuer: original.part(&layout.issuer),
            subject: original.subject_der(),
            key: None,
            extensions: extensions
                .map(|entry| (original.part(&entry.oid), original.part(&entry.whole).into()))
                .collect(),
            has_filler: false,
        }
    }

    /// `None` keeps the key.
    pub(super) fn with_key(self, key: Option<&'a IssuingKey>) -> Self {
        Self { key, ..self }
    }

    pub(super) fn remove_extension(&mut self, oid: ObjectIdentifier) {
        self.extensions.retain(|(present, _)| *present != oid.as_bytes());
    }

    /// Gives an extension that is present a value with filler in it.
    pub(super) fn fill_extension(&mut self, oid: &'a ObjectIdentifier, value: &[u8]) {
        if self.extensions.iter().any(|(present, _)| *present == oid.as_bytes()) {
            self.set_extension(oid, value);
            self.has_filler = true;
        }
    }

    /// Replaces or adds one that is not critical.
    pub(super) fn set_extension(&mut self, oid: &'a ObjectIdentifier, value: &[u8]) {
        let fields = [ber::encode(ber::OID, &[oid.as_bytes()]), ber::encode(ber::OCTET_STRING, &[value])];
        let entry = (oid.as_bytes(), ber::encode(ber::SEQUENCE, &[&fields.concat()]).into());
        match self.extensions.iter_mut().find(|(present, _)| *present == oid.as_bytes()) {
            Some(present) => *present = entry,
            None => self.extensions.push(entry),
        }
    }

    /// Signs with a signature of the algorithm's usual length.
    pub(super) fn signed_by(&self, signer: &IssuingKey) -> Result<Certificate> {
        self.sealed(signer, |body| signer.sign_to_length(body, signer.algorithm.signature))
    }

    /// Puts what `sign` makes of the body under `signer`'s identifier.
    pub(super) fn sealed(&self, signer: &IssuingKey, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> Result<Certificate> {
        let identifier = signer.signature_identifier();
        let body = self.body(&identifier);
        self.assemble(&body, &identifier, &sign(&body), Some(signer))
    }

    /// Keeps the old signature: it has the right size whatever its algorithm, though it no longer verifies.
    pub(super) fn with_old_signature(&self) -> Result<Certificate> {
        let (original, layout) = (self.original, self.original.layout());
        let identifier = original.part(&layout.signature_algorithm);
        let body = self.body(identifier);
        if body == Self::of(original).body(identifier) {
            return Ok(original.clone());
        }
        self.assemble(&body, identifier, original.part(&layout.signature), None)
    }

    fn body(&self, signature_identifier: &[u8]) -> Vec<u8> {
        let (original, layout) = (self.original, self.original.layout());
        let extensions: Vec<&[u8]> = self.extensions.iter().map(|(_, whole)| &**whole).collect();
        let extensions = match extensions[..] {
            [] => Vec::new(),
            _ => ber::encode(ber::explicit(3), &[&ber::encode(ber::SEQUENCE, &extensions)]),
        };
        let key_info = self.key.map(IssuingKey::info);
        let fields = [
            original.part(&layout.version_and_serial),
            signature_identifier,
            self.issuer,
            original.part(&layout.validity),
            self.subject,
            key_info.as_deref().unwrap_or(original.part(&layout.key_info)),
            original.part(&layout.unique_ids),
            &extensions,
        ];
        ber::encode(ber::SEQUENCE, &fields)
    }

    fn assemble(
        &self,
        body: &[u8],
        identifier: &[u8],
        signature: &[u8],
        signer: Option<&IssuingKey>,
    ) -> Result<Certificate> {
        let der = ber::encode(ber::SEQUENCE, &[body, identifier, &ber::encode(ber::BIT_STRING, &[&[0], signature])]);
        let is_real =
            signer.is_some_and(IssuingKey::is_real) && self.key.is_none_or(IssuingKey::is_real) && !self.has_filler;
        let key = self.key.map(|key| key.algorithm).or(self.original.key_algorithm());
        let signer = signer.map(|key| key.algorithm).or(self.original.signer_algorithm());
        Ok(Certificate::from_der(&der)?.issued_with(key, signer, !is_real))
    }
}
