//! One certificate: its bytes, its algorithms and its names.

use std::{ops::Range, sync::Arc};

use der::asn1::ObjectIdentifier;

use super::{
    ber::{self, Element},
    identify::{self, Algorithm},
    layout::{self, FieldSizes, Layout},
    name::Name,
    sct::Sct,
};
use crate::{
    base::{error::Result, units::Bytes},
    pki::algorithm::{Family, SecurityLevel, Signature},
};

/// The tags of two kinds of GeneralName (RFC 5280, 4.2.1.6).
const DNS_NAME: u8 = 0x82;
const URI: u8 = 0x86;

/// One certificate, with its original DER. Its names are foreign text: escape them before showing them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Certificate {
    der: Arc<[u8]>,
    layout: Layout,
    /// The subject and the issuer, in the form in which names are compared.
    canonical_names: Arc<[Vec<u8>; 2]>,
    key: Algorithm,
    signer: Algorithm,
    is_size_only: bool,
    /// Whether `--to` replaced its key, and its issuer's.
    is_renewed: [bool; 2],
}

/// The algorithm of a key, as far as a certificate shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyType {
    pub(crate) name: String,
    pub(crate) family: Option<Family>,
    pub(crate) row: Option<Signature>,
    /// An RSA key for PSS alone, which has schemes of its own (RFC 8446, 4.2.3).
    pub(crate) is_pss: bool,
    /// RSA of fewer than 2,048 bits (RFC 9325, 4.5).
    pub(crate) is_short: bool,
}

impl From<Signature> for KeyType {
    fn from(row: Signature) -> Self {
        Self { name: row.name.into(), family: Some(row.family), row: Some(row), is_pss: false, is_short: false }
    }
}

impl KeyType {
    fn of(algorithm: Algorithm, is_pss: bool) -> Self {
        let name = if is_pss { "RSASSA-PSS".into() } else { algorithm.name() };
        let is_short = matches!(algorithm, Algorithm::Rsa { modulus } if modulus < Bytes(256));
        Self { name, family: algorithm.family(), row: algorithm.row(), is_pss, is_short }
    }

    pub(crate) fn is_post_quantum(&self) -> bool {
        self.row.is_some_and(Signature::is_post_quantum)
    }

    /// `None` for an algorithm that the catalogue lacks.
    pub(crate) fn level(&self) -> Option<SecurityLevel> {
        self.row?.level
    }
}

impl Certificate {
    pub(crate) fn from_der(der: &[u8]) -> Result<Self> {
        let layout = Layout::of(der)?;
        let key = Algorithm::of_key(&der[layout.key_algorithm.clone()], &der[layout.key.clone()]);
        let signer = Algorithm::of_signer(&der[layout.signature_algorithm.clone()], &der[layout.signature.clone()]);
        let canonical_names =
            Arc::new([&layout.subject, &layout.issuer].map(|name| Name(&der[name.clone()]).canonical()));
        Ok(Self { canonical_names, der: der.into(), layout, key, signer, is_size_only: false, is_renewed: [false; 2] })
    }

    /// Records what the issuer knows and the bytes cannot tell: custom sizes, and whether filler was used.
    pub(crate) fn issued_with(self, key: Option<Signature>, signer: Option<Signature>, is_size_only: bool) -> Self {
        let (key, signer) = (key.map_or(self.key, Algorithm::Listed), signer.map_or(self.signer, Algorithm::Listed));
        Self { key, signer, is_size_only, ..self }
    }

    /// Records which of its two keys are not those of the certificate that it was made from.
    pub(crate) fn renewed(self, has_new_key: bool, has_new_signer: bool) -> Self {
        Self { is_renewed: [has_new_key, has_new_signer], ..self }
    }

    pub(super) fn has_new_key(&self) -> bool {
        self.is_renewed[0]
    }

    pub(crate) fn has_new_signer(&self) -> bool {
        self.is_renewed[1]
    }

    pub(crate) fn key_type(&self) -> KeyType {
        KeyType::of(self.key, identify::is_pss(self.part(&self.layout.key_algorithm)))
    }

    pub(crate) fn signer_type(&self) -> KeyType {
        KeyType::of(self.signer, false)
    }

    pub(crate) fn der(&self) -> &[u8] {
        &self.der
    }

    pub(crate) fn to_pem(&self) -> String {
        super::pem("CERTIFICATE", &self.der)
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The bytes of one of the layout's ranges.
    pub(crate) fn part(&self, range: &Range<usize>) -> &[u8] {
        &self.der[range.clone()]
    }

    pub(crate) fn field_sizes(&self) -> FieldSizes {
        self.layout.sizes(&self.der)
    }

    /// The key, the signature and the SCTs' signatures, which look random to a compressor.
    pub(crate) fn incompressible_bytes(&self) -> Bytes {
        let in_scts: usize = self.scts().iter().map(|sct| sct.signature.len()).sum();
        (self.layout.key.len() + self.layout.signature.len() + in_scts).into()
    }

    /// Whether it was re-issued with a key or a signature that is only of the right size.
    pub(crate) fn is_size_only(&self) -> bool {
        self.is_size_only
    }

    pub(crate) fn key_algorithm(&self) -> Option<Signature> {
        self.key.row()
    }

    /// The issuer's key, as the signature shows it.
    pub(crate) fn signer_algorithm(&self) -> Option<Signature> {
        self.signer.row()
    }

    pub(crate) fn key_family(&self) -> Option<Family> {
        self.key.family()
    }

    pub(crate) fn signer_family(&self) -> Option<Family> {
        self.signer.family()
    }

    /// The catalogue's name for the subject's key, or its OID.
    pub(crate) fn key_algorithm_name(&self) -> String {
        self.key.name()
    }

    /// The catalogue's name for the issuer's key as its signature shows it, or the signature's OID.
    pub(crate) fn signer_algorithm_name(&self) -> String {
        self.signer.name()
    }

    /// The usual length of a signature made with this certificate's key, as in a CertificateVerify.
    /// For an unknown algorithm it is assumed to be that of the certificate's own signature.
    pub(crate) fn key_signature_bytes(&self) -> Bytes {
        self.key.signature_bytes().unwrap_or(self.layout.signature.len().into())
    }

    pub(crate) fn is_key_signature_assumed(&self) -> bool {
        self.key.signature_bytes().is_none()
    }

    /// What to call it: its common name, or else a DNS name, a URI or another part of its subject.
    pub(crate) fn label(&self) -> String {
        let subject = self.subject_name();
        let alternative = || self.names_tagged(DNS_NAME).chain(self.names_tagged(URI)).next();
        let name = subject.common_name().or_else(alternative).or_else(|| subject.short());
        name.unwrap_or_else(|| "(no name)".into())
    }

    pub(crate) fn issuer_label(&self) -> String {
        self.issuer_name().short().unwrap_or_else(|| "(no name)".into())
    }

    /// The subject as a CertificateRequest would list it.
    pub(crate) fn issuer_der(&self) -> &[u8] {
        self.part(&self.layout.issuer)
    }

    pub(crate) fn subject_der(&self) -> &[u8] {
        self.part(&self.layout.subject)
    }

    pub(crate) fn dns_names(&self) -> Vec<String> {
        self.names_tagged(DNS_NAME).collect()
    }

    fn names_tagged(&self, tag: u8) -> impl Iterator<Item = String> {
        let names = self.alternative_names().filter(move |name| name.tag == tag);
        names.map(|name| String::from_utf8_lossy(name.content()).into())
    }

    /// How many subject alternative names it has, of any kind.
    pub(crate) fn san_count(&self) -> usize {
        self.alternative_names().count()
    }

    pub(crate) fn scts(&self) -> Vec<Sct<'_>> {
        self.extension_value(layout::SCT_LIST).and_then(Sct::list).unwrap_or_default()
    }

    pub(crate) fn is_ca(&self) -> bool {
        let flag = self.extension(layout::BASIC_CONSTRAINTS).and_then(|constraints| constraints.child(0));
        flag.is_some_and(|flag| flag.tag == ber::BOOLEAN && flag.content() != [0])
    }

    /// How many CAs may stand between it and a leaf (RFC 5280, 4.2.1.9).
    pub(super) fn path_length(&self) -> Option<usize> {
        match self.extension(layout::BASIC_CONSTRAINTS)?.child(1)?.content() {
            &[length] => Some(length.into()),
            _ => None,
        }
    }

    /// Whether its key usage, if it has one, begins with digitalSignature, as a handshake needs (RFC 8446, 4.4.2.2).
    pub(crate) fn may_sign_handshakes(&self) -> bool {
        self.extension(layout::KEY_USAGE)
            .is_none_or(|bits| bits.content().get(1).is_some_and(|first| first & 0x80 != 0))
    }

    /// Judged by names, key identifiers and algorithms: no signature is verified.
    pub(crate) fn is_self_signed(&self) -> bool {
        self.canonical_issuer() == self.canonical_subject() && self.key_may_have_signed(self)
    }

    /// Whether nothing but the names speaks against this certificate's key having signed `other`.
    pub(super) fn key_may_have_signed(&self, other: &Self) -> bool {
        let ids = self.key_id().zip(other.authority_key_id());
        let algorithms = self.key_algorithm().zip(other.signer_algorithm());
        ids.is_none_or(|(own, named)| own == named) && algorithms.is_none_or(|(own, used)| own.family == used.family)
    }

    pub(crate) fn authority_key_id(&self) -> Option<&[u8]> {
        const KEY_IDENTIFIER: u8 = 0x80;
        let first = self.extension(layout::AUTHORITY_KEY_ID)?.child(0)?;
        (first.tag == KEY_IDENTIFIER).then(|| first.content())
    }

    pub(crate) fn key_id(&self) -> Option<&[u8]> {
        self.extension(layout::SUBJECT_KEY_ID).map(Element::content)
    }

    pub(super) fn canonical_subject(&self) -> &[u8] {
        &self.canonical_names[0]
    }

    pub(super) fn canonical_issuer(&self) -> &[u8] {
        &self.canonical_names[1]
    }

    pub(super) fn subject_name(&self) -> Name<'_> {
        Name(self.subject_der())
    }

    pub(super) fn issuer_name(&self) -> Name<'_> {
        Name(self.part(&self.layout.issuer))
    }

    fn alternative_names(&self) -> impl Iterator<Item = Element<'_>> {
        self.extension(layout::SUBJECT_ALT_NAME).into_iter().flat_map(|names| names.children().flatten())
    }

    pub(super) fn extension(&self, oid: ObjectIdentifier) -> Option<Element<'_>> {
        Element::first(self.extension_value(oid)?).ok()
    }

    fn extension_value(&self, oid: ObjectIdentifier) -> Option<&[u8]> {
        let found = self.layout.extensions.iter().find(|extension| self.part(&extension.oid) == oid.as_bytes());
        found.map(|extension| self.part(&extension.value))
    }
}
