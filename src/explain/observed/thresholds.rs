//! The margins by which a capture's times are read. Each is a judgment, and stands with its reason.

use crate::{base::units::Nanos, model::network::TcpProfile};

/// A sender needs up to this long between two packets without waiting for anything.
pub(super) const MIN_PAUSE: Nanos = Nanos::micros(400);
/// Half of Linux's shortest delayed ACK: a prompt ACK is never this late.
pub(super) const MIN_ACK_DELAY: Nanos = Nanos(TcpProfile::LINUX.min_ack_delay.0 / 2);
/// The least that Linux adds to the round trip for a time-out, and for a probe with one packet out.
pub(super) const MIN_TIMEOUT: Nanos = TcpProfile::LINUX.min_rto;
/// Of the clock in most TCP timestamps.
pub(super) const STAMP_TICK: Nanos = Nanos::millis(1);
/// A timer of a few of the kernel's ticks, such as RACK's, fires this much late at most.
pub(super) const TIMER_LATENESS: Nanos = Nanos::millis(10);
/// A busy host answers a packet within this time.
pub(super) const REACTION: Nanos = Nanos::millis(2);
/// Go's default HTTP client gives a handshake up after this (`TLSHandshakeTimeout`).
pub(super) const GIVE_UP: Nanos = Nanos::secs(10);
/// TCP's longest time-out on Linux. A handshake that goes on after a longer silence puts the capture's clock in doubt.
pub(super) const MAX_SILENCE: Nanos = Nanos::secs(120);
/// A larger step of the IPv4 ID comes from a counter that other connections share.
pub(super) const LONGEST_ID_SKIP: u16 = 32;

/// A fraction of a time, as its numerator and denominator.
#[derive(Clone, Copy)]
pub(super) struct Share(u64, u64);

/// Of the RTT. A wait for the peer takes a whole one, and sending takes none: half parts the two.
pub(super) const WAIT: Share = Share(1, 2);
/// Of the RTT. A wait for an ACK is a round trip, and jitter does not double it.
pub(super) const LONGEST_WAIT: Share = Share(2, 1);
/// Of a time that should have passed in full. The RTT is a least sample, and a clock may be read a little early.
pub(super) const NEARLY_ALL: Share = Share(3, 4);
/// Of the RTT or of a pause: how far an inferred time may be off before it is nearer to a [`WAIT`] than to none.
pub(super) const DOUBT: Share = Share(1, 4);
/// Of the RTT: how much sooner than by the estimate a packet may have reached the far end.
pub(super) const EARLY_ARRIVAL: Share = Share(1, 8);
/// Of the RTT: the jitter of a quiet path.
pub(super) const JITTER: Share = Share(1, 10);
/// Of the RTT: what is lost in the noise of any measurement of it.
pub(super) const NOISE: Share = Share(1, 20);
/// Of the RTT. RACK waits a quarter at most (RFC 8985, 6.2), and the ACK's own time is inferred.
pub(super) const RACK_WAIT: Share = Share(1, 3);
/// Of the variation that was seen in the RTT: what TCP allows a path before it takes a packet for lost (RFC 6298, 2).
pub(super) const WIDEST_SPREAD: Share = Share(4, 1);
/// Of a rate, which is an average over the packets.
pub(super) const RATE_ERROR: Share = Share(1, 4);
/// Of a timer: the wheel fires it up to an eighth late (calc_wheel_index).
pub(super) const LATEST_TIMER: Share = Share(9, 8);
/// Of a timer that is reckoned from the RTT: the sender's own estimate may be lower by the jitter.
pub(super) const EARLIEST_TIMER: Share = Share(9, 10);

impl Share {
    pub(super) fn of(self, whole: Nanos) -> Nanos {
        whole * self.0 / self.1
    }
}
