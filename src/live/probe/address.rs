//! A server as users name it.

use std::{fmt, net::Ipv6Addr};

const HTTPS_PORT: u16 = 443;

/// A host name or an IP address, with a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Address {
    /// Reads `host:port`, `[::1]:port` or an `https://` URL. `None` for anything else, such as a path.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (authority, default_port) = match text.strip_prefix("https://") {
            Some(url) => (url.split(['/', '?', '#']).next()?, Some(HTTPS_PORT)),
            None => (text, None),
        };
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (authority, default_port?),
        };
        let is_name = |host: &&str| !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c));
        let host = match host.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']').filter(|address| address.parse::<Ipv6Addr>().is_ok()),
            None => Some(host).filter(is_name),
        };
        Some(Self { host: host?.into(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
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
        for path in ["chain.pem", "certs/a:1", "C:\\chain.pem", "a:99999", ":443", "::1:443"] {
            assert_eq!(shown(path), None, "{path}");
        }
    }
}
