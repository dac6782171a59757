#!/bin/bash
# Records variants.pcap and variants.keys: one OpenSSL connection for each variant, told apart by server name.
# It needs OpenSSL 3.5 or later and tcpdump. Run it as root in a network namespace: unshare -n ./record.sh
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

ip link set lo up mtu 1500
for end in server client; do
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj "/CN=$end" \
        -addext "subjectAltName=$(seq -f 'DNS:host%g.example' -s, 12)" -keyout $end.key -out $end.pem 2>/dev/null
done
printf 'early\n' >early.txt
tcpdump -i lo --immediate-mode -U -Z root -w variants.pcap tcp 2>/dev/null &
recorder=$!
sleep 2

port=4430
serve() {
    port=$((port + 1))
    sleep 20 | openssl s_server -quiet -accept 127.0.0.1:$port -cert server.pem -key server.key -num_tickets 1 "$@" >/dev/null 2>&1 &
    sleep 2
}
connect() {
    sleep 2 | openssl s_client -connect 127.0.0.1:$port -servername "$1.example" -groups X25519:P-256 \
        -keylogfile variants.keys "${@:2}" >/dev/null 2>&1 || true
}

suites=(AES_128_GCM_SHA256 CHACHA20_POLY1305_SHA256 AES_128_CCM_SHA256 AES_128_CCM_8_SHA256)
serve -naccept 5 -cipher DEFAULT@SECLEVEL=0 -ciphersuites "$(printf 'TLS_%s:' "${suites[@]}")TLS_AES_256_GCM_SHA384"
for suite in "${suites[@]}"; do
    connect "$(tr 'A-Z_' 'a-z-' <<<"$suite")" -cipher DEFAULT@SECLEVEL=0 -ciphersuites "TLS_$suite"
done
connect small-records -maxfraglen 512

serve -naccept 3 -early_data -no_anti_replay -alpn h2
connect full -alpn h2,http/1.1 -sess_out session.pem
connect resumed -alpn h2 -sess_in session.pem
connect early-data -alpn h2 -sess_in session.pem -early_data early.txt

serve -naccept 1 -groups P-256
connect hello-retry

serve -naccept 1 -record_padding 512
connect padded

serve -naccept 3 -verify 1 -CAfile client.pem
connect mutual -cert client.pem -key client.key
connect no-client-certificate
connect tls12-mutual -tls1_2 -cert client.pem -key client.key

serve -naccept 4
connect tls12 -tls1_2 -sess_out session.pem
connect tls12-resumed -tls1_2 -sess_in session.pem
connect refused -groups ffdhe8192:P-224 -tls1_2
connect untrusted -verify_return_error

kill $recorder
wait $recorder
cp variants.pcap variants.keys "$here"
