//! The settings as flags, which the commands and the library share.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
    sync::OnceLock,
};

use super::{Config, Files, Heading, Key, Scenario, Setting, Terminal, value::Syntax};
use crate::{
    base::{
        error::{Error, Result},
        text::named_enum,
        units::Nanos,
    },
    model::network::Transport,
    tls::dissect::Version,
};

named_enum! {
    /// The flags that name a file which other flags or arguments need.
    FileFlag {
        Config = "config",
        PasswordFile = "password-file",
        KeyLog = "keylog",
        Programs = "programs",
    }
}

/// The arguments of each flag that was given, not yet parsed: some name files.
#[derive(Default)]
pub(crate) struct ScenarioFlags {
    given: BTreeMap<Key, Vec<OsString>>,
    pub(crate) key_log: Option<PathBuf>,
    password_file: Option<PathBuf>,
    programs: Vec<PathBuf>,
    config_file: Option<PathBuf>,
    config: OnceLock<Result<Config>>,
}

/// One of several scenarios that a command was given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variant {
    pub(crate) scenario: Scenario,
    /// The settings that set it apart from the others.
    pub(crate) own: Vec<Setting>,
}

impl Variant {
    /// The flags that set it apart.
    pub(crate) fn label(&self) -> String {
        self.own.iter().flat_map(Setting::words).collect::<Vec<_>>().join(" ")
    }
}

impl ScenarioFlags {
    /// The flags in these words, as if they followed a command.
    pub(crate) fn parse(words: Vec<OsString>) -> Result<Self> {
        let (mut flags, mut parser) = (Self::default(), lexopt::Parser::from_args(words));
        while let Some(word) = parser.next().map_err(Error::usage)? {
            let name = if let lexopt::Arg::Long(name) = word { name } else { "" };
            let file = FileFlag::ALL.iter().find(|flag| flag.name() == name);
            match (Key::ALL.iter().find(|key| key.name() == name), file) {
                (Some(&key), _) if key.declaration().syntax == Syntax::Switch => {
                    flags.add(key, parser.optional_value().unwrap_or("on".into()));
                }
                (Some(&key), _) => flags.add(key, parser.value().map_err(Error::usage)?),
                (None, Some(&flag)) => flags.add_file(flag, parser.value().map_err(Error::usage)?.into()),
                (None, None) => return Err(Error::usage(word.unexpected())),
            }
        }
        Ok(flags)
    }

    pub(crate) fn add(&mut self, key: Key, argument: OsString) {
        self.given.entry(key).or_default().push(argument);
    }

    pub(crate) fn add_file(&mut self, flag: FileFlag, path: PathBuf) {
        match flag {
            FileFlag::Config => self.config_file = Some(path),
            FileFlag::PasswordFile => self.password_file = Some(path),
            FileFlag::KeyLog => self.key_log = Some(path),
            FileFlag::Programs => self.programs.push(path),
        }
    }

    /// What reads the files that these and other arguments name.
    pub(crate) fn files(&self, terminal: Option<Terminal>) -> Result<Files> {
        let mut files = Files::new(terminal, self.password_file.as_deref())?;
        self.programs.iter().try_for_each(|path| files.add_programs(path))?;
        files.key_log.clone_from(&self.key_log);
        Ok(files)
    }

    /// The flags that another command needs to read the same files.
    pub(crate) fn file_words(&self) -> Vec<String> {
        let programs = self.programs.iter().map(|path| (FileFlag::Programs, path));
        let others = [(FileFlag::PasswordFile, &self.password_file), (FileFlag::KeyLog, &self.key_log)];
        let all = programs.chain(others.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?))));
        all.flat_map(|(flag, path)| [format!("--{flag}"), path.display().to_string()]).collect()
    }

    /// What `--config` names; empty without it.
    pub(crate) fn config(&self, files: &Files) -> Result<&Config> {
        let read = || self.config_file.as_deref().map_or_else(|| Ok(Config::default()), |it| Config::read(it, files));
        self.config.get_or_init(read).as_ref().map_err(Error::clone)
    }

    /// The one scenario that the flags describe, validated. Its `given` lists them.
    pub(crate) fn scenario(&self, files: &Files) -> Result<Scenario> {
        let settings = self.settings(files)?;
        self.check_effect(&settings)?;
        let scenario = Scenario::default().with(&settings);
        scenario.validate()?;
        Ok(scenario)
    }

    /// One value for each flag that was given.
    pub(crate) fn settings(&self, files: &Files) -> Result<Vec<Setting>> {
        let axes = self.values(false, files, &[])?;
        Ok(axes.into_iter().flatten().collect())
    }

    /// A scenario for each combination of the values of `varied`. Every other flag has one value.
    pub(crate) fn variants(&self, varied: &[Key], files: &Files) -> Result<Vec<Variant>> {
        let axes = self.values(false, files, varied)?;
        self.check_effect(&axes.concat())?;
        Self::combine(axes)
    }

    /// A scenario for each combination of one value from each of `axes`.
    pub(crate) fn combine(axes: Vec<Vec<Setting>>) -> Result<Vec<Variant>> {
        const MAX_VARIANTS: usize = 1_000;
        if axes.iter().fold(1, |product: usize, axis| product.saturating_mul(axis.len())) > MAX_VARIANTS {
            return Err(Error::limit(format!("the lists come to more than {MAX_VARIANTS} scenarios")));
        }
        let mut variants = vec![Variant::default()];
        for axis in axes {
            let with = |variant: &Variant, setting: &Setting| Variant {
                scenario: variant.scenario.with([setting]),
                own: variant.own.iter().chain((axis.len() > 1).then_some(setting)).cloned().collect(),
            };
            variants = variants.iter().flat_map(|variant| axis.iter().map(|setting| with(variant, setting))).collect();
        }
        variants.iter().try_for_each(|variant| variant.scenario.validate())?;
        Ok(variants)
    }

    /// All values of each flag that was given, for a sweep.
    pub(crate) fn axes(&self, files: &Files) -> Result<Vec<Vec<Setting>>> {
        let axes = self.values(true, files, Key::ALL)?;
        self.check_effect(&axes.concat()).map(|()| axes)
    }

    /// Refuses a flag that belongs to a transport which none of the scenarios has. A settings file may serve others.
    fn check_effect(&self, all: &[Setting]) -> Result<()> {
        Self::check_effect_of(self.given.keys().copied(), all)
    }

    pub(super) fn check_effect_of(mut given: impl Iterator<Item = Key>, all: &[Setting]) -> Result<()> {
        const OF_TCP: [Key; 7] = [
            Key::ClientTcp,
            Key::ClientMss,
            Key::ClientTimestamps,
            Key::ClientSack,
            Key::ClientSendBuffer,
            Key::ClientAckDelay,
            Key::ClientTimeout,
        ];
        let is_unset = |key| all.iter().all(|setting| setting.key() != key);
        let has = |transport| all.contains(&Setting::Transport(transport));
        let has_tcp = has(Transport::Tcp) || is_unset(Key::Transport);
        // An analysis of TCP with TLS 1.3 has a line on QUIC.
        let has_quic =
            has(Transport::Quic) || has_tcp && (is_unset(Key::Tls) || all.contains(&Setting::Tls(Version::Tls13)));
        let lacks = |key: &Key| match key.declaration().heading {
            Heading::Eap => (!has(Transport::EapTls)).then_some(Transport::EapTls),
            Heading::Quic => (!has_quic).then_some(Transport::Quic),
            _ => (OF_TCP.contains(key) && !has_tcp).then_some(Transport::Tcp),
        };
        let idle = given.find_map(|key| Some(format!("{key} changes nothing without --transport {}", lacks(&key)?)));
        idle.map_or(Ok(()), |cause| Err(Error::usage(cause)))
    }

    /// One value for each flag, and all that `keys` were given.
    pub(crate) fn with_several(&self, keys: &[Key], files: &Files) -> Result<Vec<Setting>> {
        let all = self.values(true, files, keys)?.concat();
        self.check_effect(&all).map(|()| all)
    }

    /// Only the flags in `varied` may have several values.
    fn values(&self, add_up: bool, files: &Files, varied: &[Key]) -> Result<Vec<Vec<Setting>>> {
        let parse = |key: Key, arguments: &[OsString], add_up| {
            let arguments: Vec<&OsStr> = arguments.iter().map(OsString::as_os_str).collect();
            let values = (key.declaration().parse)(&arguments, add_up, files)?;
            if values.len() > 1 && !varied.contains(&key) {
                return Err(Error::usage(format!(
                    "{key} takes one value here: `certflight sweep` takes lists and ranges"
                )));
            }
            Ok(values)
        };
        let config = self.config(files)?;
        let mut values = BTreeMap::new();
        for (&key, arguments) in &self.given {
            values.insert(key, parse(key, arguments, add_up)?);
        }
        let given: Vec<Setting> = values.values().flatten().cloned().collect();
        for (&key, line) in config.scenario.iter().filter(|&(&key, _)| !given.iter().any(|it| it.decides(key))) {
            values.insert(key, parse(key, &line.arguments, true).map_err(|error| error.at(&line.place))?);
        }
        Ok(values.into_values().collect())
    }
}

impl Setting {
    /// Whether it sets what `key` sets. On the command line it then overrides that key in a settings file.
    pub(super) fn decides(&self, key: Key) -> bool {
        key == self.key()
            || match self {
                Self::Path(preset) => preset.meaning().split(' ').any(|word| word == key.to_string()),
                Self::Stack(_) => matches!(key, Key::Client | Key::Server),
                _ => false,
            }
    }
}

impl Scenario {
    /// That of `--rtt`, or of a `--path` that has one.
    pub(crate) fn given_rtt(&self) -> Option<Nanos> {
        self.given.iter().any(|setting| setting.decides(Key::Rtt)).then_some(self.network.rtt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(words: impl IntoIterator<Item = impl Into<OsString>>) -> Vec<Setting> {
        let flags = ScenarioFlags::parse(words.into_iter().map(Into::into).collect()).unwrap();
        flags.settings(&Files::default()).unwrap()
    }

    #[test]
    fn a_setting_is_read_back_from_its_own_words() {
        let given = settings(
            "--to leaf=p256,ca=mldsa44 --omit root --omit duplicates --rate unlimited --compress none --rtt 1.5ms --nagle \
             --ipv6=off --drop s1 --drop c2 --loss 0.5% --mtu 1280 --mtu 1400 --staple 500 --tickets 1 --sni a.example"
                .split(' '),
        );
        assert_eq!(given.len(), 13);
        assert_eq!(settings(given.iter().flat_map(Setting::words)), given);
    }
}
