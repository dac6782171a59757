//! The program under trial as a process: its output, its sockets, and its end with all that it started.

use std::{
    ffi::OsString,
    io::{self, Read},
    net::SocketAddr,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crate::base::error::{Error, Result};

pub(super) const POLL: Duration = Duration::from_millis(2);
/// How much of the latest output is kept.
const MAX_OUTPUT: usize = 64 << 10;
/// How long a program has to tidy up after SIGTERM.
const GRACE: Duration = Duration::from_millis(300);

/// Dropping it ends it.
pub(super) struct Process {
    child: Child,
    output: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Process {
    /// With `keeps_input`, its standard input stays open: some servers stop at the end of that.
    pub(super) fn start(words: &[OsString], keeps_input: bool) -> Result<Self> {
        let (mut pipe, writer) = io::pipe()?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(if keeps_input { Stdio::piped() } else { Stdio::null() });
        command.stdout(writer.try_clone()?).stderr(writer);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        // A daemon then stays among the descendants of this process.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true).map_err(io::Error::from)?;
        let unstarted = |error| Error::usage(format!("cannot run {}: {error}", words[0].display()));
        let (child, output) = (command.spawn().map_err(unstarted)?, Arc::<Mutex<Vec<u8>>>::default());
        let kept = output.clone();
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4_096];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend_from_slice(&buffer[..length]);
                let excess = kept.len().saturating_sub(MAX_OUTPUT);
                kept.drain(..excess);
            }
        });
        Ok(Self { child, output, reader })
    }

    /// Its status, once it has ended with all that it left running.
    pub(super) fn ended_within(&mut self, wait: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + wait;
        loop {
            let status = self.child.try_wait().ok().flatten();
            let is_over = status.is_some_and(|it| !it.success() || self.running().is_empty());
            if is_over || Instant::now() >= deadline {
                return status.filter(|_| is_over);
            }
            thread::sleep(POLL);
        }
    }

    /// What it has written since the last call, to either stream.
    pub(super) fn output(&mut self) -> String {
        let deadline = Instant::now() + GRACE;
        while self.ended_within(Duration::ZERO).is_some() && !self.reader.is_finished() && Instant::now() < deadline {
            thread::sleep(POLL);
        }
        String::from_utf8_lossy(&std::mem::take(&mut *self.output.lock().unwrap_or_else(PoisonError::into_inner)))
            .into()
    }

    /// Whether its end of the connection with `peer` lacks TCP_NODELAY. `None` if that socket cannot be inspected.
    #[cfg(target_os = "linux")]
    pub(super) fn has_nagle(&mut self, peer: SocketAddr) -> Option<bool> {
        use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
        // SAFETY: each of the two calls below returns a new descriptor, or -1.
        let owned = |fd: libc::c_long| (fd >= 0).then(|| unsafe { OwnedFd::from_raw_fd(fd as i32) });
        self.running().into_iter().find_map(|pid| {
            // SAFETY: it takes only integers.
            let process = owned(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
            std::fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten().find_map(|entry| {
                let is_socket = entry.path().read_link().ok()?.to_str()?.starts_with("socket:");
                let number: i32 = entry.file_name().to_str().filter(|_| is_socket)?.parse().ok()?;
                // SAFETY: it takes only integers.
                let copy = owned(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0) })?;
                let socket = std::net::TcpStream::from(copy);
                socket.peer_addr().ok().filter(|it| it.port() == peer.port())?;
                socket.nodelay().ok().map(|is_set| !is_set)
            })
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn has_nagle(&mut self, _: SocketAddr) -> Option<bool> {
        None
    }

    /// The ids of what still runs. Only one program is under trial at a time, so all descendants are its own.
    #[cfg(target_os = "linux")]
    fn running(&mut self) -> Vec<i32> {
        use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
        let children = |pid: i32| -> Vec<i32> {
            let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
            let lists = Vec::from_iter(tasks.flat_map(|task| std::fs::read_to_string(task.path().join("children"))));
            lists.iter().flat_map(|list| list.split_whitespace().flat_map(str::parse)).collect()
        };
        let own = self.child.id() as i32;
        let is_running = |pid| {
            matches!(waitpid(nix::unistd::Pid::from_raw(pid), Some(WaitPidFlag::WNOHANG)), Ok(WaitStatus::StillAlive))
        };
        let mut all = Vec::from_iter(matches!(self.child.try_wait(), Ok(None)).then_some(own));
        all.extend(children(std::process::id() as i32).into_iter().filter(|&pid| pid != own && is_running(pid)));
        let mut next = 0;
        while let Some(&pid) = all.get(next) {
            all.extend(children(pid));
            next += 1;
        }
        all
    }

    #[cfg(not(target_os = "linux"))]
    fn running(&mut self) -> Vec<i32> {
        Vec::from_iter(matches!(self.child.try_wait(), Ok(None)).then_some(self.child.id() as i32))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        #[cfg(unix)]
        for signal in [nix::sys::signal::SIGTERM, nix::sys::signal::SIGKILL] {
            let running = self.running();
            let group = (!running.is_empty()).then_some(-(self.child.id() as i32));
            for pid in running.into_iter().chain(group) {
                // It may have ended meanwhile.
                let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), signal);
            }
            let deadline = Instant::now() + GRACE;
            while !self.running().is_empty() && Instant::now() < deadline {
                thread::sleep(POLL);
            }
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
