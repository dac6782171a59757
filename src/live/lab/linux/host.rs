//! One host: a fresh network namespace whose only way out is a TUN device.

use std::{
    fs::File,
    io,
    net::IpAddr,
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
};

use nix::{
    errno::Errno,
    net::if_::if_nametoindex,
    sched::{CloneFlags, unshare},
};

use super::netlink::{Netlink, attribute, number};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    live::lab::wire,
    model::network::{CongestionControl, Host, Network, Side, Transport},
};

const TUN: &str = "/dev/net/tun";
const DEVICE: &str = "lab";
/// Packets that may wait for the link to read them: more than any flight has.
const DEVICE_QUEUE: u32 = 4_096;

// A route's metrics, from <linux/rtnetlink.h>.
const RTAX_WINDOW: u16 = 3;
const RTAX_INITCWND: u16 = 11;
const RTAX_CC_ALGO: u16 = 16;

/// Moves this thread into a new namespace set up as `side`, and returns the device that holds its packets.
pub(super) fn enter(network: &Network, side: Side) -> Result<File> {
    unshare(CloneFlags::CLONE_NEWNET).map_err(missing("a network namespace"))?;
    let tun = open_tun().map_err(missing(&format!("a TUN device from {TUN}")))?;
    let address = wire::addresses(network.ip, 0)[side].ip();
    let mut interface = InterfaceRequest::raise(network.mtu, address).map_err(missing("a network interface"))?;
    interface.add_address().map_err(missing(&format!("an {} address", network.ip)))?;
    let mut host = network.hosts[side];
    if network.transport != Transport::Tcp {
        // quinn has its own, and every kernel has this one.
        host.congestion_control = CongestionControl::Reno;
    }
    let control = host.congestion_control;
    interface.add_route(host).map_err(missing(&format!("a route with {control} (try `modprobe tcp_{control}`)")))?;
    Ok(tun)
}

fn missing<E: Into<io::Error>>(what: &str) -> impl FnOnce(E) -> Error {
    move |cause| Error::environment(format!("the lab cannot make {what}: {}", cause.into()))
}

fn open_tun() -> io::Result<File> {
    let tun = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(TUN)?;
    // SAFETY: all zeros are a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (slot, letter) in request.ifr_name.iter_mut().zip(DEVICE.bytes()) {
        *slot = letter as libc::c_char;
    }
    request.ifr_ifru.ifru_flags = (libc::IFF_TUN | libc::IFF_NO_PI) as libc::c_short;
    // SAFETY: TUNSETIFF reads and writes one `ifreq`, which outlives the call.
    Errno::result(unsafe { libc::ioctl(tun.as_raw_fd(), libc::TUNSETIFF, &raw mut request) })?;
    Ok(tun)
}

struct InterfaceRequest {
    netlink: Netlink,
    index: u32,
    family: u8,
    address: Vec<u8>,
}

impl InterfaceRequest {
    fn raise(mtu: Bytes, address: IpAddr) -> io::Result<Self> {
        const TC_H_ROOT: u32 = u32::MAX;
        let (mut netlink, index) = (Netlink::open()?, if_nametoindex(DEVICE)?);
        // Pins the queueing discipline, since a machine that defaults to fq would take over TCP's pacing.
        // A kernel that refuses has no such choice.
        let tcmsg = [0, index, 0, TC_H_ROOT, 0].map(u32::to_ne_bytes).concat();
        let limit = number(libc::TCA_OPTIONS, DEVICE_QUEUE);
        let _ = netlink.request(libc::RTM_NEWQDISC, &[&tcmsg, &attribute(libc::TCA_KIND, b"pfifo\0"), &limit]);
        let up = libc::IFF_UP as u32;
        let ifinfomsg = [0, index, up, up].map(u32::to_ne_bytes).concat();
        let (mtu, queue) = (number(libc::IFLA_MTU, mtu.0 as u32), number(libc::IFLA_TXQLEN, DEVICE_QUEUE));
        netlink.request(libc::RTM_SETLINK, &[&ifinfomsg, &mtu, &queue])?;
        let (family, address) = match address {
            IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
            IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
        };
        Ok(Self { netlink, index, family: family as u8, address })
    }

    fn add_address(&mut self) -> io::Result<()> {
        let prefix = self.address.len() as u8 * 8;
        let ifaddrmsg =
            [[self.family, prefix, libc::IFA_F_NODAD as u8, libc::RT_SCOPE_UNIVERSE], self.index.to_ne_bytes()];
        self.netlink.request(libc::RTM_NEWADDR, &[&ifaddrmsg.concat(), &attribute(libc::IFA_LOCAL, &self.address)])?;
        // IPv6 adds this route later, from a work queue, and would drop a packet that came first.
        let local = (libc::RT_TABLE_LOCAL, libc::RT_SCOPE_HOST, libc::RTN_LOCAL);
        self.route(prefix, local, &attribute(libc::RTA_DST, &self.address))
    }

    /// What `ip route add default dev lab initcwnd N congctl NAME` does.
    fn add_route(&mut self, host: Host) -> io::Result<()> {
        let control = format!("{}\0", host.congestion_control);
        let mut metrics =
            [number(RTAX_INITCWND, host.initcwnd.0), attribute(RTAX_CC_ALGO, control.as_bytes())].concat();
        if host.receive_window.is_some() {
            // Such a window needs no scaling, so the link can set it to the byte.
            metrics.extend(number(RTAX_WINDOW, u16::MAX.into()));
        }
        let default = (libc::RT_TABLE_MAIN, libc::RT_SCOPE_LINK, libc::RTN_UNICAST);
        self.route(0, default, &attribute(libc::RTA_METRICS, &metrics))
    }

    fn route(&mut self, prefix: u8, (table, scope, kind): (u8, u8, u8), detail: &[u8]) -> io::Result<()> {
        let rtmsg = [self.family, prefix, 0, 0, table, libc::RTPROT_STATIC, scope, kind, 0, 0, 0, 0];
        self.netlink.request(libc::RTM_NEWROUTE, &[&rtmsg, &number(libc::RTA_OIF, self.index), detail])
    }
}
