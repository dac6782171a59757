//! Picking connections by server name, address or stream number.

use std::{
    net::{IpAddr, SocketAddr},
    str::FromStr,
};

use crate::{capture::Connection, model::network::Transport};

/// A connection must meet each part that is given, and one value of each list.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    /// `*.example.com` stands for every name below `example.com`.
    pub(crate) server_name: Option<String>,
    pub(crate) addresses: Vec<AddressFilter>,
    pub(crate) streams: Vec<u64>,
    pub(crate) transport: Option<Transport>,
}

/// A host, a port or both, at either end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AddressFilter {
    host: Option<IpAddr>,
    port: Option<u16>,
}

impl Selection {
    pub(super) fn includes(&self, connection: &Connection) -> bool {
        let name = connection.tls.hello.as_ref().and_then(|hello| hello.server_name.as_deref());
        let is_an_end =
            |address: &AddressFilter| address.matches(connection.client) || address.matches(connection.server);
        self.server_name.as_deref().is_none_or(|wanted| name.is_some_and(|name| name_matches(wanted, name)))
            && (self.addresses.is_empty() || self.addresses.iter().any(is_an_end))
            && (self.streams.is_empty() || self.streams.contains(&connection.stream))
            && self.transport.is_none_or(|transport| transport == connection.transport)
    }
}

impl AddressFilter {
    pub(crate) fn matches(&self, end: SocketAddr) -> bool {
        self.host.is_none_or(|host| host == end.ip()) && self.port.is_none_or(|port| port == end.port())
    }
}

impl FromStr for AddressFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Ok(both) = text.parse::<SocketAddr>() {
            return Ok(Self { host: Some(both.ip()), port: Some(both.port()) });
        }
        let host = text.trim_start_matches('[').trim_end_matches(']').parse().ok();
        let port = text.strip_prefix(':').and_then(|port| port.parse().ok());
        match (host, port) {
            (None, None) => {
                Err("expected 192.0.2.1, 192.0.2.1:443, [2001:db8::1]:443 or :443; --sni takes a name".into())
            }
            _ => Ok(Self { host, port }),
        }
    }
}

/// DNS names ignore case and a final dot (RFC 4343).
fn name_matches(wanted: &str, name: &str) -> bool {
    let [wanted, name] = [wanted, name].map(|name| name.trim_end_matches('.').to_ascii_lowercase());
    wanted == name || wanted.strip_prefix('*').is_some_and(|suffix| name.ends_with(suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_leave_out_the_host_or_the_port() {
        let end: SocketAddr = "[2001:db8::2]:443".parse().unwrap();
        let matches = |text: &str| text.parse::<AddressFilter>().unwrap().matches(end);
        assert!(["2001:db8::2", "[2001:db8::2]", "[2001:db8::2]:443", ":443"].into_iter().all(matches));
        assert!(!["2001:db8::3", "[2001:db8::2]:80", ":80", "192.0.2.1"].into_iter().any(matches));
        assert!("example.com".parse::<AddressFilter>().is_err());
    }

    #[test]
    fn names_ignore_case_and_may_start_with_a_star() {
        assert!(name_matches("WWW.example.com.", "www.Example.com"));
        assert!(name_matches("*.example.com", "a.b.example.com"));
        assert!(!name_matches("*.example.com", "badexample.com"));
        assert!(!name_matches("example.com", "www.example.com"));
    }
}
