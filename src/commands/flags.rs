//! The scenario's flags on the command line.

use std::ffi::OsString;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use crate::scenario::{FileFlag, Heading, Key, ScenarioFlags, value::Syntax};

impl clap::Args for ScenarioFlags {
    fn augment_args(command: Command) -> Command {
        let mut keys = Key::ALL.to_vec();
        keys.sort_by_key(|key| key.declaration().heading);
        let [config, rest @ ..] =
            [FileFlag::Config, FileFlag::PasswordFile, FileFlag::KeyLog, FileFlag::Programs].map(file);
        command.arg(config).args(keys.into_iter().map(argument)).args(rest)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn file(flag: FileFlag) -> Arg {
    let (heading, help) = match flag {
        FileFlag::Config => (None, "Take scenario flags and gates from a TOML file; the command line overrides it"),
        FileFlag::PasswordFile => (Some(Heading::Certificates), "The password of a PKCS#12 file"),
        FileFlag::KeyLog => (
            Some(Heading::Certificates),
            "A capture's TLS secrets, as SSLKEYLOGFILE writes them; those inside a pcapng file are used anyway",
        ),
        FileFlag::Programs => (Some(Heading::Tls), "Clients and servers of your own, for --client and --server"),
    };
    repeatable(flag.name()).value_name("FILE").help(help).help_heading(heading.map(Heading::name))
}

fn argument(key: Key) -> Arg {
    let declared = key.declaration();
    let argument = repeatable(key.name()).value_name(declared.value_name).help(declared.help.trim());
    match declared.syntax {
        Syntax::Switch => argument.num_args(0..=1).require_equals(true).default_missing_value("on"),
        Syntax::List | Syntax::Parts | Syntax::Single => argument,
    }
    .help_heading(declared.heading.name())
}

fn repeatable(name: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::Append).value_parser(value_parser!(OsString))
}

impl clap::FromArgMatches for ScenarioFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (mut flags, values) =
            (Self::default(), |name| matches.get_many::<OsString>(name).into_iter().flatten().cloned());
        Key::ALL.iter().for_each(|&key| values(key.name()).for_each(|value| flags.add(key, value)));
        FileFlag::ALL.iter().for_each(|&flag| values(flag.name()).for_each(|path| flags.add_file(flag, path.into())));
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
