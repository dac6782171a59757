//! Field sizes and the facts about a chain's order.

use der::{Decode, Encode};

use super::{ber::Element, *};
use crate::base::units::Bytes;

/// A leaf, two intermediates and their root.
fn family() -> [Certificate; 4] {
    let order = crate::pki::issue::Order { intermediates: 2, ..crate::pki::issue::Order::example("ed25519") };
    let issued = crate::pki::issue::build(&order).unwrap();
    [issued.chain.certificates(), issued.root.as_slice()].concat().try_into().unwrap()
}

fn arranged(order: &[usize]) -> Chain {
    let family = family();
    Chain::new(order.iter().map(|&index| family[index].clone()).collect()).unwrap()
}

#[test]
fn field_sizes_are_those_of_a_strict_parser() {
    use der::oid::db::{rfc5280::ID_CE_SUBJECT_ALT_NAME, rfc6962::CT_PRECERT_SCTS};
    let mut certificates = Vec::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/chains")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "pem") {
            certificates.extend_from_slice(Chain::parse(&std::fs::read(path).unwrap(), None).unwrap().certificates());
        }
    }
    assert!(certificates.len() >= 16);
    for certificate in certificates {
        let strict = x509_cert::Certificate::from_der(certificate.der()).unwrap();
        let body = strict.tbs_certificate();
        let extensions = |is_counted: &dyn Fn(_) -> bool| -> Bytes {
            let counted = body.extensions().unwrap().iter().filter(|extension| is_counted(extension.extn_id));
            counted.map(|extension| Bytes::of(&extension.to_der().unwrap())).sum()
        };
        let mut expected = FieldSizes {
            public_key: Bytes::of(body.subject_public_key_info().subject_public_key.raw_bytes()),
            signature: Bytes::of(strict.signature().raw_bytes()),
            names: Bytes::of(&[body.subject().to_der().unwrap(), body.issuer().to_der().unwrap()].concat()),
            sans: extensions(&|id| id == ID_CE_SUBJECT_ALT_NAME),
            scts: extensions(&|id| id == CT_PRECERT_SCTS),
            other_extensions: extensions(&|id| id != ID_CE_SUBJECT_ALT_NAME && id != CT_PRECERT_SCTS),
            framing: Bytes::ZERO,
        };
        expected.framing = Bytes::of(certificate.der()) - expected.parts().into_iter().map(|(_, size)| size).sum();
        assert_eq!(certificate.field_sizes(), expected, "{}", certificate.label());
    }
}

#[test]
fn a_sloppy_encoding_is_measured_as_it_stands() {
    let [leaf, ..] = family();
    let content = Element::first(leaf.der()).unwrap().content();
    let padded = [&[0x30, 0x84][..], &(content.len() as u32).to_be_bytes(), content].concat();
    let (sloppy, clean) = (Certificate::from_der(&padded).unwrap().field_sizes(), leaf.field_sizes());
    assert_eq!(sloppy, FieldSizes { framing: clean.framing + Bytes(2), ..clean });
}

#[test]
fn an_unknown_algorithm_is_named_by_its_identifier() {
    let mut der = family()[0].der().to_vec();
    for at in memchr::memmem::find_iter(&der.clone(), b"\x06\x03\x2b\x65\x70") {
        der[at + 4] = 99;
    }
    let certificate = Certificate::from_der(&der).unwrap();
    assert_eq!(certificate.key_algorithm_name(), "1.3.101.99");
    assert!(certificate.is_key_signature_assumed());
    assert_eq!(certificate.key_signature_bytes(), Bytes(64));
}

#[test]
fn levels_follow_the_issuers_and_not_the_order() {
    let chain = arranged(&[3, 1, 0, 2, 1]);
    let levels: Vec<Level> = (0..5).map(|index| chain.level(index)).collect();
    assert_eq!(levels, [Level::Root, Level::Ca, Level::Leaf, Level::Ca, Level::Ca]);
    assert_eq!(chain.path(), [2, 1, 3, 0]);
    assert_eq!((chain.duplicate_of(1), chain.duplicate_of(4)), (None, Some(1)));
    assert!(!chain.is_in_order() && !arranged(&[0, 2, 1]).is_in_order());
    assert!(arranged(&[0, 1, 1, 2, 3]).is_in_order());
}

#[test]
fn omitting_keeps_the_order_and_always_the_leaf() {
    let without = |order: &[usize], omit: &str| arranged(order).without(omit.parse().unwrap());
    assert_eq!(without(&[1, 0, 3, 2], "root"), arranged(&[1, 0, 2]));
    assert_eq!(without(&[0, 1, 2, 3], "intermediates"), arranged(&[0, 3]));
    assert_eq!(without(&[0, 0, 1, 1], "duplicates"), arranged(&[0, 1]));
    assert_eq!(without(&[3], "root,intermediates"), arranged(&[3]));
}

#[test]
fn a_gap_names_the_issuer_that_is_missing() {
    assert_eq!(arranged(&[0]).missing_intermediate().unwrap(), "Issuing CA 1");
    assert_eq!(arranged(&[0, 2]).missing_intermediate().unwrap(), "Issuing CA 1");
    assert_eq!(arranged(&[0, 1, 3]).missing_intermediate().unwrap(), "Issuing CA 2");
    assert_eq!(arranged(&[0, 1, 2]).missing_intermediate(), None);
    assert_eq!(arranged(&[3]).missing_intermediate(), None);
}
