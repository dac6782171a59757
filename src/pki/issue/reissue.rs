//! A user's chain under other algorithms: `--to` and `--scts`.

use std::sync::Arc;

use super::{
    Issued, Scts, Target,
    draft::Draft,
    filler::{filler, seeded},
    key::IssuingKey,
    merkle,
};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    pki::{
        algorithm::{Family, Signature},
        chain::{
            Certificate, Chain, Level, ber,
            layout::{BASIC_CONSTRAINTS, SCT_LIST, SUBJECT_KEY_ID},
            sct::Sct,
        },
    },
};

/// `chain` with the same names and extensions under other keys. The same inputs give the same bytes.
///
/// Algorithms that take about a millisecond really sign. RSA, whose keys take up to seconds, and SLH-DSA,
/// whose signatures do, get filler like those without a signer: see `Certificate::is_size_only`.
pub(crate) fn reissue(chain: &Chain, target: Option<&Target>, scts: Scts) -> Result<Issued> {
    let is_real = |algorithm: Signature| !matches!(algorithm.family, Family::Rsa | Family::SlhDsa);
    let job = Reissuer { chain, target: target.copied().unwrap_or_default(), scts, is_real };
    let leaf_key = job.key(Level::Leaf, own_slot(chain, chain.leaf_index()))?.and_then(|key| key.private());
    Ok(Issued { chain: job.chain()?, leaf_key, root: None, ca_keys: Vec::new() })
}

/// The lengths that `reissue` gives, in microseconds: every new key and signature is filler.
pub(crate) fn resize(chain: &Chain, target: Option<&Target>, scts: Scts) -> Result<Chain> {
    Reissuer { chain, target: target.copied().unwrap_or_default(), scts, is_real: |_| false }.chain()
}

/// `renewed` with a cross-certificate on top: its new root under the signature of the root of `given`. Where the chain
/// lacks the root, the extensions are those of the certificate below it. `None` if the root is the same.
pub(crate) fn cross_signed(given: &Chain, renewed: &Chain) -> Result<Option<Chain>> {
    let (old, new) = (given.top(), renewed.top());
    let Some(algorithm) = new.signer_algorithm().filter(|it| new.has_new_signer() && it.family != Family::MerkleTree)
    else {
        return Ok(None);
    };
    if !given.has_root_ca() {
        return Err(Error::input(
            "today's certificate is self-signed and no CA, so it cannot sign a cross-certificate",
        ));
    }
    let key = IssuingKey::numbered(algorithm, issuer_slot(given, given.path().pop().unwrap_or_default()), false)?;
    let mut draft = Draft::of(old).with_key(Some(&key));
    draft.subject = old.issuer_der();
    if !old.is_self_signed() {
        // The path length of the certificate below the root is not the root's.
        let is_ca = ber::encode(ber::BOOLEAN, &[&[0xff]]);
        draft.set_extension(&BASIC_CONSTRAINTS, &ber::encode(ber::SEQUENCE, &[&is_ca]));
    }
    if let Some(id) = old.authority_key_id() {
        draft.set_extension(&SUBJECT_KEY_ID, &ber::encode(ber::OCTET_STRING, &[id]));
    }
    let below = renewed.certificates().iter().filter(|&it| !it.is_self_signed() || it == renewed.leaf()).cloned();
    Chain::new(below.chain([draft.with_old_signature()?.renewed(true, false)]).collect()).map(Some)
}

struct Reissuer<'a> {
    chain: &'a Chain,
    target: Target,
    scts: Scts,
    is_real: fn(Signature) -> bool,
}

impl Reissuer<'_> {
    fn chain(&self) -> Result<Chain> {
        let chain = self.chain;
        if let Some(log) = self.target.at(Level::Ca).filter(|algorithm| algorithm.family == Family::MerkleTree) {
            let key = self.key(Level::Leaf, own_slot(chain, chain.leaf_index()))?;
            let log = IssuingKey::numbered(log, 0, false)?;
            return Chain::new(vec![
                merkle::certificate(chain.leaf(), key.as_deref(), &log)?.renewed(key.is_some(), true),
            ]);
        }
        Chain::new((0..chain.certificates().len()).map(|index| self.certificate(index)).collect::<Result<_>>()?)
    }

    fn certificate(&self, index: usize) -> Result<Certificate> {
        let (chain, original) = (self.chain, &self.chain.certificates()[index]);
        let key = self.key(chain.level(index), own_slot(chain, index))?;
        let signer = self.key(chain.issuer_level(index), issuer_slot(chain, index))?;
        let mut draft = Draft::of(original).with_key(key.as_deref());
        match self.scts {
            Scts::Keep => {}
            Scts::None => draft.remove_extension(SCT_LIST),
            Scts::Resign => draft.fill_extension(&SCT_LIST, &resigned_scts(original, signer.as_deref())?),
        }
        let signed = signer.as_ref().map_or_else(|| draft.with_old_signature(), |signer| draft.signed_by(signer))?;
        Ok(signed.renewed(key.is_some(), signer.is_some()))
    }

    /// `None` if the level keeps its key.
    fn key(&self, level: Level, slot: usize) -> Result<Option<Arc<IssuingKey>>> {
        self.target
            .at(level)
            .map(|algorithm| IssuingKey::numbered(algorithm, slot, (self.is_real)(algorithm)))
            .transpose()
    }
}

/// Numbers a certificate's key, so that certificates that shared a key still do.
pub(super) fn own_slot(chain: &Chain, index: usize) -> usize {
    2 * first_alike(chain, index, |certificate| certificate.part(&certificate.layout().key_info))
}

/// Numbers the key that signs a certificate. Odd numbers are for issuers that the chain does not hold.
pub(super) fn issuer_slot(chain: &Chain, index: usize) -> usize {
    match chain.issuer_of(index) {
        Some(issuer) => own_slot(chain, issuer),
        None => 2 * first_alike(chain, index, |certificate| certificate.part(&certificate.layout().issuer)) + 1,
    }
}

fn first_alike(chain: &Chain, index: usize, part: fn(&Certificate) -> &[u8]) -> usize {
    let all = chain.certificates();
    all.iter().position(|other| part(other) == part(&all[index])).unwrap_or(index)
}

/// The SCT list as logs would sign it with the algorithm of the certificate's issuer.
fn resigned_scts(certificate: &Certificate, new_signer: Option<&IssuingKey>) -> Result<Vec<u8>> {
    let algorithm = new_signer.map(|key| key.algorithm).or(certificate.signer_algorithm());
    let length = algorithm.map_or(certificate.field_sizes().signature, |algorithm| algorithm.signature);
    let scheme = algorithm.and_then(|algorithm| algorithm.code_point).map(u16::to_be_bytes);
    let old = certificate.scts();
    let signatures: Vec<Vec<u8>> = old.iter().map(|sct| filler(length, &mut seeded(&[sct.head]))).collect();
    let signed = old.iter().zip(&signatures);
    let new: Vec<Sct<'_>> = signed
        .map(|(sct, signature)| Sct { head: sct.head, scheme: scheme.unwrap_or(sct.scheme), signature })
        .collect();
    Sct::encode_list(&new).ok_or_else(|| {
        let (count, limit) = (old.len(), Bytes(u16::MAX.into()));
        Error::usage(format!("--scts resign: {count} signatures of {length} do not fit an SCT list's {limit}"))
    })
}
