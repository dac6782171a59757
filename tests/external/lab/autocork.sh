# Prints the sizes of a server flight's segments behind a real device's queue.
# Source it after the prelude, beside the folder pki: autocork.sh AUTOCORKING RATE

unshare --net sleep 60 &
peer=$!
is_apart() { [ "$(readlink /proc/$peer/ns/net)" != "$(readlink /proc/self/ns/net)" ]; }
await is_apart
there() { nsenter --target $peer --net "$@"; }
ip link add server type veth peer name client netns $peer
ip address add 192.0.2.2/24 dev server
ip link set server gso_max_segs 1 up
there ip address add 192.0.2.1/24 dev client
there ip link set client up
tc qdisc add dev server root tbf rate "$2" burst 1600 limit 1mb
sysctl -qw net.ipv4.tcp_autocorking="$1"

nginx_with "server { listen 192.0.2.2:443 ssl; ssl_certificate pki/chain.pem; ssl_certificate_key pki/leaf.key; }"
dumpcap -q -i server -w flight.pcapng 2> dumpcap.log &
recorder=$!
await test -s flight.pcapng
sleep 0.5
there openssl s_client -connect 192.0.2.2:443 < /dev/null > /dev/null 2>&1
sleep 0.6
stop $recorder
certflight replay flight.pcapng --json
