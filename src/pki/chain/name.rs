//! Distinguished names: as labels, and as links between certificates.

use der::asn1::ObjectIdentifier;

use super::ber::Element;

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");
const ORGANIZATION: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.10");
const BMP_STRING: u8 = 0x1e;

/// The DER of a name.
#[derive(Clone, Copy, Debug)]
pub(super) struct Name<'a>(pub(super) &'a [u8]);

impl<'a> Name<'a> {
    pub(super) fn common_name(self) -> Option<String> {
        self.value(COMMON_NAME)
    }

    /// The one attribute that people know the name by.
    pub(super) fn short(self) -> Option<String> {
        let last = || self.attributes().last().map(|(_, value)| text(value));
        self.common_name().or_else(|| self.value(ORGANIZATION)).or_else(last)
    }

    /// Equal for names that match, whatever their case, spacing and string types (RFC 5280, 7.1).
    pub(super) fn canonical(self) -> Vec<u8> {
        let mut canonical = Vec::with_capacity(self.0.len());
        for (oid, value) in self.attributes() {
            canonical.extend(oid);
            for word in text(value).to_lowercase().split_whitespace() {
                canonical.push(b' ');
                canonical.extend(word.as_bytes());
            }
            canonical.push(0);
        }
        canonical
    }

    fn value(self, wanted: ObjectIdentifier) -> Option<String> {
        self.attributes().filter(|&(oid, _)| oid == wanted.as_bytes()).last().map(|(_, value)| text(value))
    }

    fn attributes(self) -> impl Iterator<Item = (&'a [u8], Element<'a>)> {
        let sets = Element::first(self.0).into_iter().flat_map(|name| name.children().flatten());
        let pairs = sets.flat_map(|set| set.children().flatten());
        pairs.filter_map(|pair| Some((pair.child(0)?.content(), pair.child(1)?)))
    }
}

/// CAs put UTF-8 or Latin-1 into strings of any type.
fn text(value: Element<'_>) -> String {
    match (value.tag, str::from_utf8(value.content())) {
        (BMP_STRING, _) => encoding_rs::UTF_16BE.decode_without_bom_handling(value.content()).0.into(),
        // A trust anchor ID. Under an arc of one byte it reads as any identifier does.
        (super::ber::RELATIVE_OID, _) => ObjectIdentifier::from_bytes(&[&[0], value.content()].concat())
            .map_or_else(|_| hex::encode(value.content()), |oid| oid.to_string().replacen("0.0.", "", 1)),
        (_, Ok(text)) => text.into(),
        (_, Err(_)) => encoding_rs::mem::decode_latin1(value.content()).into(),
    }
}
