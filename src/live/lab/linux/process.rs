//! Priorities, and child programs that cannot outlive the lab or leave a file behind.

use std::{
    fs::File,
    io::{self, PipeReader, Read, Write},
    os::{
        fd::{AsFd, AsRawFd, RawFd},
        unix::process::CommandExt,
    },
    process::{Child, Command, Stdio},
};

use nix::{
    errno::Errno,
    poll::PollFd,
    sys::{
        memfd::{MFdFlags, memfd_create},
        prctl,
        signal::Signal,
    },
};

use super::signal::readable;

/// Who gets the processor first. The link must be on time even while a peer signs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority {
    Ordinary = 0,
    Peer = 10,
    Link = 20,
}

impl Priority {
    /// Gives the calling thread this priority, and tells whether that was allowed.
    pub(super) fn take(self) -> bool {
        self.give(0)
    }

    fn give(self, thread: u32) -> bool {
        let policy = if self == Self::Ordinary { libc::SCHED_OTHER } else { libc::SCHED_FIFO };
        let priority = self as libc::c_int;
        // SAFETY: the kernel's `sched_param` is one int, which outlives the call. musl has no wrapper for it.
        unsafe { libc::syscall(libc::SYS_sched_setscheduler, thread, policy, &raw const priority) == 0 }
    }
}

/// A file in memory that a [`Process`] can open by name.
pub(super) struct MemoryFile(File);

impl MemoryFile {
    pub(super) fn new(content: &[u8]) -> io::Result<Self> {
        let mut file = File::from(memfd_create("certflight", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(content)?;
        Ok(Self(file))
    }

    pub(super) fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.0.as_raw_fd())
    }
}

/// A running child. It is killed when this is dropped, or when the thread that started it ends.
pub(super) struct Process {
    child: Child,
    output: PipeReader,
    /// Its standard output and error so far.
    pub(super) said: String,
}

impl Process {
    /// Starts at ordinary priority, so that loading it delays no other trial. Its input stays open and empty.
    pub(super) fn start(mut command: Command, files: &[MemoryFile], keeps_nagle: bool) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        let descriptors: Vec<RawFd> = files.iter().map(|file| file.0.as_raw_fd()).collect();
        let prepare = move || {
            Priority::Ordinary.take();
            prctl::set_pdeathsig(Signal::SIGKILL)?;
            for &descriptor in &descriptors {
                // SAFETY: this only clears close-on-exec.
                Errno::result(unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) })?;
            }
            if keeps_nagle { ignore_tcp_nodelay() } else { Ok(()) }
        };
        // SAFETY: `prepare` makes only system calls, and neither allocates nor locks.
        let child = unsafe { command.pre_exec(prepare) }.spawn()?;
        Ok(Self { child, output, said: String::new() })
    }

    pub(super) fn hurry(&self) {
        Priority::Peer.give(self.child.id());
    }

    pub(super) fn speaks(&self) -> PollFd<'_> {
        readable(self.output.as_fd())
    }

    /// Waits for more output, and tells whether the program is still running.
    pub(super) fn listen(&mut self) -> io::Result<bool> {
        let mut buffer = [0; 16_384];
        let length = self.output.read(&mut buffer)?;
        self.said += &String::from_utf8_lossy(&buffer[..length]);
        Ok(length > 0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Tearing it down is no more urgent than loading it. Both calls fail only if it has ended already.
        Priority::Ordinary.give(self.child.id());
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Makes this process's `setsockopt(TCP_NODELAY)` succeed and do nothing (seccomp(2)).
/// `openssl s_server` always sets it, and this turns it into a server that forgot to.
fn ignore_tcp_nodelay() -> io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
    let step = |code: u32, k: u32, skip_if_false: u8| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0);
    let low_half = if cfg!(target_endian = "big") { 4 } else { 0 };
    let argument = |index: usize| load(std::mem::offset_of!(seccomp_data, args) + 8 * index + low_half);
    let expect = |value: u32, else_skip: u8| step(BPF_JMP | BPF_JEQ | BPF_K, value, else_skip);
    let mut filter = [
        load(std::mem::offset_of!(seccomp_data, nr)),
        expect(libc::SYS_setsockopt as u32, 5),
        argument(1),
        expect(libc::IPPROTO_TCP as u32, 3),
        argument(2),
        expect(libc::TCP_NODELAY as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    prctl::set_no_new_privs()?;
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the kernel copies the program, which outlives the call.
    Errno::result(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) })?;
    Ok(())
}
