//! QUIC connections from UDP datagrams.

use super::{Connection, Datagram, Notices};
use crate::{tls::dissect::KeyLog, units::Nanos};

/// What a datagram shows beyond its spans.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct QuicDetail {}

/// The QUIC connections that are still open.
#[derive(Default)]
pub(super) struct Flows {}

impl Flows {
    /// Takes each UDP datagram of the capture, and says whether it was QUIC.
    pub(super) fn take(&mut self, _datagram: &Datagram<'_>, _keys: &KeyLog, _notices: &mut Notices) -> bool {
        false
    }

    /// Hands on the connections that are over by `now`. It is called now and then, and at last with `Nanos::NEVER`.
    pub(super) fn sweep(
        &mut self,
        _now: Nanos,
        _keys: &KeyLog,
        _notices: &mut Notices,
        _each: &mut dyn FnMut(Connection),
    ) {
    }
}
