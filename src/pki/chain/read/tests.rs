//! Every form gives the bytes of the clean file, and a broken file gives no chain at all.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use chacha20::rand_core::Rng;

use crate::{
    ErrorKind,
    pki::{
        chain::{
            Chain,
            ber::{self, Element},
            pem,
            read::AskPassword,
        },
        issue::seeded,
    },
};

macro_rules! sample {
    ($name:literal) => {
        &include_bytes!(concat!("../../../../tests/data/chains/", $name))[..]
    };
}

const KEY: &str = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0IGtleSBtYXRlcmlhbA==\n-----END PRIVATE KEY-----\n";

fn clean() -> Chain {
    Chain::parse(sample!("chain.pem"), None).unwrap()
}

fn ders() -> [Vec<u8>; 2] {
    [0, 1].map(|index| clean().certificates()[index].der().to_vec())
}

fn other_pem() -> &'static str {
    include_str!("../../../../chains/rsa2048.pem")
}

fn base64(content: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(content)
}

fn wrapped(digits: &str, width: usize, line_end: &str) -> String {
    digits.as_bytes().chunks(width).map(|line| format!("{}{line_end}", str::from_utf8(line).unwrap())).collect()
}

fn each_line(text: &str, before: &str, after: &str) -> String {
    text.lines().map(|line| format!("{before}{line}{after}")).collect()
}

fn pkcs7() -> Vec<u8> {
    let oid = |last| ber::encode(ber::OID, &[b"\x2a\x86\x48\x86\xf7\x0d\x01\x07", &[last]]);
    let (content, certificates) = (ber::encode(ber::SEQUENCE, &[&oid(1)]), ber::encode(0xa0, &[&ders().concat()]));
    let signed = ber::encode(ber::SEQUENCE, &[b"\x02\x01\x01\x31\x00", &content, &certificates, b"\x31\x00"]);
    ber::encode(ber::SEQUENCE, &[&oid(2), &ber::encode(0xa0, &[&signed])])
}

/// Indefinite lengths down to `depth`, as streaming encoders write.
fn as_ber(element: Element<'_>, depth: u8) -> Vec<u8> {
    if depth == 0 || !element.is_constructed() {
        return element.bytes().into();
    }
    let content = element.children().flat_map(|child| as_ber(child.unwrap(), depth - 1));
    [element.tag, ber::INDEFINITE].into_iter().chain(content).chain([0, 0]).collect()
}

#[track_caller]
fn assert_reads(form: &str, content: impl AsRef<[u8]>, password: Option<&str>) {
    let read = Chain::parse(content.as_ref(), password).unwrap_or_else(|error| panic!("{form}: {error}"));
    assert!(read == clean(), "{form} gave other certificates");
}

#[track_caller]
fn refusal(content: impl AsRef<[u8]>, password: Option<&str>) -> String {
    Chain::parse(content.as_ref(), password).map(|chain| chain.certificates().len()).unwrap_err().to_string()
}

#[test]
fn pem_reads_the_same_however_it_was_saved_or_pasted() {
    let text = clean().to_pem();
    let json = serde_json::to_string(&text).unwrap();
    let forms = [
        ("CRLF", text.replace('\n', "\r\n")),
        ("CR", text.replace('\n', "\r")),
        ("spaces for line ends", text.replace('\n', " ")),
        ("no line ends", text.replace('\n', "")),
        ("blank lines", text.replace('\n', "\n\n")),
        ("a mark before each block", text.replace("-----BEGIN", "\u{feff}-----BEGIN")),
        ("no-break spaces", each_line(&text, "\u{a0}\t", "\u{200b}\n")),
        ("long dashes", text.replace("-----", "\u{2014}\u{2013}")),
        ("no padding", text.replace('=', "")),
        ("quoted in a mail", each_line(&text, "> > ", "\n")),
        ("a Java literal", each_line(&text, "  \"", "\\n\" +\n")),
        ("a C literal", each_line(&text, "", "\\n\\\n")),
        ("a list of lines", serde_json::to_string(&text.lines().collect::<Vec<_>>()).unwrap()),
        ("JSON from PHP and .NET", json.replace('/', "\\/").replace('+', "\\u002B")),
        ("JSON in JSON", serde_json::to_string(&json).unwrap()),
        ("an environment file", format!("A=1\nCHAIN='{}'\nB=2\n", text.replace('\n', "\\n"))),
        ("a URL", text.replace('\n', "%0A").replace(' ', "%20").replace('+', "%2B").replace('=', "%3D")),
        ("HTML", format!("<p>{}</p>", text.replace('\n', "<br />&#13;\n").replace('+', "&#x2B;"))),
        ("a key and prose around it", format!("{KEY}100% & more\n{text}{KEY}---\n")),
        ("an old chain commented out", each_line(other_pem(), "# ", "\n") + &text),
        ("an older label", text.replace(" CERTIFICATE", " X509 CERTIFICATE")),
        ("trust settings", ders().map(|der| pem("TRUSTED CERTIFICATE", &[&der[..], b"\x30\x00"].concat())).concat()),
        ("one block for both", pem("CERTIFICATE", &ders().concat())),
    ];
    for (form, content) in forms {
        assert_reads(form, content, None);
    }
    for mark in ["", "\u{feff}"] {
        let units = || mark.encode_utf16().chain(text.encode_utf16());
        assert_reads("UTF-16LE", units().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), None);
        assert_reads("UTF-16BE", units().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), None);
    }
}

#[test]
fn base64_and_hexadecimal_are_found_without_markers() {
    let (text, [leaf, issuer]) = (clean().to_pem(), ders().map(base64));
    let forms = [
        ("of PEM", wrapped(&base64(&text), 76, "\r\n")),
        ("twice", base64(base64(&text))),
        ("URL-safe", BASE64_URL_SAFE_NO_PAD.encode(ders().concat())),
        ("of DER, in paragraphs", wrapped(&leaf, 64, "\n") + "\n" + &wrapped(&issuer, 64, "\n")),
        ("a JSON web key", format!(r#"{{"n": "{}", "x5c": ["{leaf}", "{issuer}"]}}"#, base64([9; 256]))),
        ("XML", format!("<a><X509Certificate>\n{leaf}\n</X509Certificate><b>{issuer}</b></a>")),
        ("an environment file", format!("KEY={}\nCHAIN={}\nNEXT=\n", base64(KEY.repeat(2)), base64(text + " "))),
        ("hexadecimal", wrapped(&hex::encode(ders().concat()), 2, ":")),
    ];
    for (form, content) in forms {
        assert_reads(form, content, None);
    }
}

#[test]
fn a_secret_gives_its_tls_crt_and_not_its_ca_crt() {
    let (text, authority) = (clean().to_pem(), base64(other_pem()));
    let json = format!(r#"{{"data":{{"ca.crt":"{authority}","tls.crt":"{}"}},"f:tls.crt":{{}}}}"#, base64(&text));
    let yaml = format!("data:\n  ca.crt: {authority}\n  tls.crt: {}\n  tls.key: {}\n", base64(&text), base64(KEY));
    let [chain, roots] = [&text[..], other_pem()].map(|text| each_line(text, "    ", "\n"));
    let forms = [
        ("JSON", json.clone()),
        ("with kubectl's annotation", format!("{yaml}metadata:\n  last-applied-configuration: |\n    {json}\n")),
        (
            "folded",
            format!("data:\n  tls.crt: >-\n    {}\n  ca.crt: {authority}", wrapped(&base64(&text), 60, "\n    ")),
        ),
        ("stringData", format!("stringData:\n  tls.crt: |\n{chain}  ca.crt: |\n{roots}")),
    ];
    for (form, content) in forms {
        assert_reads(form, content, None);
    }
    assert!(refusal(format!("{yaml}---\ndata:\n  tls.crt: {authority}\n"), None).contains("different chains"));
}

#[test]
fn containers_keep_the_order_of_the_chain() {
    assert_reads("DER with a line end", [&ders().concat()[..], b"\r\n"].concat(), None);
    assert_reads("PKCS#7", pkcs7(), None);
    assert_reads("PKCS#7 in BER", as_ber(Element::first(&pkcs7()).unwrap(), 4), None);
    assert_reads("PKCS#7 in PEM", pem("PKCS7", &pkcs7()), None);
    assert_reads("PKCS#7 under Windows's label", pem("CERTIFICATE", &pkcs7()), None);
    assert_reads("AES", sample!("aes.p12"), Some("sésame"));
    assert_reads("RC2", sample!("legacy.p12"), Some("sesame"));
    assert_reads("PBMAC1", sample!("pbmac1.p12"), Some("sesame"));
    assert_reads("PKCS#12 in BER", as_ber(Element::first(sample!("legacy.p12")).unwrap(), 3), Some("sesame"));
    assert_reads("PKCS#12 with a trusted root", sample!("java.p12"), Some("sesame"));
    assert_reads("PKCS#12 in base64", format!("store.p12: {}", base64(sample!("no-key.p12"))), None);
    assert_reads("JKS", sample!("store.jks"), Some("sesame"));
    assert_reads("JKS without its password", sample!("store.jks"), None);
}

#[test]
fn the_user_is_asked_only_for_a_password_that_is_needed() {
    let found = |content: &[u8], ask: AskPassword<'_>| Chain::find(content, None, ask).unwrap().unwrap();
    assert_eq!(found(sample!("legacy.p12"), &|| Ok(Some("sesame".into()))), clean());
    assert_eq!(found(sample!("no-key.p12"), &|| panic!("asked")), clean());
}

#[test]
fn each_kind_of_wrong_file_has_its_own_message() {
    let cases = [
        (refusal("\u{feff} \r\n", None), "it is empty"),
        (refusal("not a certificate", None), "holds no certificate"),
        (refusal(KEY, None), "a private key and no certificate"),
        (refusal(sample!("request.der"), None), "a certificate request"),
        (refusal(KEY.to_owned() + &pem("CERTIFICATE REQUEST", sample!("request.der")), None), "a certificate request"),
        (refusal(sample!("aes.p12"), None), "add --password-file"),
        (refusal(sample!("aes.p12"), Some("barley")), "password is wrong"),
        (refusal(sample!("pbmac1.p12"), Some("barley")), "password is wrong"),
        (refusal(sample!("store.jks"), Some("barley")), "password is wrong"),
        (refusal(sample!("two-keys.jks"), None), "holds 2 chains"),
        (refusal(clean().to_pem() + &KEY[..40], None), "its last PEM block has no END line"),
        (refusal(&clean().to_pem()[100..], None), "certificate 1: it is cut short: its BEGIN line"),
        (refusal(clean().to_pem().replacen("MII", "M*I", 1), None), "certificate 1: it is damaged"),
    ];
    for (message, expected) in cases {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_file_cut_anywhere_in_a_certificate_gives_no_chain() {
    let (text, ders) = (clean().to_pem(), ders());
    let second = text.rfind("-----BEGIN").unwrap();
    // Three dashes alone are the rule that ends `s_client`'s output.
    for end in (second + 1..text.len() - "-----\n".len()).filter(|&end| end != second + 3) {
        assert!(refusal(&text[..end], None).contains("cut short"), "PEM cut at {end}");
    }
    for content in [&ders.concat()[..], &pkcs7(), sample!("store.jks"), sample!("no-key.p12")] {
        for end in (4..content.len()).filter(|&end| content[..end].trim_ascii_end() != ders[0]) {
            assert!(refusal(&content[..end], None).contains("cut short"), "cut at {end}");
        }
    }
    let encoded = base64(&text);
    for end in (encoded.len() * 3 / 4..encoded.len() - 16).step_by(7) {
        assert!(refusal(&encoded[..end], None).contains("cut short"), "base64 cut at {end}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let parameters = ber::encode(ber::SEQUENCE, &[b"\x04\x01s\x02\x04\x7f\xff\xff\xff"]);
    let costly = ber::encode(ber::SEQUENCE, &[b"\x02\x01\x03", &parameters]);
    let onion = (0..10).fold(clean().to_pem(), |inner, _| base64(inner));
    for content in
        [ders()[0].repeat(2_001), costly, onion.into_bytes(), [0x30, 0x80].repeat(1_000), b",tls.crt: x".repeat(33)]
    {
        assert_eq!(Chain::parse(&content, None).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn a_damaged_file_is_refused_or_measured_in_full() {
    let mut random = seeded(&[b"damage"]);
    for original in [&ders().concat()[..], &pkcs7(), sample!("store.jks"), sample!("chain.pem")] {
        for _ in 0..200 {
            let mut content = original.to_vec();
            content[random.next_u32() as usize % original.len()] = random.next_u32() as u8;
            for certificate in Chain::parse(&content, None).iter().flat_map(Chain::certificates) {
                let total: usize = certificate.field_sizes().parts().iter().map(|(_, size)| size.as_usize()).sum();
                assert_eq!(total, certificate.der().len());
            }
        }
    }
}
