# Connects Debian's lwIP to a real mosquitto, and prints the milliseconds until the CONNACK of three connections.
# Source it after the prelude, beside the folder broker: connect.sh RTT_MS DEVICE_NODELAY BROKER_SETTING

modern=$(dirname "$(command -v openssl)")/..
[ -x device ] || cc -w -o device "$TESTS/lwip/device.c" -I/usr/include/lwip -I"$modern/include" -L"$modern/lib" \
    -llwip -lssl -lcrypto -lpthread
ip tuntap add device mode tun
ip address add 192.0.2.2/24 dev device
ip link set device up
sysctl -qw net.ipv4.tcp_no_metrics_save=1

printf '%s\n' 'user root' 'allow_anonymous true' "$3" 'listener 8883 192.0.2.2' \
    'certfile broker/chain.pem' 'keyfile broker/leaf.key' > broker.conf
LD_LIBRARY_PATH=$modern/lib mosquitto -c broker.conf 2> broker.log &
await listens 8883
for _ in 1 2 3; do
    LD_LIBRARY_PATH=$modern/lib timeout 20 ./device "$1" "$2"
    # lwIP starts from the same port each time.
    ss -K dst 192.0.2.1 > /dev/null 2>&1 || true
done
