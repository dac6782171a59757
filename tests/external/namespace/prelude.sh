# What every script of tests/external/namespace.rs starts with. Servers listen on 127.0.0.1:443.
set -euo pipefail
export OPENSSL_CONF=/dev/null
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
# An Ethernet's packets, one by one and without a probe for a peer that computes for longer than a round trip.
ip link set lo mtu 1500 gso_max_segs 1 up
sysctl -qw net.ipv4.tcp_early_retrans=0 net.ipv4.tcp_autocorking=0

await() {
    for _ in {1..600}; do "$@" && return; sleep 0.05; done
    echo "gave up on: $*" >&2
    return 1
}
listens() { [ -n "$(ss -Hltn "sport = $1")" ]; }
stop() { kill "$1"; wait "$1" || true; }

# nginx_with HTTP_BLOCK. The process is in $server.
nginx_with() {
    echo "user root; daemon off; master_process off; pid pid; events {} http { access_log off;" > nginx.conf
    printf '%s_temp_path .;\n' client_body proxy fastcgi scgi uwsgi >> nginx.conf
    printf '%s\n}\n' "$1" >> nginx.conf
    nginx -e nginx.log -p "$PWD" -c "$PWD/nginx.conf" &
    server=$!
    await listens 443
}

# nginx_for CHAIN [MORE]
nginx_for() {
    nginx_with "server { listen 127.0.0.1:443 ssl; return 200 hello; default_type text/plain;
        ssl_certificate $1/chain.pem; ssl_certificate_key $1/leaf.key;
        ${2:-}
    }"
}

caddy_for() {
    printf '{\nadmin off\nauto_https off\n}\n:443 {\nbind 127.0.0.1\ntls %s/chain.pem %s/leaf.key\nrespond hello\n}\n' "$1" "$1" > Caddyfile
    caddy validate --config Caddyfile 2> caddy.log > /dev/null || return 1
    caddy run --config Caddyfile 2> caddy.log &
    server=$!
    await listens 443
}

# recorded FILE COMMAND...
recorded() {
    dumpcap -q -i lo -w "$1" 2> dumpcap.log &
    local recorder=$!
    await test -s "$1"
    "${@:2}" || true
    # dumpcap reads its buffer this often.
    sleep 0.6
    stop $recorder
}

probe() { certflight analyze 127.0.0.1:443 --sni www.example.com --timeout 60s --json "$@"; }
s_client() { openssl s_client -connect 127.0.0.1:443 -servername www.example.com "$@" < /dev/null 2>&1; }

# far_away SECONDS: this host is 192.0.2.1, and its default route leads to another, this many seconds away each way.
far_away() {
    unshare --net sleep 300 &
    far=$!
    is_apart() { [ "$(readlink /proc/$far/ns/net)" != "$(readlink /proc/self/ns/net)" ]; }
    await is_apart
    python3 "$TESTS/namespace/link.py" "$1" &
    await ip link show far &> /dev/null
    ip link set far netns $far
    ip address add 192.0.2.1/32 dev near && ip link set near up && ip route add default dev near
    from_afar sh -c 'ip address add 198.51.100.1/32 dev far && ip link set far up && ip route add default dev far'
}
from_afar() { nsenter -t $far -n "$@"; }
