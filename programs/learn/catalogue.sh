#!/usr/bin/env bash
# Runs `certflight learn` on the real programs behind the catalogue. It needs micromamba, and Debian 12 for its packages.
#   catalogue.sh install [ENTRY...]   installs them under the user's cache, and changes nothing else
#   catalogue.sh check [ENTRY...]     prints learn's JSON for each role, against the catalogue's own entry
#   catalogue.sh write [ENTRY...]     learns them anew, and writes ../learned.toml
#   catalogue.sh run ENTRY COMMAND    runs a command with that entry's programs and an empty configuration
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/certflight-programs
certflight=${CERTFLIGHT:-certflight}
export DEBIAN=$cache/debian
debian_packages=(apache2-bin curl gnutls-bin haproxy libapr1 libaprutil1 libcurl4 libevent-2.1-7 libgnutls-dane0 libgnutls30 liblua5.3-0
    libokhttp-java libokio-java libopentracing-c-wrapper0 libopentracing1 libpq5 libssl3 libunbound8 nginx postgresql-15 postgresql-client-15)

# Sets entry, roles, like, library, packages and prefix from the row of that entry.
row() {
    read -r entry roles like library packages < <(awk -v entry="$1" '$1 == entry' "$here/entries.txt") || { echo "no entry $1" >&2; exit 2; }
    program=${entry%@*}
    prefix=$cache/${packages//[^a-z0-9.]/-}
}

install() {
    if [[ $packages == debian || $program == okhttp ]] && [ ! -d "$DEBIAN" ]; then
        mkdir -p "$cache/downloads"
        (cd "$cache/downloads" && apt-get download -qq "${debian_packages[@]}" && for deb in *.deb; do dpkg -x "$deb" unpacked; done && mv unpacked "$DEBIAN")
    fi
    [ -d "$prefix" ] || micromamba create -y -q -p "$prefix" -c conda-forge $packages
    case $program in
    grpc) [ -d "$prefix/grpc" ] || "$prefix/bin/python" -m pip install -q --target "$prefix/grpc" "grpcio==${entry#*@}.*" ;;
    go) [ -f "$prefix/peer" ] || env -u GOROOT CGO_ENABLED=0 GOTOOLCHAIN=local "$prefix/bin/go" build -o "$prefix/peer" "$here/peer.go" ;;
    jdk) mkdir -p "$prefix/classes" && "$prefix/bin/javac" -d "$prefix/classes" "$here/Peer.java" ;;
    okhttp) "$prefix/bin/javac" -cp "$DEBIAN/usr/share/java/*" -d "$prefix/classes" "$here"/*.java ;;
    dotnet | kestrel)
        mkdir -p "$prefix/dotnet-peer" && cp "$here/Peer.cs" "$prefix/dotnet-peer"
        echo "<Project Sdk='Microsoft.NET.Sdk.Web'><PropertyGroup><TargetFramework>net${entry#*@}.0</TargetFramework>
            <ImplicitUsings>enable</ImplicitUsings></PropertyGroup></Project>" >"$prefix/dotnet-peer/Peer.csproj"
        in_prefix "$prefix/lib/dotnet/dotnet" build -v quiet --disable-build-servers --source "$prefix" -o "$prefix/dotnet-peer/out" "$prefix/dotnet-peer" >&2 ;;
    esac
}

# With an empty configuration, and the libraries of the prefix.
in_prefix() {
    local libraries=$prefix/lib path=$prefix/bin:$prefix/sbin
    if [ "$packages" = debian ]; then
        libraries=$DEBIAN/usr/lib/x86_64-linux-gnu path=$DEBIAN/usr/sbin:$DEBIAN/usr/bin:$DEBIAN/usr/lib/postgresql/15/bin
    elif [[ $program != dotnet && $program != kestrel ]]; then
        libraries=
    fi
    mkdir -p "$cache/home"
    exec_or_run env -i HOME="$cache/home" PATH="$path:/usr/bin:/bin" LD_LIBRARY_PATH="$libraries" PREFIX="$prefix" DEBIAN="$DEBIAN" OPENSSL_CONF=/dev/null \
        GNUTLS_SYSTEM_PRIORITY_FILE=/dev/null DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_TieredPGO=0 "$@"
}
exec_or_run() { "$@"; }

# Learns one role, with these further flags.
learn() {
    local role=$1 chains=("{second_chain}" "{second_key}")
    shift
    case $role-$program in client-* | *-grpc | *-dotnet | *-kestrel | *-caddy | *-traefik | *-postgresql) chains=("{chain}" "{key}") ;; esac
    [ "$program" != postgresql ] || set -- "$@" --starttls postgres
    in_prefix "$(command -v "$certflight")" learn "$role" --name "$entry" --timeout 30s --force "$@" -- \
        "$here/peer.sh" "$program" "$role" "{port}" "{roots}" "{chain}" "{key}" "${chains[@]}"
}

action=$1
shift
if [ "$action" = run ]; then
    row "$1"
    exec_or_run() { exec "$@"; }
    in_prefix "${@:2}"
fi
[ $# -gt 0 ] || set -- $(awk '!/^#/ && NF { print $1 }' "$here/entries.txt")
mkdir -p "$cache/learned" "$cache/installed"
for name in "$@"; do
    row "$name"
    [ "$action" != install ] || { install; touch "$cache/installed/$entry"; continue; }
    base=()
    [ "$library" = - ] || base=(--library "$library")
    for role in ${roles//,/ }; do
        if [ "$action" = check ]; then
            learn "$role" --name checked --like "$entry" "${base[@]}" --json --out "$cache/checked-$entry.toml"
        elif [ "$like" != = ]; then
            learn "$role" $([ "$like" = - ] || echo --like "$like") "${base[@]}" --out "$cache/learned/$entry-$role.toml" \
                --source "learn $role, on $([ "$packages" = debian ] && echo "Debian 12's package" || echo "conda-forge's ${packages// /, }")"
        fi
    done
done
if [ "$action" = write ]; then
    # The entries that were not learned anew stay as they are.
    learned=$(mktemp)
    awk -v anew=" $* " 'BEGIN { RS = "\\[\\[program\\]\\]\n" } NR > 1 { split($0, word, "\""); if (!index(anew, " " word[2] "@" word[4] " ")) printf "[[program]]\n%s", $0 }' \
        "$here/../learned.toml" >"$learned"
    shopt -s nullglob
    for name in "$@"; do for file in "$cache/learned/$name"-*.toml; do tail -n +3 "$file" && echo; done; done >>"$learned"
    { printf '# Written by learn/catalogue.sh. These facts come first in the entry of the same name and version.\nprograms_version = 1\n\n'; cat "$learned"; } >"$here/../learned.toml"
    rm "$learned"
fi
