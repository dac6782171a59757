//! A file of servers: one to a line, each with the name to ask for if that differs.

use rustls::pki_types::ServerName;

use super::{Address, address::HTTPS_PORT};
use crate::{
    base::error::{Error, Result},
    pki::chain::decode_text,
    tls::StartTls,
};

/// A host without a port has that of `starttls`, or of HTTPS. `#` starts a comment.
pub(crate) fn hosts(content: &[u8], starttls: Option<StartTls>) -> Result<Vec<Address>> {
    let (text, port) = (decode_text(content), starttls.map_or(HTTPS_PORT, StartTls::port));
    let mut hosts = Vec::new();
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        // Files that were joined keep their byte order marks.
        let words = line.split(|c: char| c.is_whitespace() || c == '\u{feff}').filter(|word| !word.is_empty());
        let words: Vec<&str> = words.take_while(|word| !word.starts_with('#')).collect();
        if !words.is_empty() {
            let expected = || Error::input("expected a host, host:port or a URL, and at most a server name after it");
            hosts.push(host(&words, port).ok_or_else(|| expected().at(format_args!("line {number}")))?);
        }
    }
    if hosts.is_empty() { Err(Error::input("it names no host")) } else { Ok(hosts) }
}

fn host(words: &[&str], port: u16) -> Option<Address> {
    let server_name = match words {
        [_] => None,
        [_, name] => ServerName::try_from(*name).ok().map(|_| Some(name.to_string()))?,
        _ => return None,
    };
    Some(Address { server_name, ..Address::with_default_port(words[0], Some(port))? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(content: &[u8], starttls: Option<StartTls>) -> Vec<String> {
        hosts(content, starttls).unwrap().iter().map(Address::to_string).collect()
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let text = "# edge\na.example\n\n  192.0.2.1:8443\tb.example  # origin\nimap://[::1]\n";
        let expected = ["a.example:443", "192.0.2.1:8443 b.example", "imap://[::1]:143"];
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for content in [text.as_bytes(), windows.as_bytes(), text.replace('\n', "\r").as_bytes(), &wide] {
            assert_eq!(shown(content, None), expected);
        }
        assert_eq!(shown(b"a.example", Some(StartTls::Smtp)), ["a.example:25"]);
    }

    #[test]
    fn a_bad_line_is_named() {
        for line in ["a.example:https", "a.example 443", "a b c", "-----BEGIN CERTIFICATE-----"] {
            let error = hosts(format!("a.example\r\n{line}").as_bytes(), None).unwrap_err();
            assert!(error.to_string().starts_with("line 2: "), "{line}: {error}");
        }
    }
}
