//! The lab's use of Linux. Namespaces, devices and files exist only through this process's threads and
//! descriptors, so the kernel removes them however the process ends.

mod host;
mod netlink;
mod openssl;
mod process;
mod quinn;
mod rustls;
mod signal;
mod trial;

use std::{
    fs,
    net::SocketAddr,
    sync::atomic::{AtomicU32, Ordering},
    thread,
};

use nix::{
    sched::{CloneFlags, unshare},
    unistd::{Gid, Uid},
};
use signal::Signals;

use super::{Experiment, KeySource, LabLibrary, Recording, TrialRun};
use crate::{
    base::{
        error::{Error, Result},
        units::Nanos,
    },
    model::network::{BySide, Network, Side},
};

/// Trials mostly wait. More than this would make their bursts of signing collide.
const TRIALS_FOR_EACH_CORE: usize = 4;
/// Keeps the open descriptors well under the usual limit of 1,024.
const MAX_AT_ONCE: usize = 32;

/// How long a peer's program may take to load.
const START_TIMEOUT: Nanos = Nanos::secs(30);

/// A peer's work. It returns when told to stop, or earlier with the reason why it failed.
type ThreadJob<'a> = Box<dyn FnOnce(&Signals) -> Result<()> + Send + 'a>;

/// The two peers of a trial.
struct Pair<'a> {
    /// Called in the server's namespace. The server is listening when it returns.
    listen: Box<dyn FnOnce() -> Result<ThreadJob<'a>> + 'a>,
    /// Run in the client's namespace.
    client: ThreadJob<'a>,
}

/// A TLS implementation that the lab can run.
trait LabPeers: Sync {
    fn name(&self) -> String;
    fn key_source(&self, side: Side) -> Option<KeySource>;
    fn pair(&self, addresses: BySide<SocketAddr>) -> Result<Pair<'_>>;
    /// The secrets of all trials, as a key log.
    fn keys(&self) -> Result<String>;
}

/// Proof that this process may make network namespaces with TUN devices.
pub(crate) struct LabMachine {
    is_in_user_namespace: bool,
}

impl LabMachine {
    /// Moves the process into a user namespace of its own unless it is privileged already.
    /// The kernel allows that only before the process starts a thread.
    pub(crate) fn claim() -> Result<Self> {
        let is_in_user_namespace = !is_privileged();
        if is_in_user_namespace {
            enter_user_namespace()?;
        }
        on_own_thread(|| host::enter(&Network::default(), Side::Server).map(drop))?;
        Ok(Self { is_in_user_namespace })
    }

    pub(crate) fn kernel(&self) -> String {
        let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        format!("Linux {release}").trim().into()
    }

    pub(crate) fn is_in_user_namespace(&self) -> bool {
        self.is_in_user_namespace
    }

    /// The trials, without their capture yet, and their key log.
    pub(super) fn run(&self, experiment: &Experiment<'_>, finished: &(dyn Fn() + Sync)) -> Result<(Recording, String)> {
        let stack: Box<dyn LabPeers> = match experiment.library {
            LabLibrary::OpenSsl => Box::new(openssl::OpenSsl::new(experiment)?),
            LabLibrary::Rustls => Box::new(rustls::Rustls::new(experiment)?),
        };
        let runs = side_by_side(experiment.settings.trials, |index| {
            on_own_thread(|| trial::run(experiment, &*stack, index)).inspect(|_| finished())
        })?;
        let key_sources = BySide::from_fn(|side| stack.key_source(side));
        Ok((Recording { capture: Vec::new(), runs, peers: stack.name(), key_sources }, stack.keys()?))
    }
}

/// Whether the process has CAP_NET_ADMIN and CAP_SYS_ADMIN (capabilities(7)).
fn is_privileged() -> bool {
    const NEEDED: u64 = 1 << 12 | 1 << 21;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let effective = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    effective.is_some_and(|effective| effective & NEEDED == NEEDED)
}

fn enter_user_namespace() -> Result<()> {
    let (user, group) = (Uid::effective(), Gid::effective());
    unshare(CloneFlags::CLONE_NEWUSER).map_err(|cause| {
        Error::environment(format!(
            "the lab needs network namespaces, and this machine refuses an unprivileged user namespace ({cause}): \
             run it as root, or give its container CAP_SYS_ADMIN and CAP_NET_ADMIN"
        ))
    })?;
    // Only openssl needs these: a program keeps its capabilities, and so may listen on port 443, if it runs as root.
    for (file, content) in
        [("uid_map", format!("0 {user} 1")), ("setgroups", "deny".into()), ("gid_map", format!("0 {group} 1"))]
    {
        let _ = fs::write(format!("/proc/self/{file}"), content);
    }
    Ok(())
}

/// A network namespace and a priority belong to a thread, and end with it.
fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| joined(scope.spawn(work)))
}

fn joined<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The runs in order. No trial starts after one has failed to run.
fn side_by_side(trials: u32, run: impl Fn(u32) -> Result<TrialRun> + Sync) -> Result<Vec<TrialRun>> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let workers = (cores * TRIALS_FOR_EACH_CORE).min(MAX_AT_ONCE).min(trials as usize);
    let next = AtomicU32::new(0);
    let work = || {
        let indices =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&index| index < trials);
        indices.map(&run).collect::<Result<Vec<TrialRun>>>().inspect_err(|_| next.store(trials, Ordering::Relaxed))
    };
    let shares = thread::scope(|scope| {
        let threads: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        threads.into_iter().map(joined).collect::<Result<Vec<_>>>()
    })?;
    let mut runs: Vec<TrialRun> = shares.into_iter().flatten().collect();
    runs.sort_by_key(|run| run.client.port());
    Ok(runs)
}
