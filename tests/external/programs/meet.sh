# Has each real client fetch a page from each real server with each chain, and prints a line for each: the three names,
# and whether the page came. The packets are in CLIENT-SERVER-CHAIN.pcapng.
CGO_ENABLED=0 go build -o get "$TESTS/programs/get.go"

# Chromium trusts a private root only by policy. The mount is this namespace's own.
mount -t tmpfs none /etc/chromium
mkdir -p /etc/chromium/policies/managed
roots=$(for root in */root.pem; do printf '"%s",' "$(grep -v ^- "$root" | tr -d '\n')"; done)
echo "{\"CACertificates\": [${roots%,}]}" > /etc/chromium/policies/managed/roots.json

by_chrome() {
    chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --user-data-dir="$(mktemp -d -p .)" \
        --host-resolver-rules='MAP www.example.com 127.0.0.1, MAP * ~NOTFOUND' --dump-dom https://www.example.com/
}
by_curl() { curl -sS --cacert "$1/root.pem" --resolve www.example.com:443:127.0.0.1 https://www.example.com/; }
by_go() { ./get "$1/root.pem"; }

for chain in "$@"; do
    for name in nginx caddy; do
        "${name}_for" "$chain" || { echo "curl $name $chain false"; continue; }
        for client in chrome curl go; do
            recorded "$client-$name-$chain.pcapng" "by_$client" "$chain" > page 2> errors
            echo "$client $name $chain $(grep -q -E '(^|>)hello(<|$)' page && echo true || echo false)"
        done
        stop $server
    done
done
