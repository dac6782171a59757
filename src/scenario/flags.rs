//! The settings as flags, which the commands and the library share.

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::{Files, Key, Scenario, Setting, Terminal, declaration::Heading, value::Syntax};
use crate::base::error::{Error, Result};

const PASSWORD_FILE: &str = "password-file";
const PROGRAMS: &str = "programs";

/// The arguments of each flag that was given, not yet parsed: some name files.
pub(crate) struct ScenarioFlags {
    given: Vec<(Key, Vec<OsString>)>,
    password_file: Option<PathBuf>,
    programs: Vec<PathBuf>,
}

impl clap::Args for ScenarioFlags {
    fn augment_args(command: Command) -> Command {
        let mut keys = Key::ALL.to_vec();
        keys.sort_by_key(|key| key.declaration().heading);
        let password =
            Arg::new(PASSWORD_FILE).long(PASSWORD_FILE).value_name("FILE").value_parser(value_parser!(PathBuf));
        let password = password.help("The password of a PKCS#12 file").help_heading(Heading::Certificates.name());
        let programs = Arg::new(PROGRAMS).long(PROGRAMS).value_name("FILE").value_parser(value_parser!(PathBuf));
        let programs =
            programs.action(ArgAction::Append).help("Clients and servers of your own, for --client and --server");
        command.args(keys.into_iter().map(argument)).arg(password).arg(programs.help_heading(Heading::Tls.name()))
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
        matches.and_then(|matches| clap::FromArgMatches::from_arg_matches(&matches)).map_err(|error| {
            Error::usage(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
        })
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

    /// The one scenario that the flags describe, validated. Its `given` lists them.
    pub(crate) fn scenario(&self, files: &Files) -> Result<Scenario> {
        let scenario = Scenario::default().with(&self.settings(files)?);
        scenario.validate()?;
        Ok(scenario)
    }

    /// One value for each flag that was given.
    pub(crate) fn settings(&self, files: &Files) -> Result<Vec<Setting>> {
        let single = |mut axis: Vec<Setting>| match axis.len() {
            1 => Ok(axis.remove(0)),
            _ => Err(Error::usage(format!(
                "{} takes one value here: `certflight sweep` takes lists and ranges",
                axis[0].key()
            ))),
        };
        self.values(false, files)?.into_iter().map(single).collect()
    }

    /// All values of each flag that was given, for a sweep.
    pub(crate) fn axes(&self, files: &Files) -> Result<Vec<Vec<Setting>>> {
        self.values(true, files)
    }

    fn values(&self, add_up: bool, files: &Files) -> Result<Vec<Vec<Setting>>> {
        let values = |(key, arguments): &(Key, Vec<OsString>)| {
            let arguments: Vec<&OsStr> = arguments.iter().map(OsString::as_os_str).collect();
            (key.declaration().parse)(&arguments, add_up, files)
        };
        self.given.iter().map(values).collect()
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
