# Connects to a real mosquitto and then resumes, five times over, and prints the IP bytes of each connection.
# Source it after the prelude, beside the folders broker and device from `certflight build`: connect.sh GROUP

group=$1
sed '1,/END CERTIFICATE/d' device/chain.pem > issuer.pem


cat > broker.conf << EOF
user root
allow_anonymous true
set_tcp_nodelay true
listener 8883 127.0.0.1
cafile device/root.pem
certfile broker/chain.pem
keyfile broker/leaf.key
require_certificate true
EOF
LD_LIBRARY_PATH=$(dirname "$(command -v openssl)")/../lib mosquitto -c broker.conf 2> broker.log &
await listens 8883

ip_bytes() {
    awk '$1 == "IpExt:" { if (at) print $at; for (i = 1; i <= NF; i++) if ($i == "OutOctets") at = i }' /proc/net/netstat
}

# MQTT 3.1.1: CONNECT, wait for the CONNACK, DISCONNECT.
connect() {
    local before
    before=$(ip_bytes)
    { printf '\x10\x16\x00\x04MQTT\x04\x02\x00\x3c\x00\x0adevice-001'; head -c 4 > connack; printf '\xe0\x00'; } < replies |
        openssl s_client -connect 127.0.0.1:8883 -servername www.example.com -CAfile broker/root.pem -verify_return_error \
            -tls1_3 -ciphersuites TLS_AES_256_GCM_SHA384 -groups "$group" \
            -cert device/chain.pem -cert_chain issuer.pem -key device/leaf.key -quiet -no_ign_eof -nocommands "$@" > replies
    cmp connack <(printf '\x20\x02\x00\x00')
    # Time for the last ACKs.
    sleep 0.1
    echo $(($(ip_bytes) - before))
}

mkfifo replies
for _ in {1..5}; do
    connect -sess_out session
    connect -sess_in session
done
