//! The `lab` command.

pub(crate) mod report;
pub(crate) mod view;
pub(crate) mod work;

use std::path::{Path, PathBuf};

use self::report::Lab;
use super::{Status, emit, input, new_file::NewFile};
use crate::{
    base::{error::Result, text::counted, units::Nanos},
    live::lab::{LabMachine, LabOptions, PrivateKey, Tap},
    model::network::{BySide, QuicStack, Side, Transport, Trial},
    output::Medium,
    pki::algorithm::Group,
    scenario::{Files, FromFile, Key, Scenario, ScenarioFlags, Setting},
    tls::{dissect::Version, program::Program},
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The server's chain: a file, or - for standard input
    chain: PathBuf,
    /// Write the capture here, as pcapng with the TLS secrets embedded
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    /// The leaf's private key, in PEM or DER [default: re-issue the chain at the same sizes]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// The same for --client-chain
    #[arg(long, value_name = "FILE", requires = Key::ClientChain.name())]
    client_key: Option<PathBuf>,
    /// The program for --stack openssl, 3.5 or later [default: from PATH]
    #[arg(long, value_name = "FILE")]
    openssl: Option<PathBuf>,
    /// client, server or between
    #[arg(long, value_name = "PLACE", default_value = "client")]
    capture_at: Tap,
    /// Run this many handshakes side by side, and set their percentiles beside the model's
    #[arg(long, value_name = "N", default_value_t = 1)]
    trials: u32,
    /// Chooses the random losses, as in sweep
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The number of the first trial
    #[arg(long, value_name = "N", default_value_t = 0)]
    trial: u64,
    /// Give a handshake up after this long
    #[arg(long, value_name = "TIME", default_value = "30s")]
    timeout: Nanos,
    /// Exit with status 1 unless the kernel bears out the model
    #[arg(long)]
    check: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scenario: ScenarioFlags,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let files = arguments.scenario.files(input::TERMINAL)?;
    let scenario = with_built_in_peers(&arguments.scenario.scenario(&files)?);

    let chain = files.chain(&arguments.chain)?;
    let settings = arguments.settings(&files)?;
    settings.validate(&scenario)?;
    let file = NewFile::at(&arguments.out, arguments.force)?;
    let machine = LabMachine::claim()?;

    let progress = emit::progress(settings.trials.into(), "handshakes");
    let (report, capture) = work::lab(&machine, &chain, &scenario, &settings, &|| progress.inc(1))?;
    drop(progress);
    let written = file.write(&capture);
    if arguments.json { emit::json(&report) } else { emit::document(&view::document(&report), Medium::Terminal) }?;
    written?;
    warn_of_starvation(&report);
    match report.check() {
        Err(reason) if arguments.check => {
            emit::error(reason);
            Ok(Status::CheckFailed)
        }
        _ => Ok(Status::Done),
    }
}

impl Arguments {
    fn settings(&self, files: &Files) -> Result<LabOptions> {
        let private_key = |path: &Path| PrivateKey::parse(&files.read(path)?).map_err(|error| error.at(path.display()));
        let mut keys = BySide::default();
        keys[Side::Server] = self.key.as_deref().map(private_key).transpose()?;
        keys[Side::Client] = self.client_key.as_deref().map(private_key).transpose()?;
        Ok(LabOptions {
            keys,
            openssl: self.openssl.clone(),
            tap: self.capture_at,
            first: Trial { seed: self.seed, number: self.trial },
            trials: self.trials,
            timeout: self.timeout,
        })
    }
}

/// The settings of the peers that really run, where no flag gives others.
fn with_built_in_peers(scenario: &Scenario) -> Scenario {
    let quinn = match scenario.network.transport {
        Transport::Tcp | Transport::EapTls => None,
        Transport::Quic => Some(Setting::QuicStack(QuicStack::Quinn)),
    };
    let rustls =
        Program::built_in("rustls").filter(|_| Side::BOTH.iter().all(|&side| scenario.programs[side].is_none()));
    let rustls = rustls.map(|program| Setting::Stack(FromFile::named(program.name.clone(), program)));
    let terms = [Setting::Tls(Version::Tls13), Setting::Kex(Group::X25519_MLKEM768)];
    let defaults: Vec<Setting> = rustls.into_iter().chain(quinn).chain(terms).collect();
    scenario.with(defaults.iter().filter(|setting| !scenario.is_given(setting.key())))
}

fn warn_of_starvation(report: &Lab) {
    let Lab { setup, trials, .. } = report;
    let Some(worst) = trials.iter().filter(|trial| trial.starved).map(|trial| trial.lateness_ms).max() else { return };
    let remedy = if setup.real_time_priority { "" } else { ", or as root, which lets the lab take real-time priority" };
    emit::warning(format!(
        "the machine was busy, and the link ran up to {worst} late in {}: run again when it is quiet{remedy}",
        counted(setup.starved_trials, "trial")
    ));
}
