//! Where each field of a certificate stands (RFC 5280, 4.1), and the sums that reports show.

use std::ops::Range;

use der::asn1::ObjectIdentifier;
use schemars::JsonSchema;
use serde::Serialize;

use super::ber::{self, Element};
use crate::base::{
    error::{Error, Result},
    units::Bytes,
};

pub(crate) const SUBJECT_KEY_ID: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.14");
pub(crate) const SUBJECT_ALT_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.17");
pub(crate) const EXTENDED_KEY_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.37");
pub(crate) const KEY_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.15");
pub(crate) const BASIC_CONSTRAINTS: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.19");
pub(crate) const AUTHORITY_KEY_ID: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.35");
/// RFC 6962, 3.3.
pub(crate) const SCT_LIST: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.11129.2.4.2");

/// Where the bytes of a certificate go. The parts add up to its DER.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct FieldSizes {
    /// The key itself, without its identifier.
    #[serde(rename = "public_key_bytes")]
    pub(crate) public_key: Bytes,
    /// The issuer's signature itself, without its identifier.
    #[serde(rename = "signature_bytes")]
    pub(crate) signature: Bytes,
    /// The subject's and the issuer's.
    #[serde(rename = "names_bytes")]
    pub(crate) names: Bytes,
    #[serde(rename = "sans_bytes")]
    pub(crate) sans: Bytes,
    #[serde(rename = "scts_bytes")]
    pub(crate) scts: Bytes,
    #[serde(rename = "other_extensions_bytes")]
    pub(crate) other_extensions: Bytes,
    /// Version, serial number, validity, algorithm identifiers and ASN.1 framing.
    #[serde(rename = "framing_bytes")]
    pub(crate) framing: Bytes,
}

impl FieldSizes {
    /// Each part with its heading, in the order of the fields.
    pub(crate) fn parts(&self) -> [(&'static str, Bytes); 7] {
        [
            ("key", self.public_key),
            ("signature", self.signature),
            ("names", self.names),
            ("SANs", self.sans),
            ("SCTs", self.scts),
            ("other extensions", self.other_extensions),
            ("framing", self.framing),
        ]
    }
}

/// Ranges of a certificate's DER. Each has its tag and length, unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) version_and_serial: Range<usize>,
    pub(crate) issuer: Range<usize>,
    pub(crate) validity: Range<usize>,
    pub(crate) subject: Range<usize>,
    pub(crate) key_info: Range<usize>,
    pub(crate) key_algorithm: Range<usize>,
    /// The bits alone.
    pub(crate) key: Range<usize>,
    pub(crate) unique_ids: Range<usize>,
    pub(crate) extensions: Vec<Extension>,
    pub(crate) to_be_signed: Range<usize>,
    pub(crate) signature_algorithm: Range<usize>,
    /// The bits alone.
    pub(crate) signature: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Extension {
    pub(crate) whole: Range<usize>,
    /// The content alone, as is `value`.
    pub(crate) oid: Range<usize>,
    pub(crate) value: Range<usize>,
}

impl Layout {
    pub(super) fn of(der: &[u8]) -> Result<Self> {
        let certificate = Element::first(der)?;
        if certificate.tag != ber::SEQUENCE || certificate.bytes().len() != der.len() {
            return Err(Error::input("it is not one X.509 certificate"));
        }
        let mut outer = certificate.children();
        let body = field(&mut outer, ber::SEQUENCE, "body")?;
        let signature_algorithm = field(&mut outer, ber::SEQUENCE, "signature algorithm")?.range();
        let signature = bits(field(&mut outer, ber::BIT_STRING, "signature")?);
        if outer.next().is_some() {
            return Err(damaged("signature"));
        }

        let mut fields = body.children().peekable();
        fields.next_if(|version| version.as_ref().is_ok_and(|version| version.tag == ber::explicit(0)));
        let serial = field(&mut fields, ber::INTEGER, "serial number")?;
        field(&mut fields, ber::SEQUENCE, "signature algorithm")?;
        let issuer = field(&mut fields, ber::SEQUENCE, "issuer")?.range();
        let validity = field(&mut fields, ber::SEQUENCE, "validity")?.range();
        let subject = field(&mut fields, ber::SEQUENCE, "subject")?.range();
        let key_info = field(&mut fields, ber::SEQUENCE, "public key")?;
        let mut key_fields = key_info.children();
        let key_algorithm = field(&mut key_fields, ber::SEQUENCE, "key algorithm")?.range();
        let key = bits(field(&mut key_fields, ber::BIT_STRING, "public key")?);

        let mut unique_ids = key_info.range().end..key_info.range().end;
        let mut extensions = Vec::new();
        for optional in fields {
            match optional.map_err(|_| damaged("extensions"))? {
                list if list.tag == ber::explicit(3) => extensions = extensions_in(list)?,
                unique_id => unique_ids.end = unique_id.range().end,
            }
        }
        Ok(Self {
            version_and_serial: body.content_range().start..serial.range().end,
            issuer,
            validity,
            subject,
            key_info: key_info.range(),
            key_algorithm,
            key,
            unique_ids,
            extensions,
            to_be_signed: body.range(),
            signature_algorithm,
            signature,
        })
    }

    pub(super) fn sizes(&self, der: &[u8]) -> FieldSizes {
        let mut sizes = FieldSizes {
            public_key: self.key.len().into(),
            signature: self.signature.len().into(),
            names: (self.issuer.len() + self.subject.len()).into(),
            ..FieldSizes::default()
        };
        for extension in &self.extensions {
            *match &der[extension.oid.clone()] {
                oid if oid == SUBJECT_ALT_NAME.as_bytes() => &mut sizes.sans,
                oid if oid == SCT_LIST.as_bytes() => &mut sizes.scts,
                _ => &mut sizes.other_extensions,
            } += extension.whole.len().into();
        }
        sizes.framing = Bytes::of(der) - sizes.parts().iter().map(|&(_, size)| size).sum();
        sizes
    }
}

fn extensions_in(wrapper: Element<'_>) -> Result<Vec<Extension>> {
    let extension = |entry: Result<Element<'_>>| {
        let entry = entry.ok()?;
        let oid = entry.child(0).filter(|oid| oid.tag == ber::OID)?;
        let value = entry.children().last()?.ok()?;
        Some(Extension { whole: entry.range(), oid: oid.content_range(), value: value.content_range() })
    };
    let list = field(&mut wrapper.children(), ber::SEQUENCE, "extensions")?;
    list.children().map(|entry| extension(entry).ok_or_else(|| damaged("extensions"))).collect()
}

/// The next field, which must have `tag`, whether or not BER sends it in pieces.
fn field<'a>(fields: &mut impl Iterator<Item = Result<Element<'a>>>, tag: u8, name: &str) -> Result<Element<'a>> {
    let found = fields.next().and_then(Result::ok);
    found.filter(|field| field.tag == tag || field.tag == tag | ber::CONSTRUCTED).ok_or_else(|| damaged(name))
}

/// A BIT STRING's content, after the count of unused bits.
fn bits(string: Element<'_>) -> Range<usize> {
    let content = string.content_range();
    content.end.min(content.start + 1)..content.end
}

fn damaged(field: &str) -> Error {
    Error::input(format!("it is damaged, or no certificate: its {field} cannot be read"))
}
