//! The proof that stands in a Merkle Tree Certificate's signature field (draft-ietf-plants-merkle-tree-certs).

use crate::base::units::Bytes;

/// SHA-256, as in the draft's "Size Estimates".
pub(crate) const HASH: Bytes = Bytes(32);
/// A trust anchor ID such as 32473.1, in its binary form.
pub(crate) const COSIGNER_ID: Bytes = Bytes(4);
/// ML-DSA-44.
pub(crate) const COSIGNATURE: Bytes = Bytes(2_420);

/// What an `MTCProof` holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Proof {
    pub(crate) hashes: u64,
    pub(crate) cosignatures: u64,
}

/// The draft estimates the hashes. It leaves cosigners to the client's policy: the CA and one other are assumed.
pub(crate) const STANDALONE: Proof = Proof { hashes: 12, cosignatures: 2 };
pub(crate) const LANDMARK: Proof = Proof { hashes: 23, cosignatures: 0 };

impl Proof {
    /// Three vector lengths and two 48-bit indices frame the hashes and cosignatures ("Certificate Format").
    pub(super) const fn length(self) -> Bytes {
        let cosignature = 1 + COSIGNER_ID.0 + 2 + COSIGNATURE.0;
        Bytes(2 + 2 + 3 + 2 * 6 + self.hashes * HASH.0 + self.cosignatures * cosignature)
    }
}
