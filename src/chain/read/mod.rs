//! Finding the certificates in a file, whatever its form.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Certificate, ber::Element};
use crate::error::{Error, Result};

pub(super) fn certificates(content: &[u8], _password: &dyn Fn() -> Result<Option<String>>) -> Result<Vec<Certificate>> {
    let mut found = Vec::new();
    let mut rest = content;
    while rest.starts_with(&[0x30, 0x82]) {
        let der = Element::first(rest)?.bytes();
        super::push(&mut found, der)?;
        rest = &rest[der.len()..];
    }
    for block in String::from_utf8_lossy(rest).split("-----BEGIN CERTIFICATE-----").skip(1) {
        let (body, _) = block.split_once("-----END").ok_or_else(|| Error::input("it is cut short"))?;
        let der = BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).map_err(Error::input)?;
        super::push(&mut found, &der)?;
    }
    Ok(found)
}
