//! Protocols that begin in the clear and then start TLS on the same connection.

use crate::base::text::named_enum;

named_enum! {
    /// What is spoken before the ClientHello.
    StartTls {
        Smtp = "smtp",
        Imap = "imap",
        Postgres = "postgres",
    }
}

/// A client's command and the server's reply. A greeting answers no command.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    /// What the reply is called in a message.
    pub(crate) name: &'static str,
    pub(crate) command: &'static [u8],
    /// How the last line of a positive reply begins.
    pub(crate) accepted: &'static str,
}

/// RFC 3207, 5.
const SMTP: &[Step] = &[
    Step { name: "SMTP greeting", command: b"", accepted: "220" },
    Step { name: "reply to EHLO", command: b"EHLO certflight.invalid\r\n", accepted: "250" },
    Step { name: "reply to STARTTLS", command: b"STARTTLS\r\n", accepted: "220" },
];

/// RFC 9051, 6.2.1.
const IMAP: &[Step] = &[
    Step { name: "IMAP greeting", command: b"", accepted: "* OK" },
    Step { name: "reply to STARTTLS", command: b"a STARTTLS\r\n", accepted: "a OK" },
];

/// The SSLRequest of PostgreSQL's protocol: its length, and the code 1234.5679.
const POSTGRES: &[Step] =
    &[Step { name: "reply to SSLRequest", command: b"\0\0\0\x08\x04\xd2\x16\x2f", accepted: "S" }];

impl StartTls {
    pub(crate) const NEEDS_TCP: &str = "--starttls needs --transport tcp";

    /// Each step takes a round trip: a server greets only once the client's ACK has opened the connection.
    pub(crate) fn steps(self) -> &'static [Step] {
        match self {
            Self::Smtp => SMTP,
            Self::Imap => IMAP,
            Self::Postgres => POSTGRES,
        }
    }

    pub(crate) fn port(self) -> u16 {
        match self {
            Self::Smtp => 25,
            Self::Imap => 143,
            Self::Postgres => 5432,
        }
    }
}
