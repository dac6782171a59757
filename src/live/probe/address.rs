//! A server as users name it.

use std::{fmt, net::Ipv6Addr};

use crate::tls::StartTls;

pub(super) const HTTPS_PORT: u16 = 443;

/// A host name or an IP address, with a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
    /// What its URL's scheme asks for.
    pub(crate) starttls: Option<StartTls>,
    /// The name to ask for, where a file of hosts gives one.
    pub(crate) server_name: Option<String>,
}

impl Address {
    /// Reads `host:port`, `[::1]:port` or a URL. `None` for anything else, such as a path.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::with_default_port(text, None)
    }

    pub(super) fn with_default_port(text: &str, default_port: Option<u16>) -> Option<Self> {
        let Some((scheme, rest)) = text.split_once("://") else { return Self::of_authority(text, default_port) };
        let starttls = match scheme.to_ascii_lowercase().as_str() {
            "https" => None,
            "postgresql" => Some(StartTls::Postgres),
            scheme => Some(scheme.parse().ok()?),
        };
        // A database's URL often holds a password, which must not reach a report.
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // With one of those in the password, a part of it would be taken for the host or the port. An `@` has its own
        // place only in a parameter's value, or at the start of a segment of a web server's path.
        let before_values = if tail.contains('?') { tail.split('=').next()? } else { tail };
        let own = if starttls.is_none() && !authority.contains('@') { tail.matches("/@").count() } else { 0 };
        if authority.contains(':') && before_values.matches('@').count() > own {
            return None;
        }
        let port = starttls.map_or(HTTPS_PORT, StartTls::port);
        let address = Self::of_authority(authority.rsplit('@').next()?, Some(port))?;
        Some(Self { starttls, ..address })
    }

    fn of_authority(authority: &str, default_port: Option<u16>) -> Option<Self> {
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (authority, default_port?),
        };
        let is_name = |host: &&str| !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c));
        let host = match host.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']').filter(|address| address.parse::<Ipv6Addr>().is_ok()),
            None => Some(host).filter(is_name),
        };
        Some(Self { host: host?.into(), port, starttls: None, server_name: None })
    }
}

/// As a file of hosts takes it.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, starttls, server_name } = self;
        starttls.iter().try_for_each(|protocol| write!(f, "{protocol}://"))?;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }?;
        server_name.iter().try_for_each(|name| write!(f, " {name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_are_told_from_paths() {
        let shown = |text| Address::parse(text).map(|address| address.to_string());
        assert_eq!(shown("localhost:8443").unwrap(), "localhost:8443");
        assert_eq!(shown("[::1]:443").unwrap(), "[::1]:443");
        assert_eq!(shown("https://localhost/a:1").unwrap(), "localhost:443");
        assert_eq!(shown("https://[::1]").unwrap(), "[::1]:443");
        assert_eq!(shown("smtp://localhost").unwrap(), "smtp://localhost:25");
        assert_eq!(shown("postgresql://me:secret@localhost/shop").unwrap(), "postgres://localhost:5432");
        assert_eq!(shown("postgres://localhost:1/shop?user=me@home").unwrap(), "postgres://localhost:1");
        assert_eq!(shown("https://localhost:1/@me").unwrap(), "localhost:1");
        for cut_by_its_password in ["postgres://me:12/x@localhost", "postgres://me:a@b#c@localhost"] {
            assert_eq!(shown(cut_by_its_password), None);
        }
        for path in ["chain.pem", "certs/a:1", "C:\\chain.pem", "a:99999", ":443", "::1:443", "ftp://localhost"] {
            assert_eq!(shown(path), None, "{path}");
        }
    }
}
