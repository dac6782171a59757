//! A leaf as a Merkle Tree Certificate (draft-ietf-plants-merkle-tree-certs, "Certificate Format").

use der::asn1::ObjectIdentifier;

use super::{
    draft::Draft,
    filler::{filler, seeded},
    key::IssuingKey,
};
use crate::{
    base::{error::Result, units::Bytes},
    pki::{
        algorithm::{Signature, merkle},
        chain::{Certificate, ber, layout::SCT_LIST},
    },
};

/// id-rdna-trustAnchorID.
const TRUST_ANCHOR_ID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.25.3");
/// 32473.1, as a RELATIVE-OID.
const LOG_ID: [u8; 6] = [ber::RELATIVE_OID, 4, 0x81, 0xfd, 0x59, 1];

/// The log's ID becomes the issuer and a proof the signature. The log does the work of SCTs, which go.
pub(super) fn certificate(leaf: &Certificate, key: Option<&IssuingKey>, log: &IssuingKey) -> Result<Certificate> {
    let attribute = [ber::encode(ber::OID, &[TRUST_ANCHOR_ID.as_bytes()]), LOG_ID.to_vec()];
    let nested = [ber::SEQUENCE, ber::SET, ber::SEQUENCE];
    let issuer = nested.iter().fold(attribute.concat(), |content, &tag| ber::encode(tag, &[&content]));
    let mut draft = Draft::of(leaf).with_key(key);
    draft.issuer = &issuer;
    draft.remove_extension(SCT_LIST);
    let shape = if log.algorithm == Signature::MTC_LANDMARK { merkle::LANDMARK } else { merkle::STANDALONE };
    draft.sealed(log, |body| proof(shape, body))
}

/// An `MTCProof` with filler for its indices, hashes and cosignatures.
fn proof(shape: merkle::Proof, body: &[u8]) -> Vec<u8> {
    const START_AND_END: Bytes = Bytes(2 * 6);
    let vector = |content: Vec<u8>| [&(content.len() as u16).to_be_bytes()[..], &content].concat();
    let random = &mut seeded(&[body]);
    let mut cosignatures = Vec::new();
    for _ in 0..shape.cosignatures {
        cosignatures.push(merkle::COSIGNER_ID.0 as u8);
        cosignatures.extend(filler(merkle::COSIGNER_ID, random));
        cosignatures.extend(vector(filler(merkle::COSIGNATURE, random)));
    }
    let (indices, hashes) = (filler(START_AND_END, random), filler(merkle::HASH * shape.hashes, random));
    // The list of cosignatures has a length of three bytes.
    [vector(Vec::new()), indices, vector(hashes), vec![0], vector(cosignatures)].concat()
}
