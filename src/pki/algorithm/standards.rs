//! Signature algorithms that are standards or on their way there.

use super::{
    Family,
    SecurityLevel::{Classical, Nist},
    Signature, merkle,
};

const RSA: Signature = Signature::series(Family::Rsa, "RFC 8017").oid("1.2.840.113549.1.1.1").scheme(0x0804);
const ECDSA: Signature = Signature::series(Family::Ecdsa, "FIPS 186-5, RFC 5480");
const BRAINPOOL: Signature = Signature::series(Family::Ecdsa, "RFC 5639, RFC 8734");
const EDDSA: Signature = Signature::series(Family::EdDsa, "RFC 8032, RFC 8410");
const ML_DSA: Signature = Signature::series(Family::MlDsa, "FIPS 204, RFC 9881");
const SLH_DSA: Signature = Signature::series(Family::SlhDsa, "FIPS 205");
const FALCON: Signature = Signature::series(Family::Falcon, "nist-sigs-zoo; FN-DSA is not final");
const COMPOSITE: Signature = Signature::series(Family::Composite, "draft-ietf-lamps-pq-composite-sigs");
const MERKLE: Signature =
    Signature::series(Family::MerkleTree, "draft-ietf-plants-merkle-tree-certs-07").oid("1.3.6.1.5.5.7.6.67");

impl Signature {
    pub(crate) const RSA_2048: Self = RSA.set("RSA-2048", Classical(112), 270, 256);
    pub(crate) const RSA_3072: Self = RSA.set("RSA-3072", Classical(128), 398, 384);
    pub(crate) const RSA_4096: Self = RSA.set("RSA-4096", Classical(152), 526, 512);
    // An ECDSA signature is two DER integers, each of which may need a sign byte: these are the commonest lengths.
    pub(crate) const P256: Self = ECDSA.set("P-256", Classical(128), 65, 71).oid("1.2.840.10045.3.1.7").scheme(0x0403);
    pub(crate) const P384: Self = ECDSA.set("P-384", Classical(192), 97, 103).oid("1.3.132.0.34").scheme(0x0503);
    pub(crate) const P521: Self = ECDSA.set("P-521", Classical(256), 133, 139).oid("1.3.132.0.35").scheme(0x0603);
    pub(crate) const ED25519: Self = EDDSA.set("Ed25519", Classical(128), 32, 64).oid("1.3.101.112").scheme(0x0807);
    pub(crate) const ML_DSA_44: Self =
        ML_DSA.set("ML-DSA-44", Nist(2), 1_312, 2_420).oid("2.16.840.1.101.3.4.3.17").scheme(0x0904);
    pub(crate) const ML_DSA_65: Self =
        ML_DSA.set("ML-DSA-65", Nist(3), 1_952, 3_309).oid("2.16.840.1.101.3.4.3.18").scheme(0x0905);
    pub(crate) const ML_DSA_87: Self =
        ML_DSA.set("ML-DSA-87", Nist(5), 2_592, 4_627).oid("2.16.840.1.101.3.4.3.19").scheme(0x0906);
    pub(crate) const FALCON_512: Self = FALCON.set("Falcon-512", Nist(1), 897, 666).oid("1.3.9999.3.16").scheme(0xfedc);
    pub(crate) const MTC_STANDALONE: Self = MERKLE.proof("MTC-standalone", Nist(2), merkle::STANDALONE);
    pub(crate) const MTC_LANDMARK: Self = MERKLE.proof("MTC-landmark", Nist(2), merkle::LANDMARK);
}

pub(super) const STANDARDS: &[Signature] = &[
    RSA.set("RSA-1024", Classical(80), 140, 128),
    Signature::RSA_2048,
    Signature::RSA_3072,
    Signature::RSA_4096,
    RSA.set("RSA-8192", Classical(200), 1_038, 1_024),
    Signature::P256,
    Signature::P384,
    Signature::P521,
    BRAINPOOL.set("brainpoolP256r1", Classical(128), 65, 70).oid("1.3.36.3.3.2.8.1.1.7").scheme(0x081a),
    BRAINPOOL.set("brainpoolP384r1", Classical(192), 97, 102).oid("1.3.36.3.3.2.8.1.1.11").scheme(0x081b),
    BRAINPOOL.set("brainpoolP512r1", Classical(256), 129, 135).oid("1.3.36.3.3.2.8.1.1.13").scheme(0x081c),
    Signature::ED25519,
    EDDSA.set("Ed448", Classical(224), 57, 114).oid("1.3.101.113").scheme(0x0808),
    Signature::ML_DSA_44,
    Signature::ML_DSA_65,
    Signature::ML_DSA_87,
    SLH_DSA.set("SLH-DSA-SHA2-128s", Nist(1), 32, 7_856).oid("2.16.840.1.101.3.4.3.20").scheme(0x0911),
    SLH_DSA.set("SLH-DSA-SHA2-128f", Nist(1), 32, 17_088).oid("2.16.840.1.101.3.4.3.21").scheme(0x0912),
    SLH_DSA.set("SLH-DSA-SHA2-192s", Nist(3), 48, 16_224).oid("2.16.840.1.101.3.4.3.22").scheme(0x0913),
    SLH_DSA.set("SLH-DSA-SHA2-192f", Nist(3), 48, 35_664).oid("2.16.840.1.101.3.4.3.23").scheme(0x0914),
    SLH_DSA.set("SLH-DSA-SHA2-256s", Nist(5), 64, 29_792).oid("2.16.840.1.101.3.4.3.24").scheme(0x0915),
    SLH_DSA.set("SLH-DSA-SHA2-256f", Nist(5), 64, 49_856).oid("2.16.840.1.101.3.4.3.25").scheme(0x0916),
    SLH_DSA.set("SLH-DSA-SHAKE-128s", Nist(1), 32, 7_856).oid("2.16.840.1.101.3.4.3.26").scheme(0x0917),
    SLH_DSA.set("SLH-DSA-SHAKE-128f", Nist(1), 32, 17_088).oid("2.16.840.1.101.3.4.3.27").scheme(0x0918),
    SLH_DSA.set("SLH-DSA-SHAKE-192s", Nist(3), 48, 16_224).oid("2.16.840.1.101.3.4.3.28").scheme(0x0919),
    SLH_DSA.set("SLH-DSA-SHAKE-192f", Nist(3), 48, 35_664).oid("2.16.840.1.101.3.4.3.29").scheme(0x091a),
    SLH_DSA.set("SLH-DSA-SHAKE-256s", Nist(5), 64, 29_792).oid("2.16.840.1.101.3.4.3.30").scheme(0x091b),
    SLH_DSA.set("SLH-DSA-SHAKE-256f", Nist(5), 64, 49_856).oid("2.16.840.1.101.3.4.3.31").scheme(0x091c),
    // The draft's table gives the largest size where the classical half varies.
    COMPOSITE.set("MLDSA44-RSA2048-PSS-SHA256", Nist(2), 1_582, 2_676).oid("1.3.6.1.5.5.7.6.37"),
    COMPOSITE.set("MLDSA44-RSA2048-PKCS15-SHA256", Nist(2), 1_582, 2_676).oid("1.3.6.1.5.5.7.6.38"),
    COMPOSITE.set("MLDSA44-Ed25519-SHA512", Nist(2), 1_344, 2_484).oid("1.3.6.1.5.5.7.6.39"),
    COMPOSITE.set("MLDSA44-ECDSA-P256-SHA256", Nist(2), 1_377, 2_492).oid("1.3.6.1.5.5.7.6.40"),
    COMPOSITE.set("MLDSA65-RSA3072-PSS-SHA512", Nist(3), 2_350, 3_693).oid("1.3.6.1.5.5.7.6.41"),
    COMPOSITE.set("MLDSA65-RSA3072-PKCS15-SHA512", Nist(3), 2_350, 3_693).oid("1.3.6.1.5.5.7.6.42"),
    COMPOSITE.set("MLDSA65-RSA4096-PSS-SHA512", Nist(3), 2_478, 3_821).oid("1.3.6.1.5.5.7.6.43"),
    COMPOSITE.set("MLDSA65-RSA4096-PKCS15-SHA512", Nist(3), 2_478, 3_821).oid("1.3.6.1.5.5.7.6.44"),
    COMPOSITE.set("MLDSA65-ECDSA-P256-SHA512", Nist(3), 2_017, 3_381).oid("1.3.6.1.5.5.7.6.45"),
    COMPOSITE.set("MLDSA65-ECDSA-P384-SHA512", Nist(3), 2_049, 3_413).oid("1.3.6.1.5.5.7.6.46"),
    COMPOSITE.set("MLDSA65-ECDSA-brainpoolP256r1-SHA512", Nist(3), 2_017, 3_381).oid("1.3.6.1.5.5.7.6.47"),
    COMPOSITE.set("MLDSA65-Ed25519-SHA512", Nist(3), 1_984, 3_373).oid("1.3.6.1.5.5.7.6.48"),
    COMPOSITE.set("MLDSA87-ECDSA-P384-SHA512", Nist(5), 2_689, 4_731).oid("1.3.6.1.5.5.7.6.49"),
    COMPOSITE.set("MLDSA87-ECDSA-brainpoolP384r1-SHA512", Nist(5), 2_689, 4_731).oid("1.3.6.1.5.5.7.6.50"),
    COMPOSITE.set("MLDSA87-Ed448-SHAKE256", Nist(5), 2_649, 4_741).oid("1.3.6.1.5.5.7.6.51"),
    COMPOSITE.set("MLDSA87-RSA3072-PSS-SHA512", Nist(5), 2_990, 5_011).oid("1.3.6.1.5.5.7.6.52"),
    COMPOSITE.set("MLDSA87-RSA4096-PSS-SHA512", Nist(5), 3_118, 5_139).oid("1.3.6.1.5.5.7.6.53"),
    COMPOSITE.set("MLDSA87-ECDSA-P521-SHA512", Nist(5), 2_725, 4_766).oid("1.3.6.1.5.5.7.6.54"),
    // Padded lengths, with oqs-provider's experimental identifiers for the padded sets.
    Signature::FALCON_512,
    FALCON.set("Falcon-1024", Nist(5), 1_793, 1_280).oid("1.3.9999.3.19").scheme(0xfedf),
    Signature::MTC_STANDALONE,
    Signature::MTC_LANDMARK,
];
