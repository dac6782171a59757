//! Clients and servers.

use std::{fmt, io::Read, str::FromStr};

use crate::{
    Error,
    model::network::Side,
    scenario::{FromFile, captured_client},
    tls::program::{Catalogue, Program},
};

/// A real client with default settings. Any that `certflight programs` lists can be parsed from a name such as
/// `chrome@156`.
#[derive(Clone, Debug)]
pub struct Client(pub(super) FromFile<Program>);

/// A real server with default settings, parsed from a name such as `nginx` or `nginx@1.24+openssl@3.0`.
#[derive(Clone, Debug)]
pub struct Server(pub(super) FromFile<Program>);

impl Client {
    /// The client of a capture's first handshake. It is assumed to verify just what it offers.
    pub fn from_capture(capture: impl Read) -> Result<Self, Error> {
        captured_client(capture).map(|program| Self(FromFile::named(program.name.clone(), program)))
    }
}

fn find(spelling: &str, role: Side) -> Result<FromFile<Program>, Error> {
    let program = Catalogue::built_in().find(spelling).map_err(Error::usage)?;
    program.check_role(role)?;
    Ok(FromFile::named(spelling, program))
}

macro_rules! by_spelling {
    ($($role:ident),+) => {$(
        impl FromStr for $role {
            type Err = Error;

            fn from_str(spelling: &str) -> Result<Self, Error> {
                find(spelling, Side::$role).map(Self)
            }
        }

        /// Its title, such as `nginx 1.31 on OpenSSL 3.6`.
        impl fmt::Display for $role {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.value.fmt(f)
            }
        }
    )+};
}
by_spelling!(Client, Server);
