//! Binary forms, told apart by their first fields: certificates back to back, PKCS#7 and PKCS#12.

use der::asn1::ObjectIdentifier;

use super::{ChainReader, Other};
use crate::{
    base::error::{Error, Result},
    pki::chain::ber::{self, BIT_STRING, Element, INTEGER, OCTET_STRING, OID, SEQUENCE, SET},
};

const SIGNED_DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.2");
const TAG_0: u8 = ber::explicit(0);

/// A SEQUENCE with a long length, which no text begins like, or a short one that is all of `content`.
pub(super) fn is_asn1(content: &[u8]) -> bool {
    match content {
        [SEQUENCE, 0x80..=0x88, ..] => true,
        [SEQUENCE, length, rest @ ..] => {
            usize::from(*length) == rest.len() && rest.first().is_some_and(|&tag| tag <= SEQUENCE)
        }
        _ => false,
    }
}

impl ChainReader<'_> {
    pub(super) fn asn1(&mut self, mut content: &[u8]) -> Result<()> {
        // Editors and exports add a line end or NULs.
        while content.iter().any(|byte| !byte.is_ascii_whitespace() && *byte != 0) {
            let element = Element::first(content).map_err(|error| error.at(self.next_certificate()))?;
            self.structure(element)?;
            content = content[element.bytes().len()..].trim_ascii_start();
        }
        Ok(())
    }

    fn structure(&mut self, element: Element<'_>) -> Result<()> {
        let inner = element.child(0).map(tags).unwrap_or_default();
        let other = match (&tags(element)[..], &inner[..]) {
            ([OID, TAG_0], _) => return self.pkcs7(element),
            ([INTEGER, SEQUENCE] | [INTEGER, SEQUENCE, SEQUENCE], _) => return self.pkcs12(element),
            // A bare list, as in Java's PkiPath.
            ([SEQUENCE, ..], [SEQUENCE, SEQUENCE, BIT_STRING]) => return self.list(element),
            (
                [SEQUENCE, SEQUENCE, BIT_STRING],
                [INTEGER, SEQUENCE, SEQUENCE] | [INTEGER, SEQUENCE, SEQUENCE, TAG_0],
            ) => Other::Request,
            ([SEQUENCE, SEQUENCE, BIT_STRING], _) if has_bare_time(&inner) => Other::RevocationList,
            ([INTEGER, INTEGER] | [SEQUENCE, BIT_STRING], _) => Other::PublicKey,
            ([INTEGER, SEQUENCE | INTEGER | OCTET_STRING, ..] | [SEQUENCE, OCTET_STRING], _) => Other::PrivateKey,
            _ => return self.push(element.bytes()),
        };
        self.others.push(other);
        Ok(())
    }

    /// The certificates of a SignedData in the order in which they stand (RFC 5652, 5.1).
    fn pkcs7(&mut self, content_info: Element<'_>) -> Result<()> {
        if content_info.child(0).is_none_or(|oid| oid.content() != SIGNED_DATA.as_bytes()) {
            return Err(Error::input("it is a PKCS#7 message of a kind that holds no certificates"));
        }
        let signed_data = content_info.child(1).and_then(|wrapper| wrapper.child(0));
        match signed_data.map(|signed_data| (tags(signed_data), signed_data.child(3))) {
            Some((tags, Some(fourth))) if tags.starts_with(&[INTEGER, SET, SEQUENCE]) => {
                self.others.push(Other::EmptyContainer);
                if fourth.tag == TAG_0 { self.list(fourth) } else { Ok(()) }
            }
            _ => Err(Error::input("its PKCS#7 structure is damaged")),
        }
    }

    fn list(&mut self, list: Element<'_>) -> Result<()> {
        for entry in list.children() {
            let entry = entry.map_err(|error| error.at(self.next_certificate()))?;
            // Attribute certificates and the like have tags of their own.
            if !(TAG_0..=ber::explicit(3)).contains(&entry.tag) {
                self.push(entry.bytes())?;
            }
        }
        Ok(())
    }
}

/// The tags of the first few fields.
fn tags(element: Element<'_>) -> Vec<u8> {
    element.children().flatten().take(8).map(|field| field.tag).collect()
}

/// A revocation list's times stand alone, where a certificate's are wrapped in its validity.
fn has_bare_time(tags: &[u8]) -> bool {
    const UTC_TIME: u8 = 0x17;
    const GENERALIZED_TIME: u8 = 0x18;
    tags.contains(&UTC_TIME) || tags.contains(&GENERALIZED_TIME)
}
