#!/usr/bin/env bash
# Runs one program with default settings, apart from its chains and that it verifies its peer.
# Arguments: PROGRAM ROLE PORT ROOTS CHAIN KEY SECOND_CHAIN SECOND_KEY. catalogue.sh sets PATH, PREFIX and DEBIAN.
set -eu
here=$(dirname "$(readlink -f "$0")")
program=$1
shift
role=$1 port=$2 roots=$3 chain=$4 key=$5 second_chain=$6 second_key=$7
# The folder of the keys is removed when `learn` ends.
work=$(mktemp -d "$(dirname "$roots")/work.XXXXXX")
cd "$work"
sed '1,/END CERT/d' "$chain" >ca.pem
sed '1,/END CERT/d' "$second_chain" >second-ca.pem
# Prints its arguments if there are two chains.
second() { [ "$chain" = "$second_chain" ] || echo "$@"; }

# One request through a proxy that listens on a socket in this folder.
through() {
    "$@" &
    until [ -S in.sock ]; do kill -0 $! 2>/dev/null || exit 1; sleep 0.01; done
    /usr/bin/curl -sf --unix-socket in.sock http://localhost/
}

nginx_with() {
    echo "user root; daemon off; master_process off; pid $work/pid; error_log stderr info; events {} http { access_log off;
        $(for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path $work;"; done) $1 }" >nginx.conf
}

case $program-$role in
python-*) exec python "$here/peer.py" "$@" ;;
grpc-*) PYTHONPATH=$PREFIX/grpc exec python "$here/grpc_peer.py" "$@" ;;
node-*) exec node "$here/peer.js" "$@" ;;
go-*) exec "$PREFIX/peer" "$@" ;;
jdk-*) exec java -XX:TieredStopAtLevel=1 -cp "$PREFIX/classes" Peer "$@" ;;
okhttp-*) exec java -XX:TieredStopAtLevel=1 -cp "$PREFIX/classes:$DEBIAN/usr/share/java/*" OkHttpPeer "$@" ;;
dotnet-*) exec "$PREFIX/lib/dotnet/dotnet" "$PREFIX/dotnet-peer/out/Peer.dll" "$@" ;;
kestrel-*) exec "$PREFIX/lib/dotnet/dotnet" "$PREFIX/dotnet-peer/out/Peer.dll" kestrel "${@:2}" ;;
curl-client) exec curl -sS --cacert "$roots" --cert "$chain" --key "$key" "https://localhost:$port/" ;;
openssl-client)
    exec openssl s_client -brief -connect "localhost:$port" -CAfile "$roots" -verify_return_error -cert "$chain" -cert_chain ca.pem -key "$key" ;;
openssl-server)
    exec openssl s_server -www -accept "127.0.0.1:$port" -CAfile "$roots" -Verify 9 -verify_return_error -cert "$chain" -cert_chain ca.pem \
        -key "$key" $(second -dcert "$second_chain" -dcert_chain second-ca.pem -dkey "$second_key") ;;
gnutls-client) exec gnutls-cli --x509cafile "$roots" --x509certfile "$chain" --x509keyfile "$key" -p "$port" localhost ;;
gnutls-server)
    exec gnutls-serv -q -p "$port" --x509cafile "$roots" --require-client-cert --verify-client-cert --x509certfile "$chain" --x509keyfile "$key" \
        $(second --x509certfile "$second_chain" --x509keyfile "$second_key") ;;
nginx-server)
    nginx_with "server { listen 127.0.0.1:$port ssl; ssl_certificate $chain; ssl_certificate_key $key;
        $(second "ssl_certificate $second_chain; ssl_certificate_key $second_key;")
        ssl_client_certificate $roots; ssl_verify_client on; ssl_verify_depth 9; return 200; }"
    exec nginx -e stderr -p "$work" -c nginx.conf ;;
nginx-client)
    nginx_with "server { listen unix:$work/in.sock; location / { proxy_pass https://127.0.0.1:$port; proxy_ssl_name localhost;
        proxy_ssl_verify on; proxy_ssl_verify_depth 9; proxy_ssl_trusted_certificate $roots;
        proxy_ssl_certificate $chain; proxy_ssl_certificate_key $key; } }"
    trap 'kill $! 2>/dev/null' EXIT
    through nginx -e stderr -p "$work" -c nginx.conf ;;
haproxy-*)
    cat "$chain" "$key" >first.pem
    cat "$second_chain" "$second_key" >second.pem
    printf 'defaults\n mode http\n retries 0\n timeout client 9s\n timeout server 9s\n timeout connect 9s\nlisten one\n' >haproxy.cfg
    if [ "$role" = server ]; then
        echo " bind 127.0.0.1:$port ssl crt first.pem $(second crt second.pem) ca-file $roots verify required
            http-request return status 200" >>haproxy.cfg
        exec haproxy -db -f haproxy.cfg
    fi
    echo " bind unix@$work/in.sock
        server up 127.0.0.1:$port ssl ca-file $roots crt first.pem" >>haproxy.cfg
    trap 'kill $! 2>/dev/null' EXIT
    through haproxy -db -f haproxy.cfg ;;
apache-server)
    for module in mpm_event authz_core ssl; do echo "LoadModule ${module}_module $DEBIAN/usr/lib/apache2/modules/mod_$module.so"; done >httpd.conf
    printf '%s\n' "ServerName localhost" "Listen 127.0.0.1:$port" "PidFile pid" "ErrorLog |/bin/cat" "SSLEngine on" "SSLVerifyClient require" \
        "SSLVerifyDepth 9" "SSLCACertificateFile $roots" "SSLCertificateFile $chain" "SSLCertificateKeyFile $key" \
        "$(second SSLCertificateFile "$second_chain")" "$(second SSLCertificateKeyFile "$second_key")" >>httpd.conf
    exec apache2 -X -d "$work" -f httpd.conf ;;
caddy-server)
    printf '%s\n' "{" "admin off" "auto_https off" "servers {" "protocols h1 h2" "}" "}" "https://:$port {" "bind 127.0.0.1" "tls $chain $key {" \
        "client_auth {" "trust_pool file $roots" "}" "}" "respond 200" "}" >Caddyfile
    exec caddy run ;;
traefik-server)
    printf '%s\n' "[tls.stores.default.defaultCertificate]" "certFile = '$chain'" "keyFile = '$key'" "[tls.options.default.clientAuth]" \
        "caFiles = ['$roots']" "clientAuthType = 'RequireAndVerifyClientCert'" >dynamic.toml
    exec traefik --global.checkNewVersion=false --entryPoints.one.address="127.0.0.1:$port" --providers.file.filename=dynamic.toml ;;
psql-client)
    exec psql -w "host=localhost port=$port gssencmode=disable sslmode=verify-full sslrootcert=$roots sslcert=$chain sslkey=$key" ;;
postgresql-server)
    # It refuses to run as root, so root has a namespace in which it is another user.
    as_user() { if [ "$(id -u)" = 0 ]; then unshare --user --map-user=65534 --map-group=65534 "$@"; else "$@"; fi; }
    data=$(dirname "$roots")/data
    [ -d "$data" ] || as_user initdb --no-sync --locale=C -U learn "$data" >/dev/null
    rm -f "$data/postmaster.pid"
    as_user postgres -D "$data" -p "$port" -k "" -c fsync=off -c shared_buffers=1MB -c ssl=on -c ssl_cert_file="$chain" -c ssl_key_file="$key" -c ssl_ca_file="$roots" ;;
*) echo "no such program and role: $program $role" >&2; exit 2 ;;
esac
