#!/bin/bash
# Makes the captures that the lab cannot: real programs across a bridge, in network namespaces of their own.
# Run as root from the project's folder, with certflight, ip, tcpdump, OpenSSL 3.5, java and chromium on PATH.
set -euo pipefail
[ "${1:-}" = inside ] || exec unshare --net --pid --fork --mount-proc "$0" inside
out=$PWD/pcaps/field
work=$(mktemp -d) && trap 'rm -r "$work"' EXIT && cd "$work"

# This namespace is the client's. It reaches the server's through a bridge between two veth pairs.
unshare --net sleep infinity &
server=$! && sleep 1
at_server() { nsenter --net --target $server "$@"; }
ip link add bridge type bridge && ip link add near type veth peer far netns $server
ip link set near master bridge up && ip link set lo up
ip link set bridge up && ip link add inner type veth peer port
ip link set inner master bridge up && ip link set port up && ip address add 192.0.2.1/24 dev port
at_server ip address add 192.0.2.2/24 dev far && at_server ip link set far up gso_max_segs 1

# capture NAME INTERFACE CHAIN-FOLDER CLIENT...
capture() {
    tcpdump -Z root -U --immediate-mode -s 9000 -B 16384 -i "$2" -w "$out/$1.pcap" tcp port 443 2>/dev/null &
    local dump=$!
    nsenter --net --target $server openssl s_server -accept 443 -www -quiet -keylogfile "$1.keys" \
        -cert "$3/chain.pem" -cert_chain <(sed '1,/END CERT/d' "$3/chain.pem") -key "$3/leaf.key" &
    local peer=$!
    sleep 3
    "${@:4}" </dev/null &>/dev/null || true
    sleep 1 && kill $dump $peer && wait $dump
    grep -v '^#' "$1.keys" >"$out/$1.keys"
}

certflight build --alg rsa2048 --seed 1 --out rsa >/dev/null
capture duplicates any rsa openssl s_client -brief -connect 192.0.2.2:443 -servername www.example.com

capture compression-unused port rsa chromium --headless --no-sandbox --disable-gpu --disable-quic --no-proxy-server \
    --disable-background-networking --user-data-dir=profile --ignore-certificate-errors \
    --host-resolver-rules='MAP www.example.com 192.0.2.2, MAP * ~NOTFOUND' --dump-dom https://www.example.com/

certflight build --alg p256 $(seq -f '--name host-%04g.example.com' 1500) --seed 1 --out large >/dev/null
capture stack-limit port large keytool -printcert -sslserver 192.0.2.2:443
