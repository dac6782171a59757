# Authenticates eapol_test to a real RADIUS server, and leaves the packets in eap.pcapng.
# Source it after the prelude: authenticate.sh SERVER SERVER_CHAIN CLIENT_CHAIN SERVER_SETTING CLIENT_SETTING

server=$1 own=$2 peer=$3
modern=$(dirname "$(command -v openssl)")/../lib

hostapd_with() {
    echo '127.0.0.1 secret' > clients
    echo '* TLS' > users
    printf '%s\n' driver=none eap_server=1 eap_user_file=users radius_server_clients=clients 'tls_flags=[ENABLE-TLSv1.3]' \
        "ca_cert=$peer/root.pem" "server_cert=$own/chain.pem" "private_key=$own/leaf.key" "$1" > hostapd.conf
    LD_LIBRARY_PATH=$modern hostapd hostapd.conf > server.log 2>&1 &
}

# With the methods of the stock configuration, since each one that shares a tls-config takes 10 B off its fragment_size.
freeradius_with() {
    cat > radiusd.conf << EOF
libdir = /usr/lib/freeradius
security {
    reject_delay = 0
}
client local {
    ipaddr = 127.0.0.1
    secret = secret
}
modules {
    eap {
        default_eap_type = tls
        md5 {
        }
        tls-config common {
            certificate_file = $PWD/$own/chain.pem
            private_key_file = $PWD/$own/leaf.key
            ca_file = $PWD/$peer/root.pem
            auto_chain = no
            ecdh_curve = ""
            tls_max_version = "1.3"
            $1
        }
        tls {
            tls = common
        }
        ttls {
            tls = common
            default_eap_type = md5
            virtual_server = default
        }
        peap {
            tls = common
            default_eap_type = md5
            virtual_server = default
        }
    }
}
server default {
    listen {
        type = auth
        ipaddr = 127.0.0.1
        port = 1812
    }
    authorize {
        eap
    }
    authenticate {
        eap
    }
}
EOF
    LD_LIBRARY_PATH=$modern freeradius -X -d . > server.log 2>&1 &
}

"${server}_with" "$4"
is_ready() { [ -n "$(ss -Hlun 'sport = 1812')" ]; }
await is_ready

cat > supplicant.conf << EOF
network={
    key_mgmt=WPA-EAP
    eap=TLS
    identity="device"
    ca_cert="$own/root.pem"
    client_cert="$peer/chain.pem"
    private_key="$peer/leaf.key"
    phase1="tls_disable_tlsv1_3=0"
    $5
}
EOF
authenticate() {
    # dumpcap writes its header a moment before it listens.
    sleep 0.5
    LD_LIBRARY_PATH=$modern eapol_test -c supplicant.conf -s secret > supplicant.log
}
rm -f eap.pcapng
recorded eap.pcapng authenticate
certflight replay eap.pcapng --json
