//! New chains with the names and extensions of the Web PKI.
//!
//! x509-cert encodes each certificate's fields. The key and the signature are then put in as for any re-issued
//! certificate, which serves the algorithms that it does not know.

use std::{net::IpAddr, time::Duration};

use chacha20::ChaCha20Rng;
use der::{
    Any, DateTime, Encode, Tag,
    asn1::{BitString, GeneralizedTime, Ia5String, ObjectIdentifier, OctetString, UtcTime},
    oid::{
        AssociatedOid,
        db::{rfc4519, rfc5280},
    },
};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use x509_cert::{
    attr::AttributeTypeAndValue,
    ext::{
        Extension,
        pkix::{
            AccessDescription, AuthorityInfoAccessSyntax, AuthorityKeyIdentifier, BasicConstraints,
            CertificatePolicies, CrlDistributionPoints, ExtendedKeyUsage, KeyUsage, KeyUsages, SubjectAltName,
            SubjectKeyIdentifier,
            certpolicy::PolicyInformation,
            crl::dp::DistributionPoint,
            name::{DistributionPointName, GeneralName},
        },
    },
    name::{RdnSequence, RelativeDistinguishedName},
    spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned},
    time::Time,
};

use super::{
    Authority, Issued, Target,
    draft::Draft,
    filler::{filler, seeded},
    key::IssuingKey,
};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    pki::{
        algorithm::Family,
        chain::{Certificate, Chain, Level, ber},
    },
};

/// The CA/Browser Forum's policy for domain validation.
const DOMAIN_VALIDATED: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.23.140.1.2.1");
/// `ub-common-name` (RFC 5280, appendix A).
const COMMON_NAME_LIMIT: usize = 64;

/// The chain that `build` is asked for.
#[derive(Clone, Debug)]
pub(crate) struct Order {
    pub(crate) target: Target,
    /// DNS names, IP addresses or URIs; the first that is no URI is also the leaf's common name.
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
        order.certificate(height, &keys[height], &keys[above])
    };
    let mut certificates = (0..=root).into_par_iter().map(issue).collect::<Result<Vec<_>>>()?;
    let root = certificates.pop();
    let ca_keys = keys[1..].iter().map(IssuingKey::private).collect();
    Ok(Issued { chain: Chain::new(certificates)?, leaf_key: keys[0].private(), root, ca_keys })
}

/// Issues only a leaf, under `issuer`. The CAs of `sibling` follow it.
pub(crate) fn build_under(order: &Order, issuer: &Authority, sibling: &Chain) -> Result<Issued> {
    let key = order.key(0)?;
    let leaf = issuer.certify(&order.certificate(0, &key, &key)?)?;
    let above = sibling.certificates().iter().filter(|&certificate| certificate != sibling.leaf()).cloned();
    let chain = Chain::new([leaf].into_iter().chain(above).collect())?;
    Ok(Issued { chain, leaf_key: key.private(), root: None, ca_keys: Vec::new() })
}

/// A root with the name and key identifier that `top` gives for its issuer.
pub(super) fn root_above(top: &Certificate, key: &IssuingKey) -> Result<Certificate> {
    let encode = || {
        let id = top.authority_key_id().map_or_else(|| key_id(key), OctetString::new)?;
        let extensions =
            vec![critical(&authority_usage())?, plain(&SubjectKeyIdentifier(id))?, critical(&authority(None))?];
        let (serial, unnamed) = (serial(&mut seeded(&[top.der()])), RdnSequence::default);
        Fields { serial, issuer: unnamed(), validity: Validity::FIXED, subject: unnamed(), extensions }.unsigned()
    };
    let template = Certificate::from_der(&encode().map_err(unwritable)?)?;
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

    fn key(&self, height: usize) -> Result<IssuingKey> {
        let level = self.level(height);
        match self.target.at(level) {
            None => Err(Error::usage(format!("--alg names no algorithm for the {level}: add {level}=NAME"))),
            Some(algorithm) if algorithm.family == Family::MerkleTree => Err(Error::usage(format!(
                "{algorithm} needs a log and has no chain to build: try `certflight analyze --to {algorithm}`"
            ))),
            Some(algorithm) => IssuingKey::generate(algorithm, &mut self.random("key", height)),
        }
    }

    fn certificate(&self, height: usize, key: &IssuingKey, issuer_key: &IssuingKey) -> Result<Certificate> {
        let fields = self.fields(height, key, issuer_key).and_then(|fields| fields.unsigned());
        let fields = Certificate::from_der(&fields.map_err(unwritable)?)?;
        Draft::of(&fields).with_key(Some(key)).signed_by(issuer_key)
    }

    fn fields(&self, height: usize, key: &IssuingKey, issuer_key: &IssuingKey) -> der::Result<Fields> {
        let above = if self.level(height) == Level::Root { height } else { height + 1 };
        Ok(Fields {
            serial: serial(&mut self.random("serial", height)),
            issuer: self.name(above)?,
            validity: self.validity,
            subject: self.name(height)?,
            extensions: self.extensions(height, key, issuer_key)?,
        })
    }

    fn name(&self, height: usize) -> der::Result<RdnSequence> {
        let organization = (rfc4519::O, Tag::Utf8String, self.organization.clone());
        let common_name = |name| (rfc4519::CN, Tag::Utf8String, name);
        let attributes =
            match self.names.iter().find(|name| !is_uri(name)).filter(|name| name.len() <= COMMON_NAME_LIMIT) {
                _ if height > 0 => vec![
                    (rfc4519::C, Tag::PrintableString, "US".into()),
                    organization,
                    common_name(self.authority_name(height)),
                ],
                Some(name) => vec![common_name(name.clone())],
                None => vec![organization],
            };
        let mut name = RdnSequence::default();
        for (oid, tag, text) in attributes {
            let attribute = AttributeTypeAndValue { oid, value: Any::new(tag, text.into_bytes())? };
            name.push(RelativeDistinguishedName::try_from(vec![attribute])?);
        }
        Ok(name)
    }

    fn authority_name(&self, height: usize) -> String {
        match self.level(height) {
            Level::Root => "Root CA".into(),
            _ => format!("Issuing CA {height}"),
        }
    }

    fn extensions(&self, height: usize, key: &IssuingKey, issuer_key: &IssuingKey) -> der::Result<Vec<Extension>> {
        let (level, own_id) = (self.level(height), plain(&SubjectKeyIdentifier(key_id(key)?))?);
        let (usage, constraints) = match level {
            Level::Root => return Ok(vec![critical(&authority_usage())?, own_id, critical(&authority(None))?]),
            Level::Ca => (authority_usage(), authority(Some(height as u8 - 1))),
            Level::Leaf => (leaf_usage(key), BasicConstraints { ca: false, path_len_constraint: None }),
        };
        let mut extensions =
            vec![plain(&AuthorityKeyIdentifier { key_identifier: Some(key_id(issuer_key)?), ..Default::default() })?];
        if level == Level::Leaf {
            let names = self.names.iter().map(|name| alternative_name(name));
            extensions.push(plain(&SubjectAltName(names.collect::<der::Result<_>>()?))?);
        }
        let purposes = ExtendedKeyUsage(vec![rfc5280::ID_KP_SERVER_AUTH, rfc5280::ID_KP_CLIENT_AUTH]);
        extensions.extend([critical(&usage)?, plain(&purposes)?]);
        let identity = [own_id, critical(&constraints)?];
        if self.is_web_like {
            let [revocation, access, policies] = web_extensions(&self.authority_name(height + 1))?;
            extensions.extend([revocation].into_iter().chain(identity).chain([access, policies]));
        } else {
            extensions.extend(identity);
        }
        Ok(extensions)
    }
}

/// All of a certificate but its key and its signature.
struct Fields {
    serial: Vec<u8>,
    issuer: RdnSequence,
    validity: Validity,
    subject: RdnSequence,
    extensions: Vec<Extension>,
}

impl Fields {
    /// The DER of a version 3 certificate (RFC 5280, 4.1) with an empty key and an empty signature.
    fn unsigned(&self) -> der::Result<Vec<u8>> {
        let algorithm = AlgorithmIdentifierOwned { oid: ObjectIdentifier::new("0.0.0")?, parameters: None };
        let key = SubjectPublicKeyInfoOwned { algorithm, subject_public_key: BitString::from_bytes(&[])? };
        let (algorithm, signature) = (key.algorithm.to_der()?, key.subject_public_key.to_der()?);
        let body = ber::encode(
            ber::SEQUENCE,
            &[
                &ber::encode(ber::explicit(0), &[&x509_cert::Version::V3.to_der()?]),
                &ber::encode(ber::INTEGER, &[&self.serial]),
                &algorithm,
                &self.issuer.to_der()?,
                &[time(self.validity.from)?, time(self.validity.until)?].to_der()?,
                &self.subject.to_der()?,
                &key.to_der()?,
                &ber::encode(ber::explicit(3), &[&self.extensions.to_der()?]),
            ],
        );
        Ok(ber::encode(ber::SEQUENCE, &[&body, &algorithm, &signature]))
    }
}

/// RFC 5280, 4.1.2.5: a UTCTime for as long as one can hold the date.
fn time(since_epoch: Duration) -> der::Result<Time> {
    let date = DateTime::from_unix_duration(since_epoch)?;
    Ok(UtcTime::from_date_time(date).map_or_else(|_| GeneralizedTime::from_date_time(date).into(), Time::from))
}

/// Positive, and always of the same length.
fn serial(random: &mut ChaCha20Rng) -> Vec<u8> {
    let mut serial = filler(Bytes(16), random);
    serial[0] = serial[0] & 0x3f | 0x40;
    serial
}

/// RFC 7093, 2, method 1.
fn key_id(key: &IssuingKey) -> der::Result<OctetString> {
    OctetString::new(&Sha256::digest(&key.public)[..20])
}

fn authority(path_len_constraint: Option<u8>) -> BasicConstraints {
    BasicConstraints { ca: true, path_len_constraint }
}

fn authority_usage() -> KeyUsage {
    KeyUsage(KeyUsages::KeyCertSign | KeyUsages::CRLSign)
}

fn leaf_usage(key: &IssuingKey) -> KeyUsage {
    match key.algorithm.family {
        Family::Rsa => KeyUsage(KeyUsages::DigitalSignature | KeyUsages::KeyEncipherment),
        _ => KeyUsage(KeyUsages::DigitalSignature.into()),
    }
}

/// Whether a name is meant as a URI. `host:443` has the form of one too, and is a mistake.
pub(crate) fn is_uri(name: &str) -> bool {
    name.contains("://") || name.get(..4).is_some_and(|scheme| scheme.eq_ignore_ascii_case("urn:"))
}

fn alternative_name(name: &str) -> der::Result<GeneralName> {
    match name.parse::<IpAddr>() {
        Ok(address) => Ok(address.into()),
        Err(_) if is_uri(name) => Ia5String::new(name).map(GeneralName::UniformResourceIdentifier),
        Err(_) => Ia5String::new(name).map(GeneralName::DnsName),
    }
}

/// Where the issuer's CRL and certificate stand, and the policy.
fn web_extensions(issuer: &str) -> der::Result<[Extension; 3]> {
    let file = issuer.to_lowercase().replace(' ', "-");
    let url = |suffix: &str| {
        Ia5String::new(&format!("http://pki.example.net/{file}.{suffix}")).map(GeneralName::UniformResourceIdentifier)
    };
    let distribution_point = Some(DistributionPointName::FullName(vec![url("crl")?]));
    let revocation =
        CrlDistributionPoints(vec![DistributionPoint { distribution_point, reasons: None, crl_issuer: None }]);
    let access = AccessDescription { access_method: rfc5280::ID_AD_CA_ISSUERS, access_location: url("der")? };
    let policy = PolicyInformation { policy_identifier: DOMAIN_VALIDATED, policy_qualifiers: None };
    Ok([
        plain(&revocation)?,
        plain(&AuthorityInfoAccessSyntax(vec![access]))?,
        plain(&CertificatePolicies(vec![policy]))?,
    ])
}

fn plain<T: AssociatedOid + Encode>(value: &T) -> der::Result<Extension> {
    Ok(Extension { extn_id: T::OID, critical: false, extn_value: OctetString::new(value.to_der()?)? })
}

fn critical<T: AssociatedOid + Encode>(value: &T) -> der::Result<Extension> {
    Ok(Extension { critical: true, ..plain(value)? })
}

fn unwritable(cause: der::Error) -> Error {
    Error::usage(format!("the certificate cannot be written: {cause}"))
}
