//! A chain of the same sizes whose leaf key is at hand, for a real handshake.

use std::sync::Arc;

use super::{
    Issued,
    draft::Draft,
    key::{IssuingKey, has_signer},
    reissue::{issuer_slot, own_slot},
    template,
};
use crate::{
    base::error::Result,
    pki::{
        algorithm::Signature,
        chain::{Certificate, Chain},
    },
};

/// `chain` with every length kept, under real keys that are no secret, and with a root to verify it by.
///
/// What cannot be made at its exact length, such as an RSA-PSS signature, stays as it was: such a leaf has no key,
/// and such a certificate is size-only.
pub(crate) fn stand_in(chain: &Chain) -> Result<Issued> {
    let indices = 0..chain.certificates().len();
    let certificates = indices.map(|index| certificate(chain, index)).collect::<Result<Vec<_>>>()?;
    let top = chain.path().pop().unwrap_or(0);
    let root = match chain.issuer_of(top) {
        Some(issuer) => Some(certificates[issuer].clone()),
        None => signer(chain, top)?.map(|key| template::root_above(&certificates[top], &key)).transpose()?,
    };
    let leaf_key = own_key(chain, chain.leaf_index())?.and_then(|key| key.private());
    Ok(Issued { chain: Chain::new(certificates)?, leaf_key, root, ca_keys: Vec::new() })
}

fn certificate(chain: &Chain, index: usize) -> Result<Certificate> {
    let original = &chain.certificates()[index];
    let key = own_key(chain, index)?;
    let draft = Draft::of(original).with_key(key.as_deref());
    if let Some(signer) = signer(chain, index)? {
        let signed = draft.sealed(&signer, |body| signer.sign_to_length(body, original.field_sizes().signature))?;
        if signed.der().len() == original.der().len() {
            return Ok(signed);
        }
    }
    draft.with_old_signature()
}

fn own_key(chain: &Chain, index: usize) -> Result<Option<Arc<IssuingKey>>> {
    let certificate = &chain.certificates()[index];
    let key = real_key(certificate.key_algorithm(), own_slot(chain, index))?;
    Ok(key.filter(|key| key.info().len() == certificate.layout().key_info.len()))
}

fn signer(chain: &Chain, index: usize) -> Result<Option<Arc<IssuingKey>>> {
    match chain.issuer_of(index) {
        Some(issuer) => own_key(chain, issuer),
        None => real_key(chain.certificates()[index].signer_algorithm(), issuer_slot(chain, index)),
    }
}

fn real_key(algorithm: Option<Signature>, slot: usize) -> Result<Option<Arc<IssuingKey>>> {
    algorithm
        .filter(|&algorithm| has_signer(algorithm))
        .map(|algorithm| IssuingKey::numbered(algorithm, slot, true))
        .transpose()
}
