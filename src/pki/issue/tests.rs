//! Issuing and re-issuing, with signatures checked by aws-lc and sizes by chains that OpenSSL issued.

use rustls::crypto::aws_lc_rs::default_provider;

use super::*;
use crate::{
    base::units::Bytes,
    pki::{
        algorithm::{Family, Signature},
        chain::{Level, ber, layout::SCT_LIST, sct::Sct},
    },
};

impl Order {
    pub(crate) fn example(algorithms: &str) -> Self {
        Self {
            target: algorithms.parse().unwrap(),
            names: vec!["www.example.com".into()],
            organization: "Example Trust".into(),
            intermediates: 1,
            is_web_like: true,
            validity: Validity::FIXED,
            seed: vec![1],
        }
    }
}

macro_rules! sample {
    ($name:literal) => {
        Chain::parse(include_bytes!(concat!("../../../chains/", $name, ".pem")), None).unwrap()
    };
}

fn to(chain: &Chain, spec: &str) -> Chain {
    reissue(chain, Some(&spec.parse().unwrap()), Scts::Keep).unwrap().chain
}

fn lengths(chain: &Chain) -> Vec<usize> {
    chain.certificates().iter().map(|certificate| certificate.der().len()).collect()
}

fn has_signed(issuer: &Certificate, subject: &Certificate) -> bool {
    let (key, layout) = (issuer.part(&issuer.layout().key), subject.layout());
    let (body, signature) = (subject.part(&layout.to_be_signed), subject.part(&layout.signature));
    let algorithms = default_provider().signature_verification_algorithms.all;
    algorithms.iter().any(|algorithm| algorithm.verify_signature(key, body, signature).is_ok())
}

fn verifies(issued: &Issued) -> bool {
    let root = issued.root.as_slice();
    let all = [issued.chain.certificates(), root, root].concat();
    root.len() == 1 && all.windows(2).all(|pair| has_signed(&pair[1], &pair[0]))
}

/// The P-256 sample, with two SCTs in place of the leaf's extensions.
fn chain_with_scts() -> Chain {
    let chain = sample!("p256");
    let (mut der, layout) = (chain.leaf().der().to_vec(), chain.leaf().layout());
    let sct = Sct { head: &[0; 43], scheme: [4, 3], signature: &[7; 71] };
    let value = ber::encode(ber::OCTET_STRING, &[&Sct::encode_list(&[sct, sct]).unwrap()]);
    let extension = ber::encode(ber::SEQUENCE, &[&ber::encode(ber::OID, &[SCT_LIST.as_bytes()]), &value]);
    let extensions = ber::encode(ber::explicit(3), &[&ber::encode(ber::SEQUENCE, &[&extension])]);
    let body = ber::encode(ber::SEQUENCE, &[&der[layout.version_and_serial.start..layout.key_info.end], &extensions]);
    der = ber::encode(ber::SEQUENCE, &[&body, &der[layout.to_be_signed.end..]]);
    Chain::from_ders(vec![der, chain.certificates()[1].der().into()]).unwrap()
}

#[test]
fn a_built_chain_verifies_and_repeats_from_its_seed() {
    let order = Order::example("leaf=ed25519,ca=ml-dsa-44,root=p384");
    let (first, again) = (build(&order).unwrap(), build(&order).unwrap());
    assert!(verifies(&first));
    assert!(first.chain == again.chain && first.leaf_key == again.leaf_key);
    assert!(build(&Order { seed: vec![2], ..order }).unwrap().leaf_key != first.leaf_key);
}

#[test]
fn a_projection_has_the_sizes_of_the_chain_that_openssl_issued() {
    let cases = [
        ("ml-dsa-65", sample!("mldsa65")),
        ("leaf=ml-dsa-44,ca=ml-dsa-65,root=ml-dsa-87", sample!("mixed")),
        ("leaf=ml-dsa-44,ca=slh-dsa-sha2-128s,root=slh-dsa-sha2-128f", sample!("slhroot")),
        ("custom:pk=1952,sig=3309", sample!("mldsa65")),
        ("leaf=rsa2048,ca=rsa2048,root=rsa4096", sample!("rsa2048")),
    ];
    // Serial numbers are kept, and differ in length by chance.
    let without_serials = |chain: &Chain| -> Vec<usize> {
        chain.certificates().iter().map(|one| one.der().len() - one.layout().version_and_serial.len()).collect()
    };
    for (spec, expected) in cases {
        assert_eq!(without_serials(&to(&sample!("p256"), spec)), without_serials(&expected), "{spec}");
    }
}

#[test]
fn a_projection_is_really_signed_and_keeps_names_and_extensions() {
    let before = sample!("rsa2048");
    let after = to(&before, "leaf=p256,ca=ml-dsa-44,root=p256");
    let [leaf, issuer] = after.certificates() else { panic!("two certificates") };
    assert!(has_signed(issuer, leaf) && !leaf.is_size_only());
    assert_eq!((leaf.subject_der(), leaf.dns_names()), (before.leaf().subject_der(), before.leaf().dns_names()));
    assert_eq!(leaf.field_sizes().other_extensions, before.leaf().field_sizes().other_extensions);
    assert_eq!(Target::present(&after).to_string(), "leaf=P-256,ca=ML-DSA-44,root=P-256");
    assert_eq!(lengths(&resize(&before, Some(&Target::present(&after)), Scts::Keep).unwrap()), lengths(&after));
}

#[test]
fn a_level_that_is_not_named_keeps_its_bytes() {
    let before = sample!("rsa2048");
    let after = to(&before, "leaf=ed25519");
    assert_eq!(after.certificates()[1], before.certificates()[1]);
    assert_eq!(after.leaf().field_sizes().signature, before.leaf().field_sizes().signature);
    assert!(after.leaf().is_size_only());
}

#[test]
fn order_duplicates_and_a_root_outlive_a_projection() {
    let issued = build(&Order::example("ed25519")).unwrap();
    let ([leaf, ca], Some(root)) = (issued.chain.certificates(), &issued.root) else { panic!("three certificates") };
    let muddled = Chain::new([root, ca, ca, leaf].map(Certificate::clone).into()).unwrap();
    let after = to(&muddled, "leaf=falcon512,ca=p256,root=p384");
    assert_eq!((after.level(0), after.duplicate_of(2), after.leaf_index()), (Level::Root, Some(1), 3));
    assert!(has_signed(&after.certificates()[0], &after.certificates()[1]));
}

#[test]
fn filler_has_each_algorithms_sizes_and_is_read_back_as_that_algorithm() {
    let chain = sample!("p256");
    for algorithm in Signature::all() {
        let resized = resize(&chain, Some(&Target::throughout(algorithm)), Scts::Keep).unwrap();
        let read = Certificate::from_der(resized.leaf().der()).unwrap();
        assert!(resized.leaf().is_size_only());
        assert_eq!(read.field_sizes().signature, algorithm.signature, "{algorithm}");
        assert_eq!(read.signer_algorithm().map_or(Family::Ecdsa, |signer| signer.family), algorithm.family);
        if algorithm.family != Family::MerkleTree {
            assert_eq!((read.key_algorithm(), read.field_sizes().public_key), (Some(algorithm), algorithm.public_key));
        }
    }
}

#[test]
fn filler_does_not_compress() {
    let chain = to(&sample!("p256"), "falcon1024");
    let all: Vec<u8> = chain.certificates().iter().flat_map(|certificate| certificate.der().to_vec()).collect();
    assert!(crate::tls::compress::Compression::Zlib.compress(&all, 9).unwrap().len() > 2 * (1_793 + 1_280));
}

#[test]
fn scts_are_kept_signed_again_or_dropped() {
    let chain = chain_with_scts();
    let signatures = |spec: &str, scts| -> Vec<usize> {
        let after = resize(&chain, Some(&spec.parse().unwrap()), scts).unwrap();
        after.leaf().scts().iter().map(|sct| sct.signature.len()).collect()
    };
    assert_eq!(signatures("ml-dsa-44", Scts::Keep), [71, 71]);
    assert_eq!(signatures("leaf=p256,ca=ml-dsa-44", Scts::Resign), [2_420, 2_420]);
    assert_eq!(signatures("ml-dsa-44", Scts::None), [0; 0]);
    let too_large = resize(&chain, Some(&"slh-dsa-sha2-256f".parse().unwrap()), Scts::Resign);
    assert!(too_large.unwrap_err().to_string().contains("do not fit an SCT list"));
}

#[test]
fn a_merkle_tree_certificate_stands_alone_without_scts() {
    let chain = to(&chain_with_scts(), "mtc-landmark");
    let read = Chain::parse(chain.to_pem().as_bytes(), None).unwrap();
    let [leaf] = read.certificates() else { panic!("one certificate") };
    assert_eq!(leaf.signer_algorithm(), Some(Signature::MTC_LANDMARK));
    assert_eq!((leaf.field_sizes().signature, leaf.field_sizes().scts), (Bytes(736 + 19), Bytes::ZERO));
    assert_eq!(read.missing_intermediate(), None);
}

#[test]
fn a_stand_in_has_the_same_lengths_a_root_and_the_leafs_key() {
    for chain in [sample!("p256"), sample!("pqca"), to(&sample!("p256"), "leaf=rsa2048,ca=ed25519")] {
        let issued = stand_in(&chain).unwrap();
        assert_eq!(lengths(&issued.chain), lengths(&chain));
        assert!(verifies(&issued));
        let key = default_provider().key_provider.load_private_key(issued.leaf_key.unwrap().try_into().unwrap());
        let leaf = issued.chain.leaf();
        assert_eq!(key.unwrap().public_key().unwrap().as_ref(), leaf.part(&leaf.layout().key_info));
    }
}
