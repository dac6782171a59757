//! Running the program with given roots and chains, and getting one connection with it.

use std::{
    ffi::OsString,
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream},
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use super::{
    LearnRequest, Reached,
    connection::{Observation, OwnEnd},
    pki::{TestChain, TestPki},
    process::{POLL, Process},
};
use crate::{
    base::{
        error::{Error, Result},
        text::{named_enum, printable},
    },
    model::network::Side,
    pki::chain::{Certificate, pem},
    tasks::build::leaf_name,
};

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// How long a server that has just started may still be without the chain that it was given, as Traefik is.
const SETTLING: Duration = Duration::from_millis(1_500);
/// A server that ends within this time of a silent connection had already stopped serving.
const EXITING: Duration = Duration::from_millis(200);
const QUOTED_LINES: usize = 12;

named_enum! {
    /// What a command may hold.
    Placeholder {
        Port = "{port}",
        Roots = "{roots}",
        Chain = "{chain}",
        Key = "{key}",
        SecondChain = "{second_chain}",
        SecondKey = "{second_key}",
    }
}

pub(super) struct Harness<'a> {
    pub(super) request: &'a LearnRequest<'a>,
    pub(super) pki: TestPki,
    /// A server's. It stands before the folder, so that it ends first.
    process: Option<Process>,
    folder: TempDir,
    own: Vec<TestChain>,
    port: u16,
    listeners: Vec<TcpListener>,
    /// The first device to connect. Others are turned away.
    device: Option<IpAddr>,
}

impl<'a> Harness<'a> {
    pub(super) fn new(request: &'a LearnRequest<'a>) -> Result<Self> {
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = folder.prefix("certflight-").tempdir()?;
        let (process, own, listeners, device) = Default::default();
        let mut harness = Self { request, pki: TestPki::new()?, process, folder, own, port: 0, listeners, device };
        if let Reached::Listening(address) = request.reached {
            harness.listeners.push(TcpListener::bind(address).map_err(|error| Error::from(error).at(address))?);
        }
        let needed = [Placeholder::Port, Placeholder::Chain, Placeholder::Key];
        let needed = &needed[..if request.role == Side::Server { 3 } else { usize::from(!harness.is_listening()) }];
        match needed.iter().find(|&&placeholder| !harness.has(placeholder)) {
            Some(missing) => {
                Err(Error::usage(format!("the command must hold {missing}: see `certflight learn --help`")))
            }
            None => Ok(harness),
        }
    }

    pub(super) fn has(&self, placeholder: Placeholder) -> bool {
        let holds = |word: &OsString| word.to_string_lossy().contains(placeholder.name());
        matches!(&self.request.reached, Reached::Command(words) if words.iter().any(holds))
    }

    pub(super) fn is_listening(&self) -> bool {
        matches!(self.request.reached, Reached::Listening(_))
    }

    /// From now on the program has these chains of its own, and trusts the root.
    pub(super) fn load(&mut self, own: &[TestChain]) -> Result<()> {
        let root = self.pki.root.clone();
        self.load_trusting(own, &[root])
    }

    pub(super) fn load_trusting(&mut self, own: &[TestChain], roots: &[Certificate]) -> Result<()> {
        (self.process, self.own) = (None, own.into());
        let mut files = vec![(Placeholder::Roots, roots.iter().map(Certificate::to_pem).collect())];
        let places = [[Placeholder::Chain, Placeholder::Key], [Placeholder::SecondChain, Placeholder::SecondKey]];
        for (own, [chain, key]) in own.iter().zip(places) {
            files.extend([(chain, own.chain.to_pem()), (key, pem("PRIVATE KEY", &own.key))]);
        }
        for (placeholder, content) in files {
            let mut options = fs::File::options();
            // PostgreSQL refuses a key that others could read.
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            io::Write::write_all(
                &mut options.write(true).create(true).truncate(true).open(self.path(placeholder))?,
                content.as_bytes(),
            )?;
        }
        Ok(())
    }

    /// With one chain, the second is the first again.
    pub(super) fn path(&self, placeholder: Placeholder) -> PathBuf {
        self.folder.path().join(match placeholder {
            Placeholder::Port | Placeholder::Roots => "roots.pem",
            Placeholder::SecondChain if self.own.len() > 1 => "second-chain.pem",
            Placeholder::SecondKey if self.own.len() > 1 => "second-leaf.key",
            Placeholder::Chain | Placeholder::SecondChain => "chain.pem",
            Placeholder::Key | Placeholder::SecondKey => "leaf.key",
        })
    }

    /// The port that a device is to connect to.
    pub(super) fn listening_port(&self) -> Result<u16> {
        Ok(self.listeners[0].local_addr()?.port())
    }

    pub(super) fn connect(&mut self, end: &OwnEnd) -> Result<Observation> {
        match self.request.role {
            Side::Client => self.serve_client(end),
            Side::Server => self.call_server(end),
        }
    }

    /// The error for a program that fails the first and plainest trial, with the end of its output.
    pub(super) fn failure(&self, seen: &Observation, if_connected: &str) -> Error {
        let (role, timeout) = (self.request.role, self.request.timeout);
        let verb = if role == Side::Client { "connect to" } else { "listen on" };
        let cause = match seen.status {
            None if self.is_listening() && !seen.is_connected => format!("no client connected within {timeout}"),
            _ if seen.is_connected && role == Side::Client && seen.facts.hello.is_none() => {
                format!("the {role} connected and did not speak TLS")
            }
            _ if seen.is_connected => format!("the {role} {if_connected}"),
            Some(status) => format!("the command ended ({status}) and did not {verb} {{port}}"),
            None => format!("the command did not {verb} {{port}} within {timeout}: --timeout allows it more"),
        };
        let lines = Vec::from_iter(seen.output.lines().filter(|line| !line.trim().is_empty()));
        let last = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
        for line in last {
            self.request.user.tell(&format!("its output: {}", printable(line)));
        }
        Error::input(if last.is_empty() && !self.is_listening() {
            format!("{cause}. It printed nothing")
        } else {
            cause
        })
    }

    fn start(&mut self) -> Result<Option<Process>> {
        let Reached::Command(words) = &self.request.reached else { return Ok(None) };
        let first = TcpListener::bind((LOOPBACK[0], 0))?;
        self.port = first.local_addr()?.port();
        // `localhost` may stand for either address.
        self.listeners = [first].into_iter().chain(TcpListener::bind((LOOPBACK[1], self.port))).collect();
        self.listeners.retain(|_| self.request.role == Side::Client);
        let fill = |word: String, &placeholder: &Placeholder| match placeholder {
            Placeholder::Port => word.replace(placeholder.name(), &self.port.to_string()),
            _ => word.replace(placeholder.name(), &self.path(placeholder).to_string_lossy()),
        };
        let filled = |word: &OsString| {
            word.to_str().map_or(word.clone(), |it| Placeholder::ALL.iter().fold(it.into(), fill).into())
        };
        Process::start(&Vec::from_iter(words.iter().map(filled)), self.request.role == Side::Server).map(Some)
    }

    /// Tries `attempt` until it gives a connection, the program ends or the time is up.
    fn wait_for(
        &self,
        process: &mut Option<Process>,
        attempt: impl Fn() -> Option<TcpStream>,
    ) -> Result<Option<TcpStream>> {
        let deadline = Instant::now() + Duration::from(self.request.timeout);
        loop {
            if self.request.user.has_interrupted() {
                return Err(Error::usage("interrupted"));
            }
            let has_ended = process.as_mut().is_some_and(|it| it.ended_within(Duration::ZERO).is_some());
            match attempt() {
                None if !has_ended && Instant::now() < deadline => thread::sleep(POLL),
                found => return Ok(found),
            }
        }
    }

    fn serve_client(&mut self, end: &OwnEnd) -> Result<Observation> {
        let mut process = self.start()?;
        self.listeners.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
        let mut seen = Observation::default();
        let accept = || {
            let (stream, from) = self.listeners.iter().find_map(|listener| listener.accept().ok())?;
            self.device.is_none_or(|device| device == from.ip()).then_some(stream)
        };
        if let Some(stream) = self.wait_for(&mut process, accept)? {
            stream.set_nonblocking(false)?;
            let (own, from) = (stream.local_addr()?, stream.peer_addr()?);
            seen = end.answer(stream, self.request.timeout, || process.as_mut()?.has_nagle(own))?;
            if let Some(hello) = seen.facts.hello.as_ref().filter(|_| self.is_listening() && self.device.is_none()) {
                self.device = Some(from.ip());
                let name = hello.server_name.as_deref().and_then(|name| leaf_name(name).ok());
                self.pki.add_name(name.unwrap_or(own.ip().to_canonical().to_string()));
            }
        }
        if let Some(process) = &mut process {
            self.listeners.clear();
            (seen.status, seen.output) = (process.ended_within(end.waits[1]), process.output());
        }
        Ok(seen)
    }

    fn call_server(&mut self, end: &OwnEnd) -> Result<Observation> {
        let was_running = self.process.is_some();
        let mut seen = self.call_once(end)?;
        // Some servers take one connection and exit.
        if was_running && !seen.has_spoken && self.process.as_mut().is_none_or(|it| it.ended_within(EXITING).is_some())
        {
            self.process = None;
            return self.call_once(end);
        }
        let settled = Instant::now() + SETTLING;
        let is_ready = |seen: &Observation, own: &[TestChain]| own.iter().any(|chain| seen.shows(Side::Server, chain));
        while !was_running && self.process.is_some() && !is_ready(&seen, &self.own) && Instant::now() < settled {
            thread::sleep(SETTLING / 30);
            let later = self.call_once(end)?;
            seen = Observation { output: seen.output + &later.output, ..later };
        }
        Ok(seen)
    }

    fn call_once(&mut self, end: &OwnEnd) -> Result<Observation> {
        let mut process = self.process.take().map_or_else(|| self.start(), |running| Ok(Some(running)))?;
        // With nothing listening, a socket can be given that very port and so connect to itself.
        let connect = |&ip: &IpAddr| {
            TcpStream::connect((ip, self.port)).ok().filter(|it| it.local_addr().ok() != it.peer_addr().ok())
        };
        let mut seen = Observation::default();
        if let Some(stream) = self.wait_for(&mut process, || LOOPBACK.iter().find_map(connect))? {
            let own = stream.local_addr()?;
            seen = end.call(stream, self.request.timeout, || process.as_mut()?.has_nagle(own))?;
        }
        if let Some(process) = &mut process {
            // Its log follows its alert.
            let wait = if seen.is_complete { Duration::ZERO } else { end.waits[1] };
            (seen.status, seen.output) = (process.ended_within(wait), process.output());
        }
        self.process = process.filter(|_| seen.status.is_none() && seen.is_connected);
        Ok(seen)
    }
}
