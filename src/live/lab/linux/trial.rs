//! One trial: two hosts, a thread for each peer, and the link on the calling thread.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::AsFd,
    thread,
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use super::{
    LabPeers, START_TIMEOUT, ThreadJob, host, joined,
    process::Priority,
    signal::{Signals, if_ready, readable, wait},
};
use crate::{
    base::{error::Result, units::Nanos},
    live::lab::{Experiment, TrialRun, link::LabLink, wire},
    model::{
        network::{BySide, Side, Trial},
        trace::Outcome,
    },
};

/// How long the link stays up after the last packet: enough for a delayed ACK, which takes 40 ms.
const LINGER: Nanos = Nanos::millis(60);

/// Leaves the calling thread in the client's namespace, at the link's priority.
pub(super) fn run(experiment: &Experiment<'_>, stack: &dyn LabPeers, index: u32) -> Result<TrialRun> {
    let Experiment { network, settings, .. } = experiment;
    let trial = Trial { number: settings.first.number.wrapping_add(index.into()), ..settings.first };
    let addresses = wire::addresses(network.ip, wire::FIRST_CLIENT_PORT + index as u16);
    let pair = stack.pair(addresses)?;
    let server_device = host::enter(network, Side::Server)?;
    let server = (pair.listen)()?;
    let client_device = host::enter(network, Side::Client)?;
    let signals = Signals::new()?;
    let had_real_time_priority = Priority::Link.take();
    let mut relay = Relay {
        devices: BySide::from_fn(|side| if side == Side::Client { &client_device } else { &server_device }),
        link: LabLink::new(network, trial),
        signals: &signals,
        clock: TrialClock::start(),
        buffer: vec![0; usize::from(u16::MAX)],
        first_packet: None,
        last_packet: Nanos::ZERO,
        lateness: Nanos::ZERO,
    };
    let (relayed, failures) = thread::scope(|scope| {
        let jobs = [(Side::Server, server), (Side::Client, pair.client)];
        let peers = jobs.map(|(side, job)| {
            let signals = &signals;
            scope.spawn(move || work(side, job, signals))
        });
        let relayed = relay.run(settings.timeout);
        signals.stop.raise();
        (relayed, peers.map(joined))
    });
    let mut end = relayed?;
    let first_failure = failures.into_iter().flatten().min().map(|(_, reason)| reason);
    let is_complete = signals.completed.is_raised();
    if !is_complete && first_failure.is_none() {
        end = relay.hang_up()?;
    }
    let failure = first_failure.unwrap_or_else(|| format!("no end within the time-out of {}", settings.timeout));
    Ok(TrialRun {
        trial,
        client: addresses[Side::Client],
        failure: (!is_complete).then_some(failure),
        lateness: relay.lateness,
        had_real_time_priority,
        observed: Outcome::default(),
        frames: relay.link.into_frames(end),
    })
}

/// When and why the peer failed, if it did.
fn work(side: Side, job: ThreadJob<'_>, signals: &Signals) -> Option<(Instant, String)> {
    Priority::Peer.take();
    let error = job(signals).err()?;
    let failure = (Instant::now(), error.at(format_args!("the {side}")).to_string());
    signals.failed.raise();
    Some(failure)
}

/// The time since the Unix epoch, without the steps that the system's clock may take.
struct TrialClock(Nanos, Instant);

impl TrialClock {
    fn start() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().into(), Instant::now())
    }

    fn now(&self) -> Nanos {
        self.0 + self.1.elapsed().into()
    }
}

/// Moves packets between the devices and the link, on time.
struct Relay<'a> {
    devices: BySide<&'a File>,
    link: LabLink<'a>,
    signals: &'a Signals,
    clock: TrialClock,
    buffer: Vec<u8>,
    first_packet: Option<Nanos>,
    last_packet: Nanos,
    lateness: Nanos,
}

impl Relay<'_> {
    /// Returns the time at which the handshake was over and the link quiet, or at which time ran out.
    fn run(&mut self, timeout: Nanos) -> io::Result<Nanos> {
        let Signals { completed, failed, .. } = self.signals;
        loop {
            Side::BOTH.into_iter().try_for_each(|side| self.collect(side))?;
            if self.deliver()? {
                continue;
            }
            let is_over = completed.is_raised() || failed.is_raised();
            let quiet = if is_over { self.last_packet + LINGER } else { Nanos::NEVER };
            let arrival = self.link.next_arrival();
            let (now, deadline) =
                (self.clock.now(), self.first_packet.unwrap_or(self.clock.0 + START_TIMEOUT) + timeout);
            if now >= deadline || arrival.is_none() && now >= quiet {
                return Ok(now);
            }
            let mut sources = Vec::from(Side::BOTH.map(|side| readable(self.devices[side].as_fd())));
            if !is_over {
                sources.extend([completed.raised(), failed.raised()]);
            }
            wait(&mut sources, Some(arrival.unwrap_or(quiet).min(deadline).saturating_sub(now).into()))?;
        }
    }

    /// Records the FIN or RST of a client that has given up and closed, by which a capture shows that it hung.
    /// Returns the time at which that has reached the server.
    fn hang_up(&mut self) -> io::Result<Nanos> {
        self.link.empty();
        self.collect(Side::Client)?;
        let mut end = self.clock.now();
        while let Some(arrival) = self.link.next_arrival() {
            self.link.deliver(arrival);
            end = arrival;
        }
        Ok(end)
    }

    fn collect(&mut self, side: Side) -> io::Result<()> {
        while let Some(length) = if_ready(self.devices[side].read(&mut self.buffer))? {
            let now = self.clock.now();
            if self.link.send(now, side, self.buffer[..length].to_vec()) {
                self.first_packet.get_or_insert(now);
                self.last_packet = now;
                self.signals.started.raise();
            }
        }
        Ok(())
    }

    /// Hands over one packet, so that the answer to it is timed before the next.
    fn deliver(&mut self) -> io::Result<bool> {
        let (due, now) = (self.link.next_arrival(), self.clock.now());
        let Some((due, (to, packet))) = due.zip(self.link.deliver(now)) else { return Ok(false) };
        self.devices[to].write_all(&packet)?;
        self.lateness = self.lateness.max(now - due);
        self.last_packet = now;
        Ok(true)
    }
}
