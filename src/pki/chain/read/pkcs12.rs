//! PKCS#12 (RFC 7292). The `p12-keystore` crate decrypts it; limits, BER and the choice of chain are seen to here.

use p12_keystore::{Pkcs12Archive, error::Error as Failure};

use super::{ChainReader, Other, several_chains};
use crate::{
    base::{
        error::{Error, Result},
        text::thousands,
    },
    pki::chain::{
        Chain,
        ber::{self, Element},
    },
};

/// For one key derivation, and for all of a file's together. OpenSSL uses 2,048 and Java 10,000.
const ITERATION_LIMIT: u64 = 1_000_000;
const TOTAL_ITERATION_LIMIT: u64 = 5_000_000;

impl ChainReader<'_> {
    /// The chain of the file's one key, or else all its certificates.
    pub(super) fn pkcs12(&mut self, file: Element<'_>) -> Result<()> {
        check_iterations(file)?;
        let archive = self.unlock(file)?;
        if archive.keys.len() > 1 {
            let names = archive.keys.iter().map(|key| key.friendly_name.clone().unwrap_or_else(|| "unnamed".into()));
            return Err(several_chains(&names.collect::<Vec<_>>(), "export the one that the server uses"));
        }
        self.others.push(if archive.keys.is_empty() { Other::EmptyContainer } else { Other::PrivateKey });
        let mut bags: Vec<_> = archive.certs.iter().filter(|bag| archive.keys.is_empty() || !bag.trusted).collect();
        bags.sort_by_key(|bag| bag.local_key_id.is_none());
        if bags.is_empty() {
            return Ok(());
        }
        // Bags have no order: whoever loads the file sends them from the leaf up.
        let chain = Chain::from_ders(bags.iter().map(|bag| bag.cert.as_der().into()).collect())?;
        let path = chain.path();
        let unrelated = (0..bags.len()).filter(|index| !path.contains(index));
        path.iter().copied().chain(unrelated).try_for_each(|index| self.push(chain.certificates()[index].der()))
    }

    fn unlock(&self, file: Element<'_>) -> Result<Pkcs12Archive> {
        for password in self.password.into_iter().chain([""]) {
            if let Some(archive) = open(file, password)? {
                return Ok(archive);
            }
        }
        let wrong = || Error::input("the password is wrong for this PKCS#12 file");
        if self.password.is_some() {
            return Err(wrong());
        }
        let typed =
            (self.ask)()?.ok_or_else(|| Error::input("this PKCS#12 file needs a password: add --password-file"))?;
        open(file, &typed)?.ok_or_else(wrong)
    }
}

/// `None` if the password does not fit.
fn open(file: Element<'_>, password: &str) -> Result<Option<Pkcs12Archive>> {
    let unreadable = |cause| Error::input(format!("its PKCS#12 content cannot be read ({cause})"));
    match Pkcs12Archive::from_pkcs12(file.bytes(), password) {
        Ok(archive) => return Ok(Some(archive)),
        Err(Failure::MacError(_)) => return Ok(None),
        Err(_) => {}
    }
    // The crate reads neither BER nor every MAC. Without the MAC, a wrong password shows in the decryption.
    match Pkcs12Archive::from_pkcs12(&as_der_without_mac(file)?, password) {
        Ok(archive) => Ok(Some(archive)),
        Err(Failure::UnpadError | Failure::Pkcs5Error(_)) => Ok(None),
        // Once in 256 times, the padding comes out right under a wrong key.
        Err(Failure::DerError(_)) if password.is_empty() => Ok(None),
        Err(cause) => Err(unreadable(cause)),
    }
}

fn as_der_without_mac(file: Element<'_>) -> Result<Vec<u8>> {
    let fields = file.children().take(2).map(|field| as_der(field?, 0)).collect::<Result<Vec<_>>>()?;
    Ok(ber::encode(ber::SEQUENCE, &[&fields.concat()]))
}

/// Makes lengths definite and strings whole, also inside the strings that wrap further structures.
fn as_der(element: Element<'_>, depth: usize) -> Result<Vec<u8>> {
    ber::check_nesting(depth)?;
    if element.tag & !ber::CONSTRUCTED == ber::OCTET_STRING {
        let octets = element.octets()?;
        let inner = wrapped(&octets).filter(|_| octets[1] == ber::INDEFINITE).map(|inner| as_der(inner, depth + 1));
        return Ok(ber::encode(ber::OCTET_STRING, &[inner.transpose()?.as_ref().unwrap_or(&octets)]));
    }
    if !element.is_constructed() {
        return Ok(ber::encode(element.tag, &[element.content()]));
    }
    let mut content = Vec::new();
    let mut previous = 0;
    for field in element.children() {
        let field = field?;
        // Ciphertext follows its algorithm as `[0] IMPLICIT OCTET STRING` (RFC 5652, 6.1).
        if (previous, field.tag) == (ber::SEQUENCE, ber::explicit(0)) {
            content.extend(ber::encode(field.tag & !ber::CONSTRUCTED, &[&field.octets()?]));
        } else {
            content.extend(as_der(field, depth + 1)?);
        }
        previous = field.tag;
    }
    Ok(ber::encode(element.tag, &[&content]))
}

/// The structure that a string holds, if it holds exactly one.
fn wrapped(octets: &[u8]) -> Option<Element<'_>> {
    Element::first(octets).ok().filter(|inner| inner.tag == ber::SEQUENCE && inner.bytes().len() == octets.len())
}

/// Refuses a costly file before any of its work is done.
fn check_iterations(file: Element<'_>) -> Result<()> {
    let mut counts = Vec::new();
    find_iterations(file, 0, &mut counts)?;
    let (most, total) = (counts.iter().copied().max().unwrap_or(0), counts.into_iter().fold(0, u64::saturating_add));
    match [(most, ITERATION_LIMIT), (total, TOTAL_ITERATION_LIMIT)].into_iter().find(|(count, limit)| count > limit) {
        None => Ok(()),
        Some((count, limit)) => Err(Error::limit(format!(
            "this PKCS#12 file asks for {} iterations, and the limit is {}",
            thousands(count),
            thousands(limit)
        ))),
    }
}

/// In the parameters of every MAC and key derivation, the count is the integer that follows the salt.
fn find_iterations(element: Element<'_>, depth: usize, counts: &mut Vec<u64>) -> Result<()> {
    ber::check_nesting(depth)?;
    if element.tag & !ber::CONSTRUCTED == ber::OCTET_STRING {
        return wrapped(&element.octets()?).map_or(Ok(()), |inner| find_iterations(inner, depth + 1, counts));
    }
    let mut previous = 0;
    for field in element.children().flatten().filter(|_| element.is_constructed()) {
        if (previous, field.tag) == (ber::OCTET_STRING, ber::INTEGER) {
            counts.push(ber::unsigned(field.content()));
        }
        find_iterations(field, depth + 1, counts)?;
        previous = field.tag;
    }
    Ok(())
}
