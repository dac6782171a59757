//! Base64 or hexadecimal without PEM's markers: a whole file, or values in JSON, XML, YAML or an environment file.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use super::ChainReader;
use crate::base::error::{Error, Result};

/// Shorter than any certificate, and longer than the hashes and tokens that stand beside them.
const SHORTEST_VALUE: usize = 128;
/// The narrowest lines into which tools break base64.
const SHORTEST_LINE: usize = 32;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) const fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// Padding in the middle marks where two values were joined.
pub(super) fn base64(digits: &[u8]) -> Option<Vec<u8>> {
    let mut decoded = Vec::with_capacity(digits.len());
    digits.split(|&digit| digit == b'=').try_for_each(|value| LENIENT.decode_vec(value, &mut decoded)).ok()?;
    Some(decoded)
}

impl ChainReader<'_> {
    pub(super) fn encoded(&mut self, text: &str) -> Result<()> {
        let compact: Vec<u8> = text.bytes().filter(|&byte| !byte.is_ascii_whitespace() && byte != b':').collect();
        if let Some(decoded) = hex::decode(&compact).ok().filter(|decoded| !decoded.is_empty()) {
            return self.any(&decoded);
        }
        // The bodies of PEM blocks have been judged by their labels.
        let outside_blocks = text.split("-----END").filter_map(|part| part.split("-----BEGIN").next());
        outside_blocks.flat_map(values).try_for_each(|value| self.value(&value))
    }

    fn value(&mut self, digits: &[u8]) -> Result<()> {
        if let Some(decoded) = base64(digits) {
            return self.any(&decoded);
        }
        // How `-----` and a long SEQUENCE begin in base64.
        if digits.starts_with(b"LS0t") || digits.starts_with(b"MII") {
            return Err(Error::input("it is cut short: its base64 does not come out even"));
        }
        Ok(())
    }
}

/// The long runs of base64 in `text`, each joined over the lines into which it was broken.
fn values(text: &str) -> Vec<Vec<u8>> {
    // With the URL-safe alphabet's two characters.
    let is_digit = |byte: u8| is_base64(byte) || matches!(byte, b'-' | b'_');
    let run = |text: &[u8]| text.iter().take_while(|&&byte| is_digit(byte) && byte != b'=').count();
    let mut values = Vec::new();
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        let mut value = Vec::new();
        rest = &rest[rest.iter().position(|&byte| is_digit(byte)).unwrap_or(rest.len())..];
        loop {
            let line;
            (line, rest) = rest.split_at(run(rest));
            value.extend(line.iter().map(|&digit| match digit {
                b'-' => b'+',
                b'_' => b'/',
                _ => digit,
            }));
            if line.len() < SHORTEST_LINE {
                break;
            }
            let next = rest.trim_ascii_start();
            // The next line goes on, unless it is the next `key:` or `KEY=value`.
            let is_key = matches!(next[run(next)..], [b':', ..] | [b'=', b'"' | b'\'' | b'0'..=b'9' | b'A'..=b'z', ..]);
            if run(next) == 0 || is_key {
                break;
            }
            rest = next;
        }
        rest = rest.get(1..).unwrap_or_default();
        values.extend((value.len() >= SHORTEST_VALUE).then_some(value));
    }
    values
}
