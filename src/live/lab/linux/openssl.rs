//! `openssl s_server` and `openssl s_client` as the lab's peers.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    LabPeers, Pair, START_TIMEOUT, ThreadJob,
    process::{MemoryFile, Process},
    signal::{Signals, wait},
};
use crate::{
    base::error::{Error, Result},
    live::{
        lab::{Experiment, KeySource, credential::Credential},
        peer,
    },
    model::network::{BySide, Side},
    pki::{algorithm::Group, chain::Chain},
};

/// The first release with ML-DSA and ML-KEM.
const MIN_VERSION: (u32, u32) = (3, 5);

/// Nothing from the machine's trust store or the build's options.
const COMMON_WORDS: [&str; 6] =
    ["-tls1_3", "-no-CAfile", "-no-CApath", "-no-CAstore", "-no_tx_cert_comp", "-no_rx_cert_comp"];

pub(super) struct OpenSsl<'a> {
    experiment: &'a Experiment<'a>,
    program: PathBuf,
    version: String,
    arguments: BySide<ProgramArguments>,
    key_log: String,
}

/// A command line, with the files that it names.
#[derive(Default)]
struct ProgramArguments {
    words: Vec<String>,
    files: Vec<MemoryFile>,
}

impl<'a> OpenSsl<'a> {
    pub(super) fn new(experiment: &'a Experiment<'a>) -> Result<Self> {
        let program = experiment.settings.openssl.clone().unwrap_or_else(|| "openssl".into());
        let version = version(&program).map_err(|error| error.at(program.display()))?;
        let mut arguments = BySide::<ProgramArguments>::default();
        arguments[Side::Server] = server_arguments(experiment)?;
        arguments[Side::Client] = client_arguments(experiment)?;
        let key_log = arguments[Side::Client].file("-keylogfile", b"")?;
        Ok(Self { experiment, program, version, arguments, key_log })
    }

    fn start(&self, side: Side, words: &[&str]) -> Result<Process> {
        let arguments = &self.arguments[side];
        let mut command = Command::new(&self.program);
        command.args(words).args(COMMON_WORDS).args(&arguments.words).env("OPENSSL_CONF", "/dev/null");
        Ok(Process::start(command, &arguments.files, self.experiment.network.hosts[side].nagle)?)
    }

    fn listen(&self, address: SocketAddr) -> Result<ThreadJob<'_>> {
        let mut server = self.start(Side::Server, &["s_server", "-naccept", "1", "-accept", &address.to_string()])?;
        while !server.said.contains("ACCEPT") {
            if !wait(&mut [server.speaks()], Some(START_TIMEOUT.into()))? || !server.listen()? {
                return Err(complaint(&server).at("the server did not start"));
            }
        }
        server.hurry();
        Ok(Box::new(|signals| follow(server, signals)))
    }

    fn connect(&self, addresses: BySide<SocketAddr>, signals: &Signals) -> Result<()> {
        let [own, server] = Side::BOTH.map(|side| addresses[side].to_string());
        let client = self.start(Side::Client, &["s_client", "-brief", "-bind", &own, "-connect", &server])?;
        wait(&mut [signals.started.raised(), signals.stop.raised(), client.speaks()], None)?;
        client.hurry();
        follow(client, signals)
    }
}

impl LabPeers for OpenSsl<'_> {
    fn name(&self) -> String {
        self.version.clone()
    }

    fn key_source(&self, side: Side) -> Option<KeySource> {
        self.experiment.credential(side).map(Credential::source)
    }

    fn pair(&self, addresses: BySide<SocketAddr>) -> Result<Pair<'_>> {
        Ok(Pair {
            listen: Box::new(move || self.listen(addresses[Side::Server])),
            client: Box::new(move |signals| self.connect(addresses, signals)),
        })
    }

    fn keys(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.key_log)?)
    }
}

/// Such as `OpenSSL 3.6.5`, if that is recent enough.
fn version(program: &Path) -> Result<String> {
    let (major, minor) = MIN_VERSION;
    let unfit = |found: String| {
        Error::environment(format!("{found}; the lab needs OpenSSL {major}.{minor} or later, on PATH or as --openssl"))
    };
    let output = Command::new(program).arg("version").output().map_err(|cause| unfit(cause.to_string()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let name = text.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
    let mut numbers = name.strip_prefix("OpenSSL ").unwrap_or_default().split('.').map_while(|part| part.parse().ok());
    match numbers.next().zip(numbers.next()) {
        Some(found) if found >= MIN_VERSION => Ok(name),
        Some(_) => Err(unfit(format!("this is {name}"))),
        None => Err(unfit("this is not OpenSSL".into())),
    }
}

fn server_arguments(experiment: &Experiment<'_>) -> Result<ProgramArguments> {
    let tls = &experiment.tls;
    let mut arguments = ProgramArguments::default();
    arguments.present(&experiment.server)?;
    arguments.add(["-groups", group_name(peer::group(tls))?]);
    if experiment.client.is_some() {
        arguments.add(["-Verify", "100", "-verify_quiet"]);
    }
    if let Some(tickets) = tls.tickets {
        arguments.add(["-num_tickets", &tickets.to_string()]);
    }
    if let Some(staple) = &tls.staple {
        arguments.file("-status_file", staple)?;
    }
    Ok(arguments)
}

fn client_arguments(experiment: &Experiment<'_>) -> Result<ProgramArguments> {
    let tls = &experiment.tls;
    let mut arguments = ProgramArguments::default();
    if let Some(client) = &experiment.client {
        arguments.present(client).map_err(|error| error.at("the client's chain"))?;
    }
    // Only the first group gets a key share.
    let first = if peer::retries(tls) { "X25519:" } else { "" };
    arguments.add(["-verify_quiet", "-groups", &format!("{first}{}", group_name(peer::group(tls))?)]);
    match &tls.server_name {
        Some(name) => arguments.add(["-servername", name]),
        None => arguments.add(["-noservername"]),
    }
    if tls.staple.is_some() {
        arguments.add(["-status"]);
    }
    if !experiment.hello_padding.is_empty() {
        arguments.add(["-alpn", &String::from_utf8_lossy(&experiment.hello_padding.join(&b','))]);
    }
    Ok(arguments)
}

/// OpenSSL knows a group by its IANA name, as the catalogue does.
fn group_name(group: Group) -> Result<&'static str> {
    group.code_point.map(|_| group.name).ok_or_else(|| Error::usage(format!("--kex: OpenSSL has no {group}")))
}

impl ProgramArguments {
    fn add<const N: usize>(&mut self, words: [&str; N]) {
        self.words.extend(words.map(String::from));
    }

    /// Adds `flag` with a file of this content, and returns the file's path.
    fn file(&mut self, flag: &str, content: &[u8]) -> Result<String> {
        let path = self.files.push_mut(MemoryFile::new(content)?).path();
        self.add([flag, &path]);
        Ok(path)
    }

    fn present(&mut self, credential: &Credential) -> Result<()> {
        let Credential { chain, key, .. } = credential;
        let key = key.as_ref().ok_or_else(|| {
            Error::usage(format!("OpenSSL cannot sign with {}: use --stack rustls", chain.leaf().key_algorithm_name()))
        })?;
        let [first, rest @ ..] = chain.certificates() else { return Ok(()) };
        if first != chain.leaf() {
            return Err(Error::usage("OpenSSL sends only a chain whose leaf stands first: use --stack rustls"));
        }
        self.add(["-certform", "DER", "-keyform", "DER"]);
        self.file("-cert", first.der())?;
        self.file("-key", key.der())?;
        if !rest.is_empty() {
            let rest = Chain::from_ders(rest.iter().map(|certificate| certificate.der().to_vec()).collect())?;
            self.file("-cert_chain", rest.to_pem().as_bytes())?;
        }
        Ok(())
    }
}

/// Reads what a peer prints until the trial is over. `s_server` names the cipher once its handshake is done.
fn follow(mut program: Process, signals: &Signals) -> Result<()> {
    while signals.wait_for(program.speaks(), None)? {
        if !program.listen()? {
            return Err(complaint(&program));
        }
        if program.said.contains("CIPHER is ") {
            signals.completed.raise();
        }
    }
    Ok(())
}

/// The reason of the first line of OpenSSL's error stack (`id:error:code:library:function:reason:file:line:`),
/// or else its first words.
fn complaint(program: &Process) -> Error {
    let lines = || program.said.lines().filter(|line| !line.trim().is_empty());
    let reason = lines().find_map(|line| line.split_once(":error:")?.1.split(':').nth(3));
    Error::input(format!("openssl: {}", reason.or(lines().next()).unwrap_or("no answer")))
}
