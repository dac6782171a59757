//! The dialogue before TLS.

use std::io::{self, BufRead, BufReader, Read, Write};

use crate::{
    base::{
        error::{Error, Result},
        text::printable,
        units::Nanos,
    },
    tls::{StartTls, Step},
};

/// How much of a refusal is quoted.
const QUOTED_CHARACTERS: usize = 120;

/// Returns once the server waits for a ClientHello.
pub(crate) fn start_tls(protocol: StartTls, socket: impl Read + Write, timeout: Nanos) -> Result<()> {
    let mut reader = BufReader::new(socket);
    for step in protocol.steps() {
        let reply = reader.get_mut().write_all(step.command).and_then(|()| reply(protocol, step, &mut reader));
        let reply = reply.map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => Error::input(format!("it sent no {} within {timeout}", step.name)),
            io::ErrorKind::UnexpectedEof => Error::input(format!("it hung up before its {}", step.name)),
            _ => Error::from(error).at(format_args!("reading its {}", step.name)),
        })?;
        if !reply.to_ascii_lowercase().starts_with(&step.accepted.to_ascii_lowercase()) {
            let quoted: String = reply.trim_end().chars().take(QUOTED_CHARACTERS).collect();
            return Err(Error::input(format!("it does not start TLS: its {} is `{}`", step.name, printable(&quoted))));
        }
    }
    Ok(())
}

/// The line that ends a reply.
fn reply(protocol: StartTls, step: &Step, reader: &mut impl BufRead) -> io::Result<String> {
    loop {
        let mut line = Vec::new();
        let length = match protocol {
            StartTls::Smtp | StartTls::Imap => reader.read_until(b'\n', &mut line),
            StartTls::Postgres => reader.take(1).read_to_end(&mut line),
        };
        let goes_on = match protocol {
            _ if length? == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            // RFC 5321, 4.2.1.
            StartTls::Smtp => line.get(3) == Some(&b'-'),
            // Untagged lines may come before the one that completes a command (RFC 9051, 2.2.2).
            StartTls::Imap => !step.command.is_empty() && line.starts_with(b"* ") && !line.starts_with(b"* BYE"),
            StartTls::Postgres => false,
        };
        if !goes_on {
            return Ok(String::from_utf8_lossy(&line).into());
        }
    }
}
