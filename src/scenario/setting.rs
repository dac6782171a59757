//! Each setting, declared once. The command line, sweeps, fixes, replay and the library all read this list.

use super::{
    declaration::{Heading::*, InReplay::*, Reach, settings},
    files::{FromFile, SecondChain},
    trust::TrustList,
};
use crate::{
    base::units::{BitRate, Bytes, Chance, Nanos, Segments},
    model::network::{
        BySide, CongestionControl, DropList, IpVersion, Kernel, Preset, QuicStack,
        Side::{Client, Server},
        TcpStack, Transport,
    },
    pki::{
        algorithm::{Group, Policy},
        chain::{Chain, Omit},
        issue::{Scts, Target},
    },
    scenario::device::DeviceProfile,
    tls::{
        App, Forwarding, StartTls,
        compress::{Compression, Listing, Samples},
        dissect::Version,
        program::{GroupList, Program},
    },
};

// A row gives the help, the key with its value's type, the flag, the value's name, the heading in the help, how far it
// reaches, what it means to a replay, any setting that it needs, and its effect.
//
// Settings apply in this order, so one that stands for others comes before them. It is also the order of a sweep's axes
// and CSV columns: add rows where they belong, and move none.
settings! {
    /// ethernet, pppoe, wireguard, ipv6-minimum, mobile, satellite, lte-m or nb-iot; other flags override it
    Path(Preset) "path" "NAME", Network, Handshake, Model, |it, preset| preset.apply(&mut it.network);
    /// Re-issue the chain: an algorithm, leaf=A,ca=B,root=C, custom:pk=N,sig=N or current
    To(Target) "to" "SPEC", Certificates, Chain, Change, |it, target| it.target = target.unless_current();
    /// The leaf's SCTs: keep, resign or none [default: keep]
    Scts(Scts) "scts" "HOW", Certificates, Chain, Change, |it, scts| it.scts = scts;
    /// Leave out the root, intermediates or duplicates
    Omit(Omit) "omit" "WHAT", Certificates, Chain, Change, |it, omit| it.omit = omit;
    /// Re-issue the client's chain, as --to does the server's
    ClientTo(Target) "client-to" "SPEC", Tls, Chain, Observed, needs ClientChain,
        |it, target| it.client_target = target.unless_current();
    /// A group, or custom:client=N,server=N [default: X25519MLKEM768]
    Kex(Group) "kex" "GROUP", Tls, Handshake, Change, |it, group| it.tls.group = Some(group);
    /// The server's groups alone, in OpenSSL's syntax, such as X25519MLKEM768/X25519:P-256 [default: the program's]
    ServerGroups(GroupList) "server-groups" "LIST", Tls, Handshake, Change,
        |it, groups| it.tls.groups[Server] = Some(groups);
    /// The client's groups alone; a star marks a key share [default: the program's]
    ClientGroups(GroupList) "client-groups" "LIST", Tls, Handshake, Observed,
        |it, groups| it.tls.groups[Client] = Some(groups);
    /// zlib, brotli, zstd or none [default: none]
    Compress(Option<Compression>) "compress" "ALG", Tls, Handshake, Change, |it, codec| it.tls.compression = codec;
    /// The server name that the client asks for
    ServerName(String) "sni" "NAME", Tls, Handshake, Selection, |it, name| it.tls.server_name = Some(name);
    /// Session tickets that the server sends [default: the program's]
    Tickets(u8) "tickets" "N", Tls, Handshake, Observed, |it, count| it.tls.tickets = Some(count);
    /// Drop by name: syn, synack, c or s (data), ca or sa (bare ACKs), with an ordinal, as in syn1,s12
    Drop(DropList) "drop" "PACKETS", Network, Network, Model, |it, drops| it.network.drops = drops;
    /// Short for --client NAME --server NAME [default: an OpenSSL with every algorithm; in lab, rustls]
    Stack(FromFile<Program>) "stack" "NAME[@VERSION]", Tls, Handshake, Model,
        |it, named| it.programs = BySide::from_fn(|_| Some(named.value.clone()));
    /// A program with default settings, such as chrome@156, or a capture of its ClientHello [default: openssl]
    Client(FromFile<Program>) "client" "NAME[@VERSION]", Tls, Handshake, Observed,
        |it, named| it.programs[Client] = Some(named.value);
    /// The server's program, such as nginx, nginx@debian12 or nginx@1.24+openssl@3.0 [default: openssl]
    Server(FromFile<Program>) "server" "NAME[@VERSION]", Tls, Handshake, Model,
        |it, named| it.programs[Server] = Some(named.value);
    /// The server holds this chain too: a file, CHAIN as `current` or under an algorithm, or `none`
    SecondChain(SecondChain) "second-chain" "FILE|SPEC", Certificates, Chain, Observed,
        |it, second| it.second_chain = Some(second).filter(|it| *it != SecondChain::Removed);
    /// With --to: also send the new root, signed by today's, for clients that hold only that
    CrossSign(bool) "cross-sign" "on|off", Certificates, Chain, Change, needs To, |it, on| it.cross_signs = on;
    /// The roots that clients hold: files, public, current (today's root) and new (CHAIN's root after --to) [default: public if CHAIN reaches one; else CHAIN's is assumed]
    ClientTrust(TrustList) "client-trust" "LIST", Certificates, Chain, Model, |it, roots| it.trust[Client] = Some(roots);
    /// The roots that the server holds for --client-chain: files, current and new
    ServerTrust(TrustList) "server-trust" "LIST", Certificates, Chain, Observed, needs ClientChain,
        |it, roots| it.trust[Server] = Some(roots);
    /// A weaker chain or group is an error, and is never advised: cnsa-2.0, or level-N for a least NIST level
    Policy(Policy) "policy" "NAME", Certificates, Handshake, Model, |it, policy| it.policy = Some(policy);
    /// The server passes the client's certificate to this program in an HTTP header
    ForwardTo(FromFile<Program>) "forward-to" "NAME", Tls, Handshake, Observed, needs ClientChain,
        |it, named| it.backend = Some(named.value);
    /// url-pem, url-pem-chain, base64, rfc9440 or xfcc [default: the server's usual one]
    ForwardAs(Forwarding) "forward-as" "ENCODING", Tls, Handshake, Observed, needs ForwardTo,
        |it, encoding| it.forwarding = Some(encoding);
    /// The limit on headers that the program of --forward-to is set to [default: its own]
    HeaderLimit(Bytes) "header-limit" "BYTES", Tls, Handshake, Observed, needs ForwardTo,
        |it, size| it.header_limit = Some(size);
    /// What is spoken before TLS: smtp, imap or postgres
    Starttls(StartTls) "starttls" "PROTOCOL", Application, Handshake, Observed,
        |it, protocol| it.tls.starttls = Some(protocol);
    /// 1.2 or 1.3, enabled at both ends [default: the highest that they share]
    Tls(Version) "tls" "VERSION", Tls, Handshake, Change, |it, version| it.tls.version = Some(version);
    /// The length of the last ClientHello, with its header [default: the program's]
    ClientHello(Bytes) "client-hello" "BYTES", Tls, Handshake, Observed,
        |it, length| it.tls.client_hello = Some(length);
    /// The first ClientHello has only an X25519 share
    HelloRetry(bool) "hello-retry" "on|off", Tls, Handshake, Observed, |it, on| it.tls.hello_retry = Some(on);
    /// Resume an earlier session
    Resume(bool) "resume" "on|off", Tls, Handshake, Observed, |it, on| it.tls.resume = on;
    /// Go on after the handshake: mqtt, https or none [default: none]
    App(App) "app" "NAME", Application, Handshake, Observed, |it, app| it.tls.app = app;
    /// The size of the request or of MQTT's CONNECT
    Request(Bytes) "request" "BYTES", Application, Handshake, Observed, |it, length| it.tls.request = Some(length);
    /// The size of the response
    Response(Bytes) "response" "BYTES", Application, Handshake, Observed, |it, length| it.tls.response = Some(length);
    /// tcp, quic or eap-tls [default: tcp]
    Transport(Transport) "transport" "NAME", Network, Handshake, Selection,
        |it, transport| it.network.transport = transport;
    /// The UDP payload of the client's Initial datagrams [default: 1200]
    InitialDatagram(Bytes) "initial-datagram" "BYTES", Quic, Handshake, Model,
        |it, length| it.network.quic.initial_datagram = Some(length);
    /// The UDP payload of the server's full datagrams [default: 1200]
    ServerDatagram(Bytes) "server-datagram" "BYTES", Quic, Handshake, Model,
        |it, length| it.network.quic.server_datagram = Some(length);
    /// generic, strict, quinn, quic-go, nginx, quiche, google-quiche, ngtcp2, msquic, haproxy or neqo [default: the programs']
    QuicStack(QuicStack) "quic-stack" "NAME", Quic, Handshake, Model,
        |it, stack| it.network.quic.stacks = BySide::both(stack);
    /// The server validates the address with a Retry
    QuicRetry(bool) "quic-retry" "on|off", Quic, Handshake, Model, |it, on| it.network.quic.retry = on;
    /// The client holds an address token
    QuicToken(bool) "quic-token" "on|off", Quic, Handshake, Model, |it, on| it.network.quic.token = on;
    /// The server's fragment_size [default: the program's]
    FragmentSize(Bytes) "fragment-size" "BYTES", Eap, Handshake, Observed,
        |it, size| it.network.eap.fragment_sizes[Server] = Some(size);
    /// The supplicant's fragment_size [default: the program's]
    ClientFragmentSize(Bytes) "client-fragment-size" "BYTES", Eap, Handshake, Observed,
        |it, size| it.network.eap.fragment_sizes[Client] = Some(size);
    /// The access point gives up after this many Access-Requests
    MaxRequests(Segments) "max-requests" "N", Eap, Handshake, Observed, |it, most| it.network.eap.most_requests = Some(most.0);
    /// A firewall before the RADIUS server drops IP fragments
    DropFragments(bool) "drop-fragments" "on|off", Eap, Network, Observed, |it, on| it.network.eap.drops_fragments = on;
    /// IPv6 instead of IPv4
    Ipv6(bool) "ipv6" "on|off", Network, Handshake, Model,
        |it, on| it.network.ip = if on { IpVersion::V6 } else { IpVersion::V4 };
    /// The server's congestion control: cubic, reno or bbr [default: cubic]
    Cc(CongestionControl) "cc" "NAME", Hosts, Network, Model,
        |it, control| it.network.hosts[Server].congestion_control = control;
    /// The client's TCP: linux, windows, apple, lwip or esp-idf; other flags override it [default: linux]
    ClientTcp(TcpStack) "client-tcp" "NAME", Hosts, Network, Model, |it, stack| stack.apply(&mut it.network.hosts[Client]);
    /// Both hosts' Linux: a version such as 6.1, or rhel9, debian12 or debian13 [default: 7.2]
    Kernel(Kernel) "kernel" "VERSION", Hosts, Network, Model,
        |it, kernel| [Client, Server].into_iter().for_each(|side| kernel.apply(&mut it.network.hosts[side].tcp));
    /// The largest segment that the client announces [default: by the MTU]
    ClientMss(Bytes) "client-mss" "BYTES", Hosts, Network, Model, |it, mss| it.network.hosts[Client].tcp.mss = Some(mss);
    /// The client offers TCP timestamps
    ClientTimestamps(bool) "client-timestamps" "on|off", Hosts, Network, Model,
        |it, on| it.network.hosts[Client].tcp.timestamps = on;
    /// The client offers SACK
    ClientSack(bool) "client-sack" "on|off", Hosts, Network, Model, |it, on| it.network.hosts[Client].tcp.sack = on;
    /// lwIP's TCP_SND_BUF
    ClientSendBuffer(Bytes) "client-send-buffer" "BYTES", Hosts, Network, Model,
        |it, size| it.network.hosts[Client].tcp.send_buffer = size;
    /// How long the client delays an ACK; for lwIP, the tick of its timer
    ClientAckDelay(Nanos) "client-ack-delay" "TIME", Hosts, Network, Model, |it, delay| {
        let tcp = &mut it.network.hosts[Client].tcp;
        (tcp.min_ack_delay, tcp.max_ack_delay) = (delay, delay);
    };
    /// The client's first retransmission time-out
    ClientTimeout(Nanos) "client-timeout" "TIME", Hosts, Network, Model,
        |it, timeout| it.network.hosts[Client].tcp.first_timeout = timeout;
    /// The server has not set TCP_NODELAY (--nagle=off: it has) [default: off, or the server's]
    Nagle(bool) "nagle" "on|off", Hosts, Network, Model, |it, on| it.network.hosts[Server].nagle = on;
    /// The client has not set TCP_NODELAY
    ClientNagle(bool) "client-nagle" "on|off", Hosts, Network, Model, |it, on| it.network.hosts[Client].nagle = on;
    /// The client's initial congestion window, in segments [default: 10]
    ClientInitcwnd(Segments) "client-initcwnd" "N", Hosts, Network, Model,
        |it, window| {
            let host = &mut it.network.hosts[Client];
            (host.initcwnd, host.tcp.first_window) = (window, None);
        };
    /// A fixed TCP receive window at the client [default: Linux's, which grows]
    ReceiveWindow(Bytes) "receive-window" "BYTES", Hosts, Network, Model,
        |it, window| it.network.hosts[Client].receive_window = Some(window);
    /// A narrower hop in the middle of the path, which answers with ICMP
    PathMtu(Bytes) "path-mtu" "BYTES", Network, Network, Model, |it, mtu| it.network.path_mtu = Some(mtu);
    /// The hop of --path-mtu sends no ICMP
    BlackHole(bool) "black-hole" "on|off", Network, Network, Model, |it, on| it.network.black_hole = on;
    /// Each direction's rate in IP bits, such as 256kbit [default: unlimited]
    Rate(Option<BitRate>) "rate" "RATE", Network, Network, Model,
        |it, rate| (it.network.rate, it.network.uplink.rate) = (rate, None);
    /// The rate from the client to the server [default: --rate]
    UpRate(Option<BitRate>) "up-rate" "RATE", Network, Network, Model,
        |it, rate| it.network.uplink.rate = rate.or(Some(BitRate(10_000_000_000_000)));
    /// The queue from the client to the server [default: --queue]
    UpQueue(Segments) "up-queue" "PACKETS", Network, Network, Model, |it, limit| it.network.uplink.queue = Some(limit);
    /// The chance of loss from the client to the server [default: --loss]
    UpLoss(Chance) "up-loss" "PERCENT", Network, Network, Model, |it, loss| it.network.uplink.loss = Some(loss);
    /// The packets that may wait for the limited link [default: unbounded]
    Queue(Segments) "queue" "PACKETS", Network, Network, Model, |it, limit| it.network.queue = Some(limit);
    /// Both directions take turns on the limited link
    SharedLink(bool) "shared-link" "on|off", Network, Network, Model, |it, on| it.network.shared_link = on;
    /// Delay each packet by up to this much more, keeping their order
    Jitter(Nanos) "jitter" "TIME", Network, Network, Model, |it, most| it.network.jitter = most;
    /// The round-trip time [default: 50ms]
    Rtt(Nanos) "rtt" "TIME", Network, Network, Model, |it, rtt| it.network.rtt = rtt;
    /// In IP bytes [default: 1500]
    Mtu(Bytes) "mtu" "BYTES", Network, Network, Model, |it, mtu| it.network.mtu = mtu;
    /// The server's initial congestion window, in segments [default: 10]
    Initcwnd(Segments) "initcwnd" "N", Hosts, Network, Model, |it, window| it.network.hosts[Server].initcwnd = window;
    /// Lose packets in runs of this mean length
    Burst(Segments) "burst" "PACKETS", Network, Network, Model, needs Loss,
        |it, length| it.network.burst = Some(length);
    /// The chance of losing each packet, in each direction, such as 1%
    Loss(Chance) "loss" "PERCENT", Network, Network, Model, |it, loss| it.network.loss = loss;
    /// Lengthen the server's Certificate message by this much incompressible filler
    Pad(Bytes) "pad" "BYTES", Certificates, Handshake, Observed, |it, length| it.tls.pad = length;
    /// Mutual TLS with this chain
    ClientChain(FromFile<Chain>) "client-chain" "FILE", Tls, Chain, Observed,
        |it, file| it.client_chain = Some(file.value);
    /// Staple this OCSP response, or one of this size
    Staple(FromFile<Vec<u8>>) "staple" "FILE|BYTES", Certificates, Handshake, Observed,
        |it, file| it.tls.staple = Some(file.value.to_vec()).filter(|der| !der.is_empty());
    /// Leave out the intermediates for a client that names them by trust anchor IDs (a draft)
    TrustAnchorIds(bool) "trust-anchor-ids" "on|off", Certificates, Handshake, Observed,
        |it, on| it.has_trust_anchor_ids = on;
    /// The CAs that clients know, to try abridged certificates against
    CaBundle(FromFile<Listing>) "ca-bundle" "FILE", Certificates, Handshake, Observed,
        |it, file| it.ca_bundle = Some(file.value);
    /// Send abridged certificates (a draft)
    Abridge(bool) "abridge" "on|off", Certificates, Handshake, Observed, needs CaBundle, |it, on| it.abridges = on;
    /// Other chains, to train a zstd dictionary on
    SampleChains(FromFile<Samples>) "sample-chains" "FOLDER", Certificates, Handshake, Observed,
        |it, folder| it.samples = Some(folder.value);
    /// Compress with that dictionary (no standard has this)
    Dictionary(bool) "dictionary" "on|off", Certificates, Handshake, Observed, needs SampleChains,
        |it, on| it.has_dictionary = on;
    /// The CAs that the CertificateRequest names
    CaList(FromFile<Vec<Bytes>>) "ca-list" "FILE|COUNT", Tls, Handshake, Observed,
        |it, file| it.tls.ca_names = file.value.to_vec();
    /// The server asks for a certificate, even from a client without one
    AskCertificate(bool) "ask-certificate" "on|off", Tls, Handshake, Observed, |it, on| it.tls.asks_certificate = on;
    /// The client's compute time, from a profile that `measure` wrote, or cortex-m4 or xeon-skylake
    ClientDevice(FromFile<DeviceProfile>) "client-device" "FILE|NAME", Hosts, Handshake, Observed,
        |it, file| it.devices[Client] = Some(file.value);
    /// The server's compute time, from such a profile
    ServerDevice(FromFile<DeviceProfile>) "server-device" "FILE|NAME", Hosts, Handshake, Observed,
        |it, file| it.devices[Server] = Some(file.value);
}
