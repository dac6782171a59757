//! The best cycle counter that this process may read.

use std::{fs::File, io::Read};

use crate::scenario::device::CycleCounter;

pub(super) enum Counter {
    /// A Linux performance event. Most virtual machines and containers offer none.
    Event(File),
    TimeStamp,
}

impl Counter {
    pub(super) fn open() -> Option<Self> {
        // PERF_TYPE_HARDWARE and PERF_COUNT_HW_CPU_CYCLES. Some hypervisors accept the event and never count.
        let event = open_event(0, 0).map(Self::Event).filter(Self::advances);
        event.or_else(|| Some(Self::TimeStamp).filter(Self::advances))
    }

    pub(super) fn kind(&self) -> CycleCounter {
        match self {
            Self::Event(_) => CycleCounter::Core,
            Self::TimeStamp => CycleCounter::TimeStamp,
        }
    }

    pub(super) fn read(&self) -> Option<u64> {
        match self {
            Self::Event(file) => {
                let (mut file, mut count) = (file, [0; 8]);
                file.read_exact(&mut count).ok().map(|()| u64::from_ne_bytes(count))
            }
            Self::TimeStamp => time_stamp(),
        }
    }

    fn advances(&self) -> bool {
        let before = self.read();
        for step in 0..10_000 {
            std::hint::black_box(step);
        }
        self.read() > before
    }
}

/// Counts an event of this thread in user space, which needs no privilege by default: see perf_event_open(2).
#[cfg(target_os = "linux")]
fn open_event(kind: u32, config: u64) -> Option<File> {
    use std::os::fd::FromRawFd;

    /// The first published `perf_event_attr`, which every kernel accepts.
    #[repr(C)]
    #[derive(Default)]
    struct Attributes {
        kind: u32,
        size: u32,
        config: u64,
        sampling: [u64; 3],
        flags: u64,
        wakeup: [u64; 2],
    }
    /// The bit fields `exclude_kernel` and `exclude_hv`.
    const USER_ONLY: u64 = 1 << 5 | 1 << 6;
    const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;

    let flags = if cfg!(target_endian = "little") { USER_ONLY } else { USER_ONLY.reverse_bits() };
    let attributes = Attributes { kind, size: size_of::<Attributes>() as u32, config, flags, ..Attributes::default() };
    // SAFETY: the kernel reads `size` bytes of `attributes`, which outlives the call.
    let descriptor =
        unsafe { libc::syscall(libc::SYS_perf_event_open, &raw const attributes, 0, -1, -1, CLOSE_ON_EXEC) };
    // SAFETY: the descriptor is new, and nothing else owns it.
    (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor as i32) })
}

#[cfg(not(target_os = "linux"))]
fn open_event(_kind: u32, _config: u64) -> Option<File> {
    None
}

#[cfg(target_arch = "x86_64")]
fn time_stamp() -> Option<u64> {
    use std::arch::x86_64::{_mm_lfence, _rdtsc};
    // SAFETY: every x86-64 processor has both instructions. The fence waits for earlier ones to finish.
    Some(unsafe {
        _mm_lfence();
        _rdtsc()
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn time_stamp() -> Option<u64> {
    None
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn x86_always_has_a_counter_that_advances() {
        assert!(Counter::open().is_some_and(|counter| counter.advances()));
    }
}
