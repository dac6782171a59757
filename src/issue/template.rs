//! New chains with the names and extensions of the Web PKI.
//!
//! rcgen writes each certificate's fields. It knows few algorithms and cannot be seeded,
//! so the key and the signature are then put in as for any re-issued certificate.

use std::time::Duration;

use der::{
    Encode,
    asn1::{Ia5String, ObjectIdentifier},
};
use rand_chacha::ChaCha20Rng;
use rayon::prelude::*;
use rcgen::{
    BasicConstraints, CertificateParams, CrlDistributionPoint, CustomExtension, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod, KeyUsagePurpose,
};
use sha2::{Digest, Sha256};
use x509_cert::ext::pkix::{
    AccessDescription, AuthorityInfoAccessSyntax, CertificatePolicies, certpolicy::PolicyInformation, name::GeneralName,
};

use super::{
    Issued, Target,
    draft::Draft,
    filler::{filler, seeded},
    key::Key,
};
use crate::{
    algorithm::Family,
    chain::{Certificate, Chain, Level},
    error::{Error, Result},
    units::Bytes,
};

const AUTHORITY_INFO_ACCESS: [u64; 9] = [1, 3, 6, 1, 5, 5, 7, 1, 1];
const CERTIFICATE_POLICIES: [u64; 4] = [2, 5, 29, 32];
const CA_ISSUERS: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.48.2");
/// The CA/Browser Forum's policy for domain validation.
const DOMAIN_VALIDATED: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.23.140.1.2.1");
/// `ub-common-name` (RFC 5280, appendix A).
const COMMON_NAME_LIMIT: usize = 64;

/// The chain that `build` is asked for.
#[derive(Clone, Debug)]
pub(crate) struct Order {
    pub(crate) target: Target,
    /// DNS names or IP addresses; the first is also the leaf's common name.
    pub(crate) names: Vec<String>,
    pub(crate) organization: String,
    pub(crate) intermediates: u8,
    /// Adds what publicly trusted certificates carry: AIA, CRL and policy extensions.
    pub(crate) is_web_like: bool,
    pub(crate) validity: Validity,
    /// Every key and serial number follows from it.
    pub(crate) seed: Vec<u8>,
}

/// Times since the Unix epoch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Validity {
    pub(crate) from: Duration,
    pub(crate) until: Duration,
}

impl Validity {
    /// From 2025 to the last day that a UTCTime can hold (RFC 5280, 4.1.2.5), whatever the clock says.
    pub(crate) const FIXED: Self =
        Self { from: Duration::from_secs(1_735_689_600), until: Duration::from_secs(2_524_607_999) };
}

/// Issues a leaf, its intermediates and their root.
pub(crate) fn build(order: &Order) -> Result<Issued> {
    let root = usize::from(order.intermediates) + 1;
    let keys = (0..=root).into_par_iter().map(|height| order.key(height)).collect::<Result<Vec<_>>>()?;
    let issue = |height: usize| {
        let above = root.min(height + 1);
        let fields = unsigned(&order.fields(height, &keys[height])?, &order.fields(above, &keys[above])?)?;
        Draft::of(&fields).with_key(Some(&keys[height])).signed_by(&keys[above])
    };
    let mut certificates = (0..=root).into_par_iter().map(issue).collect::<Result<Vec<_>>>()?;
    let root = certificates.pop();
    Ok(Issued { chain: Chain::new(certificates)?, leaf_key: keys[0].private(), root })
}

/// A root with the name and key identifier that `top` gives for its issuer.
pub(super) fn root_above(top: &Certificate, key: &Key) -> Result<Certificate> {
    let mut fields = common_fields(key, Validity::FIXED, &mut seeded(&[top.der()]));
    make_authority(&mut fields, BasicConstraints::Unconstrained);
    if let Some(id) = top.authority_key_id() {
        fields.key_identifier_method = KeyIdMethod::PreSpecified(id.into());
    }
    let template = unsigned(&fields, &fields)?;
    let mut draft = Draft::of(&template).with_key(Some(key));
    let name = top.part(&top.layout().issuer);
    (draft.subject, draft.issuer) = (name, name);
    draft.signed_by(key)
}

/// A certificate's height counts from the leaf, at 0.
impl Order {
    fn level(&self, height: usize) -> Level {
        match height {
            0 => Level::Leaf,
            _ if height <= self.intermediates.into() => Level::Ca,
            _ => Level::Root,
        }
    }

    fn random(&self, purpose: &str, height: usize) -> ChaCha20Rng {
        seeded(&[&self.seed, purpose.as_bytes(), &(height as u64).to_be_bytes()])
    }

    fn key(&self, height: usize) -> Result<Key> {
        let level = self.level(height);
        match self.target.at(level) {
            None => Err(Error::usage(format!("--alg names no algorithm for the {level}: add {level}=NAME"))),
            Some(algorithm) if algorithm.family == Family::MerkleTree => Err(Error::usage(format!(
                "{algorithm} needs a log and has no chain to build: try `certflight analyze --to {algorithm}`"
            ))),
            Some(algorithm) => Key::generate(algorithm, &mut self.random("key", height)),
        }
    }

    fn fields(&self, height: usize, key: &Key) -> Result<CertificateParams> {
        let mut fields = common_fields(key, self.validity, &mut self.random("serial", height));
        let level = self.level(height);
        match level {
            Level::Leaf => self.make_leaf(&mut fields, key)?,
            Level::Ca => make_authority(&mut fields, BasicConstraints::Constrained(height as u8 - 1)),
            Level::Root => make_authority(&mut fields, BasicConstraints::Unconstrained),
        }
        if level != Level::Leaf {
            fields
                .distinguished_name
                .push(DnType::CountryName, rcgen::DnValue::PrintableString(refused("US".try_into())?));
            fields.distinguished_name.push(DnType::OrganizationName, &self.organization);
            fields.distinguished_name.push(DnType::CommonName, self.authority_name(height));
        }
        if level != Level::Root {
            fields.use_authority_key_identifier_extension = true;
            fields.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
            if self.is_web_like {
                add_web_extensions(&mut fields, &self.authority_name(height + 1).to_lowercase().replace(' ', "-"))?;
            }
        }
        Ok(fields)
    }

    fn authority_name(&self, height: usize) -> String {
        match self.level(height) {
            Level::Root => "Root CA".into(),
            _ => format!("Issuing CA {height}"),
        }
    }

    fn make_leaf(&self, fields: &mut CertificateParams, key: &Key) -> Result<()> {
        fields.subject_alt_names = refused(CertificateParams::new(self.names.clone()))?.subject_alt_names;
        match self.names.first().filter(|name| name.len() <= COMMON_NAME_LIMIT) {
            Some(name) => fields.distinguished_name.push(DnType::CommonName, name),
            None => fields.distinguished_name.push(DnType::OrganizationName, &self.organization),
        }
        fields.is_ca = IsCa::ExplicitNoCa;
        fields.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        fields.key_usages.extend((key.algorithm.family == Family::Rsa).then_some(KeyUsagePurpose::KeyEncipherment));
        Ok(())
    }
}

fn common_fields(key: &Key, validity: Validity, random: &mut ChaCha20Rng) -> CertificateParams {
    let mut serial = filler(Bytes(16), random);
    // Positive, and always of the same length.
    serial[0] = serial[0] & 0x3f | 0x40;
    let epoch = rcgen::date_time_ymd(1970, 1, 1);
    let mut fields = CertificateParams::default();
    (fields.not_before, fields.not_after) = (epoch + validity.from, epoch + validity.until);
    fields.serial_number = Some(serial.into());
    fields.distinguished_name = DistinguishedName::new();
    // RFC 7093, 2, method 1.
    fields.key_identifier_method = KeyIdMethod::PreSpecified(Sha256::digest(&key.public)[..20].into());
    fields
}

fn make_authority(fields: &mut CertificateParams, constraints: BasicConstraints) {
    fields.is_ca = IsCa::Ca(constraints);
    fields.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
}

fn add_web_extensions(fields: &mut CertificateParams, issuer: &str) -> Result<()> {
    let url = |suffix: &str| format!("http://pki.example.net/{issuer}.{suffix}");
    let access_location = GeneralName::UniformResourceIdentifier(refused(Ia5String::new(&url("der")))?);
    let access = AuthorityInfoAccessSyntax(vec![AccessDescription { access_method: CA_ISSUERS, access_location }]);
    let policy = PolicyInformation { policy_identifier: DOMAIN_VALIDATED, policy_qualifiers: None };
    fields.crl_distribution_points = vec![CrlDistributionPoint { uris: vec![url("crl")] }];
    fields.custom_extensions = vec![
        CustomExtension::from_oid_content(&AUTHORITY_INFO_ACCESS, refused(access.to_der())?),
        CustomExtension::from_oid_content(&CERTIFICATE_POLICIES, refused(CertificatePolicies(vec![policy]).to_der())?),
    ];
    Ok(())
}

/// The certificate with an empty key and an empty signature.
fn unsigned(fields: &CertificateParams, issuer: &CertificateParams) -> Result<Certificate> {
    Certificate::from_der(refused(fields.signed_by(&NoKey, &Issuer::from_params(issuer, NoKey)))?.der())
}

fn refused<T>(result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
    result.map_err(|cause| Error::usage(format!("the certificate cannot be written: {cause}")))
}

struct NoKey;

impl rcgen::PublicKeyData for NoKey {
    fn der_bytes(&self) -> &[u8] {
        &[]
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &rcgen::PKCS_ED25519
    }
}

impl rcgen::SigningKey for NoKey {
    fn sign(&self, _body: &[u8]) -> std::result::Result<Vec<u8>, rcgen::Error> {
        Ok(Vec::new())
    }
}
