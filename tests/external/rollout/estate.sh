# The estate of rollout.rs as it is today. Each file SERVICE.PART holds settings in that program's own syntax.
rm -f ./*.upgraded
: > web.client-settings > web.server-settings
echo 'ssl_certificate old-chain.pem; ssl_certificate_key old.key;' > web.chain
echo 'proxy_ssl_certificate old-chain.pem; proxy_ssl_certificate_key old.key;' > web.client-chain
echo 'proxy_ssl_trusted_certificate old-root.pem; ssl_client_certificate old-root.pem;' > web.roots
echo 'context.load_cert_chain("old-chain.pem", "old.key")' | tee api.chain > batch.client-chain
echo 'ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="old-root.pem")' > api.roots
echo 'ssl.create_default_context(cafile="old-root.pem")' > batch.roots
echo 'curl --cacert old-root.pem' > desk.roots

# at SERVICE ENTRY COMMAND...: an upgraded service has the same program on the newer OpenSSL.
at() {
    local newer=$(dirname "$(command -v openssl)")/../lib
    exec "$catalogue" run "$2" env LD_PRELOAD="$([ ! -f "$1.upgraded" ] || echo "$newer/libcrypto.so.3 $newer/libssl.so.3")" "${@:3}"
}

# api PORT VERIFY_MODE
api() {
    at api python@3.11 python -c "
import socket, ssl
context = $(cat api.roots)
context.verify_mode = ssl.$2
$(cat api.chain)
listener = socket.create_server(('127.0.0.1', $1))
while True:
    try:
        with context.wrap_socket(listener.accept()[0], server_side=True) as tls:
            tls.recv(999)
            tls.sendall(b'HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n')
    except OSError:
        pass"
}

web() {
    echo "user root; daemon off; master_process off; pid pid; events {} http { access_log off;
        $(printf '%s_temp_path .;' client_body proxy fastcgi scgi uwsgi)
        $(cat web.{chain,client-chain,roots,client-settings,server-settings})
        server { listen 127.0.0.1:443 ssl; return 200; }
        server { listen 127.0.0.1:444 ssl; ssl_verify_client on; ssl_verify_depth 2; return 200; }
        server { listen 127.0.0.1:80; location / { proxy_pass https://127.0.0.1:8444; proxy_ssl_name localhost;
            proxy_ssl_verify on; proxy_ssl_verify_depth 2; } } }" > nginx.conf
    at web nginx@1.22 nginx -e nginx.log -p "$PWD" -c "$PWD/nginx.conf"
}

desk() { at desk curl@7.88 $(cat desk.roots) -sf https://localhost/; }
ledger() { at ledger jdk@17 "$(dirname "$catalogue")/peer.sh" jdk client "$1" "$PWD"/{old-root.pem,old-chain.pem,old.key,old-chain.pem,old.key}; }
batch() {
    at batch python@3.11 python -c "
import ssl, urllib.request
context = $(cat batch.roots)
$(cat batch.client-chain)
urllib.request.urlopen('https://localhost:444/', context=context)"
}

has_settled() { listens "$2" || ! kill -0 "$1" 2> /dev/null; }

# Starts the servers, and prints how each link fares.
try_links() {
    local servers=() link start
    for start in "443 web" "8443 api 8443 CERT_NONE" "8444 api 8444 CERT_REQUIRED"; do
        ${start#* } 2>> servers.log &
        servers+=($!)
        await has_settled $! "${start%% *}"
    done
    for link in desk "ledger 443" "ledger 8443" "curl -sf http://127.0.0.1/" batch; do
        ($link) >> links.log 2>&1 && printf 'ok ' || printf 'fails '
    done
    echo
    kill "${servers[@]}" 2> /dev/null || true
    wait "${servers[@]}" || true
}
