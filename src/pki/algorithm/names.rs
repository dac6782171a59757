//! Names for the code points seen on the wire. An unknown one is given in hexadecimal.

use super::{Group, Signature};

/// The schemes of RFC 8446, 4.2.3 that name a hash or a padding, and so no single row of the catalogue.
const SCHEMES: [(u16, &str); 14] = [
    (0x0201, "rsa_pkcs1_sha1"),
    (0x0203, "ecdsa_sha1"),
    (0x0401, "rsa_pkcs1_sha256"),
    (0x0403, "ecdsa_secp256r1_sha256"),
    (0x0501, "rsa_pkcs1_sha384"),
    (0x0503, "ecdsa_secp384r1_sha384"),
    (0x0601, "rsa_pkcs1_sha512"),
    (0x0603, "ecdsa_secp521r1_sha512"),
    (0x0804, "rsa_pss_rsae_sha256"),
    (0x0805, "rsa_pss_rsae_sha384"),
    (0x0806, "rsa_pss_rsae_sha512"),
    (0x0809, "rsa_pss_pss_sha256"),
    (0x080a, "rsa_pss_pss_sha384"),
    (0x080b, "rsa_pss_pss_sha512"),
];

pub(crate) fn group_name(code_point: u16) -> String {
    name_or_number(Group::from_code_point(code_point).map(|group| group.name), code_point)
}

pub(crate) fn signature_scheme_name(code_point: u16) -> String {
    let listed = SCHEMES.iter().find(|&&(listed, _)| listed == code_point).map(|&(_, name)| name);
    name_or_number(listed.or_else(|| Signature::from_code_point(code_point).map(|row| row.name)), code_point)
}

/// IANA's name; rustls alone writes `TLS13_`.
pub(crate) fn cipher_suite_name(code_point: u16) -> String {
    let name = rustls::CipherSuite::from(code_point).as_str();
    match name.and_then(|name| name.strip_prefix("TLS13")) {
        Some(rest) => ["TLS", rest].concat(),
        None => name_or_number(name, code_point),
    }
}

fn name_or_number(name: Option<&str>, code_point: u16) -> String {
    name.map_or_else(|| format!("{code_point:#06x}"), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_points_get_their_registered_names() {
        assert_eq!(group_name(4588), "X25519MLKEM768");
        assert_eq!(signature_scheme_name(0x0905), "ML-DSA-65");
        assert_eq!(signature_scheme_name(0x0804), "rsa_pss_rsae_sha256");
        assert_eq!(cipher_suite_name(4866), "TLS_AES_256_GCM_SHA384");
        assert_eq!(cipher_suite_name(0xc02f), "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256");
        assert_eq!(group_name(0x0a0a), "0x0a0a");
    }
}
