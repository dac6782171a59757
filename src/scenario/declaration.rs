//! What a row of `setting.rs` declares, and the two types that the rows make: [`Key`] and [`Setting`].

use std::{ffi::OsStr, fmt};

use super::{Files, Key, Setting, value::Syntax};
use crate::base::{error::Result, text::named_enum};

named_enum! {
    /// Where the help lists a setting.
    Heading {
        Certificates = "Chain",
        Tls = "TLS",
        Network = "Network",
        Hosts = "Hosts",
        Quic = "QUIC",
        Eap = "EAP-TLS",
        Application = "Application",
    }
}

/// The earliest stage of the work that a setting changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Chain,
    Handshake,
    Network,
}

/// What a setting means to a replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InReplay {
    /// It replaces an input of the model.
    Model,
    /// It describes a migration.
    Change,
    /// It picks connections.
    Selection,
    /// The capture itself has the answer.
    Observed,
}

/// All that is known of a setting before it has a value.
pub(crate) struct Declaration {
    /// With its dashes.
    pub(crate) flag: &'static str,
    pub(crate) value_name: &'static str,
    pub(crate) help: &'static str,
    pub(crate) heading: Heading,
    pub(crate) reach: Reach,
    pub(crate) in_replay: InReplay,
    /// Settings without which it would silently do nothing.
    pub(super) needs: &'static [Key],
    pub(crate) syntax: Syntax,
    /// The values that the flag's occurrences stand for. With `true`, a later occurrence adds to the earlier ones.
    pub(super) parse: fn(&[&OsStr], bool, &Files) -> Result<Vec<Setting>>,
}

macro_rules! settings {
    ($(
        #[doc = $help:literal]
        $key:ident($value:ty) $name:literal $value_name:literal, $heading:ident, $reach:ident, $in_replay:ident,
        $(needs $needed:ident,)* |$scenario:ident, $given:ident| $effect:expr;
    )+) => {
        /// A setting, without its value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Key {
            $($key,)+
        }

        /// A setting with its value. Sweep axes, fixes and replay's overrides are all made of these.
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) enum Setting {
            $($key($value),)+
        }

        impl Key {
            pub(crate) const ALL: &[Self] = &[$(Self::$key),+];

            pub(crate) const fn declaration(self) -> &'static super::Declaration {
                match self {
                    $(Self::$key => &super::Declaration {
                        flag: concat!("--", $name),
                        value_name: $value_name,
                        help: $help,
                        heading: $heading,
                        reach: Reach::$reach,
                        in_replay: $in_replay,
                        needs: &[$(Key::$needed),*],
                        syntax: <$value as super::value::Value>::SYNTAX,
                        parse: |arguments, adds_up, files| {
                            let values = super::value::parse_all(Key::$key, arguments, adds_up, files)?;
                            Ok(values.into_iter().map(Setting::$key).collect())
                        },
                    },)+
                }
            }
        }

        impl Setting {
            pub(crate) const fn key(&self) -> Key {
                match self {
                    $(Self::$key(_) => Key::$key,)+
                }
            }

            /// The value as the flag takes it; `on` or `off` for a switch.
            pub(crate) fn value(&self) -> String {
                match self {
                    $(Self::$key(value) => super::value::Value::word(value),)+
                }
            }

            pub(super) fn apply(&self, scenario: &mut super::Scenario) {
                match self.clone() {
                    $(Self::$key($given) => {
                        let $scenario = scenario;
                        $effect;
                    })+
                }
            }
        }
    };
}
pub(super) use settings;

impl Key {
    /// The flag without its dashes, such as `initcwnd`.
    pub(crate) fn name(self) -> &'static str {
        let flag = self.declaration().flag;
        flag.strip_prefix("--").unwrap_or(flag)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.declaration().flag)
    }
}

impl Setting {
    pub(crate) fn reach(&self) -> Reach {
        self.key().declaration().reach
    }

    pub(crate) fn in_replay(&self) -> InReplay {
        self.key().declaration().in_replay
    }

    /// Whether it describes a host's TCP or congestion control.
    pub(super) fn is_of_host(&self) -> bool {
        self.key().declaration().heading == Heading::Hosts && self.reach() == Reach::Network
    }

    /// The command-line words that give this setting.
    pub(crate) fn words(&self) -> Vec<String> {
        let (key, value) = (self.key(), self.value());
        match key.declaration().syntax {
            Syntax::Switch if value == "on" => vec![key.to_string()],
            Syntax::Switch => vec![format!("{key}={value}")],
            _ => vec![key.to_string(), value],
        }
    }
}
