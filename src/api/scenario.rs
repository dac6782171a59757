//! Settings.

use std::{ffi::OsString, time::Duration};

use crate::{
    Error,
    scenario::{self, ScenarioFlags, Setting},
    units::{Bytes, Segments},
};

/// How TLS is set up, and over which network it goes. The default is that of the command without flags.
///
/// An impossible value is reported by the function that is given the scenario.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scenario(pub(super) scenario::Scenario);

impl Scenario {
    /// Sets the round-trip time.
    pub fn rtt(self, rtt: Duration) -> Self {
        self.with(Setting::Rtt(rtt.into()))
    }

    /// Sets the MTU, in IP bytes.
    pub fn mtu(self, bytes: u16) -> Self {
        self.with(Setting::Mtu(Bytes(bytes.into())))
    }

    /// Sets the server's initial congestion window.
    pub fn initcwnd(self, segments: u32) -> Self {
        self.with(Setting::Initcwnd(Segments(segments)))
    }

    /// Applies any of the command's scenario flags, such as `["--to", "ml-dsa-65", "--loss", "1%"]` or
    /// those of a [`Fix`](crate::Fix). A flag that names a file reads it. Standard input (`-`) is refused, and
    /// nobody is asked for a password: `--password-file` gives one.
    pub fn flags(self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Error> {
        let flags = ScenarioFlags::parse(words.into_iter().map(Into::into).collect())?;
        Ok(Self(self.0.with(&flags.settings(&flags.files(None)?)?)))
    }

    fn with(self, setting: Setting) -> Self {
        Self(self.0.with([&setting]))
    }
}
