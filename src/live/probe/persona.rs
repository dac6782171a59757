//! What the two probes offer.

use rustls::crypto::aws_lc_rs;

use super::Persona;
use crate::{
    base::text::distinct,
    live::peer::Verifier,
    pki::algorithm::{Group, Signature},
    tls::{Offer, compress::Compression, dissect::Version},
};

/// rsa_pss_pss.
const RSA_PSS_KEYS: [u16; 3] = [0x0809, 0x080a, 0x080b];

impl Persona {
    pub(crate) fn offer(self) -> Offer {
        let offers = |is_post_quantum: bool| self == Self::PostQuantum || !is_post_quantum;
        let known = aws_lc_rs::ALL_KX_GROUPS.iter().filter_map(|group| Group::from_code_point(group.name().into()));
        let mut groups: Vec<Group> = known.filter(|group| offers(group.is_post_quantum())).collect();
        groups
            .sort_by_key(|&group| (group != Group::X25519_MLKEM768, !group.is_post_quantum(), group != Group::X25519));
        let shares = [Group::X25519_MLKEM768, Group::X25519].into_iter().filter(|share| groups.contains(share));

        // Since no signature is checked, a server with any algorithm of the catalogue can be asked for its chain.
        let is_post_quantum = |scheme: u16| Signature::from_code_point(scheme).is_some_and(Signature::is_post_quantum);
        let listed = Signature::all().filter_map(|row| row.code_point).chain(RSA_PSS_KEYS);
        let mut schemes = distinct(Verifier::any().schemes().into_iter().chain(listed));
        schemes.retain(|&scheme| offers(is_post_quantum(scheme)));
        schemes.sort_by_key(|&scheme| !is_post_quantum(scheme));
        Offer {
            versions: vec![Version::Tls13, Version::Tls12],
            cipher_suites: aws_lc_rs::DEFAULT_CIPHER_SUITES.iter().map(|it| u16::from(it.suite())).collect(),
            key_shares: shares.filter_map(|group| group.code_point).collect(),
            groups: groups.iter().filter_map(|group| group.code_point).collect(),
            signature_schemes: schemes,
            compression: vec![Compression::Brotli, Compression::Zstd, Compression::Zlib],
            status_request: true,
            ..Offer::default()
        }
    }
}
