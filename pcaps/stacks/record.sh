#!/bin/bash
# Records this folder's chains and captures again. Needs root, tcpdump, Go, JDK 25, and OpenSSL 3.5 or later with
# its headers. Loopback's MTU is left at 65,536 and corking is off, so that each packet is one write.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# RSA signatures have one length, so that every byte can be predicted.
issue() { # name, common name, issuer, extensions...
    local signer=(-CA "$3.crt" -CAkey "$3.key")
    [ "$1" = "$3" ] && signer=()
    openssl req -x509 -config /dev/null -quiet -newkey rsa:2048 -noenc -days 3650 -set_serial 1 \
        -keyout "$1.key" -out "$1.crt" -subj "/CN=$2" "${signer[@]}" "${@:4}"
}
authority=(-addext basicConstraints=critical,CA:true -addext authorityKeyIdentifier=none)
issue root "Example CA 0" root "${authority[@]}"
issue ca "Example CA 1" root "${authority[@]}"
issue small www.example.com ca -addext subjectAltName=DNS:www.example.com
issue large www.example.com ca -addext "subjectAltName=DNS:www.example.com$(printf ',DNS:host-%s.example.com' {100..799})"
cp root.crt root.pem
for name in small large; do
    cat $name.crt ca.crt > $name.pem
    openssl pkcs12 -export -in $name.pem -inkey $name.key -out $name.p12 -passout pass:password
done
cp small.pem large.pem "$here"

prefix=$(dirname "$(dirname "$(command -v openssl)")")
cc -o openssl-peers "$here/peers.c" -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lssl -lcrypto
CGO_ENABLED=0 go build -o go-peers "$here/peers.go"

record() { # capture, command...
    unshare --net bash -ec '
        ip link set lo up
        sysctl -qw net.ipv4.tcp_autocorking=0
        tcpdump -i lo -U -Z root -w "$0" 2> /dev/null &
        trap "sleep 2; kill $!; wait" EXIT
        sleep 2
        "$@"' "$here/$1.pcap" "${@:2}"
}
for case in large mutual tls12; do
    record openssl-$case ./openssl-peers $case
    record go-$case ./go-peers $case
    record jdk-$case java "$here/Peers.java" $case
done
