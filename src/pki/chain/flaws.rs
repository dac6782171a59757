//! What most verifiers refuse in a path whose algorithms they have. Libraries and their settings differ on each.

use der::asn1::ObjectIdentifier;

use super::{
    Certificate, Chain,
    ber::{self, Element},
    identify::{is_pss, oid_in},
    layout::{EXTENDED_KEY_USAGE, KEY_USAGE},
};
use crate::base::text::named_enum;

/// id-ce, the arc of RFC 5280's extensions.
const STANDARD_EXTENSIONS: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29");
/// RSA with MD5 and with SHA-1, and ECDSA with SHA-1 (RFC 3279, 2.2).
const WEAK_SIGNATURES: [ObjectIdentifier; 3] = [
    ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.4"),
    ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.5"),
    ObjectIdentifier::new_unwrap("1.2.840.10045.4.1"),
];

named_enum! {
    /// An extended key usage (RFC 5280, 4.2.1.12).
    Purpose {
        Server = "serverAuth",
        Client = "clientAuth",
    }
}

impl Chain {
    /// A clause on the first flaw among the `verified` certificates from the leaf up.
    pub(crate) fn flaw(&self, purpose: Purpose, verified: usize) -> Option<String> {
        self.path().into_iter().take(verified.max(1)).find_map(|index| {
            let (certificate, is_issuer) = (&self.certificates[index], index != self.leaf);
            let flaw = match () {
                () if is_issuer && !certificate.may_sign_certificates() => "may not sign certificates".into(),
                () if !certificate.has_purpose(purpose) => format!("lacks the extended key usage {purpose}"),
                () if certificate.has_unknown_critical_extension() => "has an unusual critical extension".into(),
                () => certificate.signature_flaw()?.to_owned(),
            };
            Some(format!("{} {flaw}", if is_issuer { certificate.label() } else { "the leaf".into() }))
        })
    }
}

impl Certificate {
    /// RFC 5280, 6.1.4 (k) and (n).
    fn may_sign_certificates(&self) -> bool {
        const KEY_CERT_SIGN: u8 = 0x04;
        let allows = |bits: Element<'_>| bits.content().get(1).is_some_and(|first| first & KEY_CERT_SIGN != 0);
        self.is_ca() && self.extension(KEY_USAGE).is_none_or(allows)
    }

    fn has_purpose(&self, purpose: Purpose) -> bool {
        let wanted = match purpose {
            Purpose::Server => const { ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.1") },
            Purpose::Client => const { ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.2") },
        };
        self.extension(EXTENDED_KEY_USAGE)
            .is_none_or(|purposes| purposes.children().flatten().any(|it| it.content() == wanted.as_bytes()))
    }

    /// RFC 5280, 4.2.
    fn has_unknown_critical_extension(&self) -> bool {
        self.layout().extensions.iter().any(|extension| {
            let flag = Element::first(self.part(&extension.whole)).ok().and_then(|it| it.child(1));
            flag.is_some_and(|flag| flag.tag == ber::BOOLEAN && flag.content() != [0])
                && !self.part(&extension.oid).starts_with(STANDARD_EXTENSIONS.as_bytes())
        })
    }

    fn signature_flaw(&self) -> Option<&'static str> {
        let identifier = self.part(&self.layout().signature_algorithm);
        if !is_pss(identifier) {
            return WEAK_SIGNATURES.contains(&oid_in(identifier, 0)?).then_some("is signed with SHA-1 or MD5");
        }
        // TLS has PSS only with a salt as long as the hash (RFC 8446, 4.2.3).
        let parameters = Element::first(identifier).ok()?.child(1)?;
        let salt = parameters.children().flatten().find(|it| it.tag == ber::explicit(2)).and_then(|it| it.child(0));
        (!matches!(salt.map(Element::content), Some([32 | 48 | 64]))).then_some("is signed with an unusual PSS salt")
    }
}
