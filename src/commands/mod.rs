//! The command line: one folder for each command.
//!
//! In each, `mod.rs` has the arguments and the exit status, and `view` turns the report of its task into a document or
//! CSV. `flags` has the scenario's flags, and `input`, `emit` and `new_file` the files and streams of them all.

pub(crate) mod algorithms;
pub(crate) mod analyze;
pub(crate) mod build;

mod choose;
mod emit;
mod fixes;
mod flags;
mod help;
mod impact;
mod input;
mod interrupt;
pub(crate) mod lab;
mod learn;
pub(crate) mod measure;
mod new_file;
mod programs;
pub(crate) mod replay;
mod rollout;
mod schema;
pub(crate) mod sweep;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::base::error::{ErrorKind, Result};

/// What post-quantum certificates do to a TLS or QUIC handshake, packet by packet.
#[derive(Parser)]
#[command(version, args_override_self = true, max_term_width = 110)]
#[command(
    after_help = "Exit status: 0 done, 1 a requested check failed, 2 bad usage or input, 3 this machine lacks something."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    /// Whether a chain connects, what it costs, and what to do about it
    Analyze(analyze::Arguments),
    /// What a change of algorithms does to your visitors: who fails, who gets slower, and by how much
    Impact(impact::Arguments),
    /// The strongest algorithms that connect and cost no round trip
    Choose(choose::Arguments),
    /// A safe order in which to move an estate of services to new algorithms
    Rollout(rollout::Arguments),
    /// Issue a real chain with its key
    Build(build::Arguments),
    /// Simulate a grid of scenarios, with many trials under loss
    Sweep(sweep::Arguments),
    /// Read the handshakes of a capture, compare them with the model and explain their time
    Replay(replay::Arguments),
    /// Run a scenario through the real kernel, capture it and replay that
    Lab(lab::Arguments),
    /// Time the cryptography on this machine and write a device profile
    Measure(measure::Arguments),
    /// List the signature algorithms and key exchange groups
    Algorithms(algorithms::Arguments),
    /// List the clients and servers that are known, with the source of each value
    Programs(programs::Arguments),
    /// Run a real client or server on loopback, and write its description for --programs
    Learn(learn::Arguments),
    /// Print the JSON Schema of a report or of a file, for scripts and editors
    Schema { kind: schema::Kind },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page of certflight or of one command
    Man { command: Option<String> },
}

/// How a command that ran to its end went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Done = 0,
    CheckFailed = 1,
    /// Some of many inputs were bad; they were reported and the rest went on.
    BadInput = 2,
}

/// Runs the `certflight` command with this process's arguments.
pub fn run_cli() -> ExitCode {
    let arguments = Arguments::from_arg_matches(&command_line().get_matches()).unwrap_or_else(|error| error.exit());
    match run(arguments.command) {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            emit::error(&error);
            ExitCode::from(if error.kind() == ErrorKind::Environment { 3 } else { 2 })
        }
    }
}

fn command_line() -> clap::Command {
    help::shortened(Arguments::command())
}

fn run(command: Command) -> Result<Status> {
    match command {
        Command::Analyze(arguments) => analyze::run(arguments),
        Command::Impact(arguments) => impact::run(arguments),
        Command::Choose(arguments) => choose::run(arguments),
        Command::Rollout(arguments) => rollout::run(arguments),
        Command::Build(arguments) => build::run(arguments),
        Command::Sweep(arguments) => sweep::run(arguments),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Lab(arguments) => lab::run(arguments),
        Command::Measure(arguments) => measure::run(arguments),
        Command::Algorithms(arguments) => algorithms::run(arguments),
        Command::Programs(arguments) => programs::run(arguments),
        Command::Learn(arguments) => learn::run(arguments),
        Command::Schema { kind } => schema::run(kind),
        Command::Completions { shell } => completions(shell),
        Command::Man { command } => manual(command.as_deref()),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "certflight", &mut script);
    emit::data(|out| out.write_all(&script))?;
    Ok(Status::Done)
}

fn manual(name: Option<&str>) -> Result<Status> {
    let mut root = command_line();
    root.build();
    let command = match name {
        Some(name) => root.find_subcommand(name).cloned(),
        None => Some(root),
    };
    let command = command.ok_or_else(|| crate::Error::usage("no such command: see `certflight --help`"))?;
    emit::data(|out| clap_mangen::Man::new(command).render(out))?;
    Ok(Status::Done)
}
