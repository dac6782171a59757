//! The settings as flags, which the commands and the library share.

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
    sync::OnceLock,
};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::{Config, Files, Key, Scenario, Setting, Terminal, declaration::Heading, value::Syntax};
use crate::base::error::{Error, Result};

const PASSWORD_FILE: &str = "password-file";
const PROGRAMS: &str = "programs";
const CONFIG: &str = "config";

/// The arguments of each flag that was given, not yet parsed: some name files.
pub(crate) struct ScenarioFlags {
    given: Vec<(Key, Vec<OsString>)>,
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

impl clap::Args for ScenarioFlags {
    fn augment_args(command: Command) -> Command {
        let mut keys = Key::ALL.to_vec();
        keys.sort_by_key(|key| key.declaration().heading);
        let file = |name| Arg::new(name).long(name).value_name("FILE").value_parser(value_parser!(PathBuf));
        let password = file(PASSWORD_FILE).help("The password of a PKCS#12 file");
        let config = file(CONFIG).help("Take scenario flags and gates from a TOML file; the command line overrides it");
        let command = command.arg(config.help_heading(None)).args(keys.into_iter().map(argument));
        let programs =
            file(PROGRAMS).action(ArgAction::Append).help("Clients and servers of your own, for --client and --server");
        command.arg(password.help_heading(Heading::Certificates.name())).arg(programs.help_heading(Heading::Tls.name()))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn argument(key: Key) -> Arg {
    let declared = key.declaration();
    let argument = Arg::new(key.name()).long(key.name()).value_name(declared.value_name).help(declared.help.trim());
    let argument =
        argument.help_heading(declared.heading.name()).action(ArgAction::Append).value_parser(value_parser!(OsString));
    match declared.syntax {
        Syntax::Switch => argument.num_args(0..=1).require_equals(true).default_missing_value("on"),
        Syntax::List | Syntax::Parts | Syntax::Single => argument,
    }
}

impl clap::FromArgMatches for ScenarioFlags {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let arguments = |&key: &Key| Some((key, matches.get_many(key.name())?.cloned().collect()));
        Ok(Self {
            given: Key::ALL.iter().filter_map(arguments).collect(),
            password_file: matches.get_one(PASSWORD_FILE).cloned(),
            programs: matches.get_many(PROGRAMS).into_iter().flatten().cloned().collect(),
            config_file: matches.get_one(CONFIG).cloned(),
            config: OnceLock::new(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl ScenarioFlags {
    /// The flags in these words, as if they followed a command.
    pub(crate) fn parse(words: Vec<OsString>) -> Result<Self> {
        let command = Command::new("certflight").no_binary_name(true).args_override_self(true).disable_help_flag(true);
        let matches = <Self as clap::Args>::augment_args(command).try_get_matches_from(words);
        matches
            .and_then(|matches| clap::FromArgMatches::from_arg_matches(&matches))
            .map_err(|error| Error::of_arguments(&error))
    }

    pub(crate) fn has_programs(&self) -> bool {
        !self.programs.is_empty()
    }

    /// What reads the files that these and other arguments name.
    pub(crate) fn files(&self, terminal: Option<Terminal>) -> Result<Files> {
        let mut files = Files::new(terminal, self.password_file.as_deref())?;
        self.programs.iter().try_for_each(|path| files.add_programs(path))?;
        Ok(files)
    }

    /// What `--config` names; empty without it.
    pub(crate) fn config(&self, files: &Files) -> Result<&Config> {
        let read = || self.config_file.as_deref().map_or_else(|| Ok(Config::default()), |it| Config::read(it, files));
        self.config.get_or_init(read).as_ref().map_err(Error::clone)
    }

    /// The one scenario that the flags describe, validated. Its `given` lists them.
    pub(crate) fn scenario(&self, files: &Files) -> Result<Scenario> {
        let scenario = Scenario::default().with(&self.settings(files)?);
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
        Self::combine(self.values(false, files, varied)?)
    }

    /// A scenario for each combination of one value from each of `axes`.
    pub(crate) fn combine(axes: Vec<Vec<Setting>>) -> Result<Vec<Variant>> {
        const MOST_VARIANTS: usize = 1_000;
        if axes.iter().fold(1, |product: usize, axis| product.saturating_mul(axis.len())) > MOST_VARIANTS {
            return Err(Error::limit(format!("the lists come to more than {MOST_VARIANTS} scenarios")));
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
        self.values(true, files, Key::ALL)
    }

    /// One value for each flag, and all that `key` was given.
    pub(crate) fn with_several(&self, key: Key, files: &Files) -> Result<(Vec<Setting>, Vec<Setting>)> {
        Ok(self.values(true, files, &[key])?.into_iter().flatten().partition(|setting| setting.key() != key))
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
        let values = |&key: &Key| match self.given.iter().find(|(given, _)| *given == key) {
            Some((_, arguments)) => Some(parse(key, arguments, add_up)),
            None => {
                config.scenario.get(&key).map(|it| parse(key, &it.arguments, true).map_err(|error| error.at(&it.place)))
            }
        };
        Key::ALL.iter().filter_map(values).collect()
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
