//! What a new chain is to be like.

use std::{
    net::IpAddr,
    time::{Duration, SystemTime},
};

use crate::{
    base::error::{Error, Result},
    pki::issue::{Order, Target, Validity, is_uri},
};

pub(crate) const DEFAULT_NAME: &str = "www.example.com";
pub(crate) const DEFAULT_ORGANIZATION: &str = "Example Trust";
const DEFAULT_DAYS: u16 = 90;
const MAX_INTERMEDIATES: u8 = 14;

#[derive(Clone, Debug)]
pub(crate) struct Specification {
    pub(crate) target: Target,
    pub(crate) names: Vec<String>,
    pub(crate) organization: String,
    pub(crate) intermediates: u8,
    /// Whether it has the AIA, CRL and policy extensions of a public chain.
    pub(crate) is_web_like: bool,
    pub(crate) days: Option<u16>,
    /// With one, the keys and the validity are always the same.
    pub(crate) seed: Option<u64>,
}

impl Specification {
    /// Checks it, and draws the keys' seed and the dates.
    pub(crate) fn order(&self) -> Result<Order> {
        let faults = [
            (self.names.is_empty(), "a leaf needs a name".into()),
            (
                self.intermediates > MAX_INTERMEDIATES,
                format!("a chain can have {MAX_INTERMEDIATES} intermediates at most"),
            ),
            (self.days == Some(0), "a chain must be valid for a day or more".into()),
            (self.days.is_some() && self.seed.is_some(), "a seeded chain has fixed dates: give days or a seed".into()),
        ];
        if let Some((_, cause)) = faults.into_iter().find(|(applies, _)| *applies) {
            return Err(Error::usage(cause));
        }
        let (seed, validity) = match self.seed {
            Some(seed) => (seed.to_be_bytes().into(), Validity::FIXED),
            None => (secret_seed()?, from_now(self.days.unwrap_or(DEFAULT_DAYS))?),
        };
        let name = |name: &String| leaf_name(name).map_err(|cause| Error::usage(cause).at(name));
        Ok(Order {
            target: self.target,
            names: self.names.iter().map(name).collect::<Result<_>>()?,
            organization: organization(&self.organization)
                .map_err(|cause| Error::usage(cause).at("the organization"))?,
            intermediates: self.intermediates,
            is_web_like: self.is_web_like,
            validity,
            seed,
        })
    }
}

fn secret_seed() -> Result<Vec<u8>> {
    let mut seed = vec![0; 32];
    aws_lc_rs::rand::fill(&mut seed).map_err(|_| Error::environment("the system gives no random numbers"))?;
    Ok(seed)
}

/// It starts an hour ago, for peers whose clocks are behind.
fn from_now(days: u16) -> Result<Validity> {
    let now = SystemTime::UNIX_EPOCH.elapsed().map_err(|_| Error::environment("the clock is set before 1970"))?;
    let from = Duration::from_secs(now.as_secs()).saturating_sub(Duration::from_hours(1));
    Ok(Validity { from, until: from + Duration::from_hours(24) * days.into() })
}

/// A URI, an IP address, or a DNS name that may begin with a wildcard.
pub(crate) fn leaf_name(text: &str) -> std::result::Result<String, String> {
    if is_uri(text.trim()) {
        return uri(text.trim());
    }
    let name = text.trim().trim_end_matches('.');
    let is_dns = rustls::pki_types::DnsName::try_from(name.strip_prefix("*.").unwrap_or(name)).is_ok();
    if is_dns || name.parse::<IpAddr>().is_ok() {
        return Ok(name.into());
    }
    Err("expected an IP address, a DNS name in ASCII (xn-- for other letters) or a URI such as spiffe://a.org/b".into())
}

/// A certificate's URI has a scheme and something after it (RFC 5280, 4.2.1.6), in the characters of RFC 3986, 2.
fn uri(text: &str) -> std::result::Result<String, String> {
    let is_of = |part: &str, marks: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    let (scheme, rest) = text.split_once(':').unwrap_or_default();
    let has_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && is_of(scheme, "+-.");
    let is_whole = has_scheme && !rest.trim_start_matches('/').is_empty() && is_of(rest, "-._~:/?#[]@!$&'()*+;=%");
    let expected = "expected a URI such as spiffe://example.org/web, with spaces and other letters percent-encoded";
    is_whole.then(|| text.into()).ok_or_else(|| expected.into())
}

/// `ub-organization-name` (RFC 5280, appendix A).
pub(crate) fn organization(text: &str) -> std::result::Result<String, String> {
    (1..=64).contains(&text.chars().count()).then(|| text.into()).ok_or_else(|| "expected 1 to 64 characters".into())
}
