/* libssl on both ends of two connections: a full handshake, then a resumed one. See record.sh. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PORT = 4433, REQUEST = 200, RESPONSE = 20000 };
static char data[RESPONSE];
static int tls12;

static SSL_CTX *context(const char *chain, const char *key, const char *groups, int verify) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL_CTX_set_min_proto_version(context, tls12 ? TLS1_2_VERSION : TLS1_3_VERSION);
    SSL_CTX_set_max_proto_version(context, tls12 ? TLS1_2_VERSION : TLS1_3_VERSION);
    SSL_CTX_set_ciphersuites(context, "TLS_AES_256_GCM_SHA384");
    if (!tls12) SSL_CTX_set1_curves_list(context, groups);
    SSL_CTX_use_certificate_chain_file(context, chain);
    SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM);
    SSL_CTX_load_verify_locations(context, "root.pem", NULL);
    SSL_CTX_set_verify(context, verify, NULL);
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"test", 4);
    return context;
}

static SSL *over(SSL_CTX *context, int descriptor) {
    SSL *peer = SSL_new(context);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    SSL_set_fd(peer, descriptor);
    return peer;
}

static void receive(SSL *peer, int wanted) {
    for (int got; wanted > 0 && (got = SSL_read(peer, data, wanted)) > 0;) wanted -= got;
}

int main(int count, char **arguments) {
    tls12 = count > 1 && !strcmp(arguments[1], "tls12");
    int mutual = count > 1 && strcmp(arguments[1], "large");
    struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1)) return 1;
    if (!fork()) {
        SSL_CTX *server = mutual ? context("small.pem", "small.key", "X25519MLKEM768", SSL_VERIFY_PEER)
                                 : context("large.pem", "large.key", "X25519MLKEM768", SSL_VERIFY_NONE);
        SSL_CTX_set_client_CA_list(server, SSL_load_client_CA_file("root.pem"));
        for (int connection = 0; connection < 2; connection++) {
            SSL *peer = over(server, accept(listener, NULL, NULL));
            SSL_accept(peer);
            receive(peer, REQUEST);
            SSL_write(peer, data, RESPONSE);
            receive(peer, 1);
            SSL_shutdown(peer);
        }
        return 0;
    }
    SSL_CTX *client = context("small.pem", "small.key", mutual ? "X25519:X25519MLKEM768" : "X25519MLKEM768", SSL_VERIFY_PEER);
    SSL_SESSION *session = NULL;
    for (int connection = 0; connection < 2; connection++) {
        int descriptor = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(descriptor, (struct sockaddr *)&address, sizeof address)) return 1;
        SSL *peer = over(client, descriptor);
        SSL_set_tlsext_host_name(peer, "www.example.com");
        SSL_set_session(peer, session);
        if (SSL_connect(peer) != 1) return 1;
        SSL_write(peer, data, REQUEST);
        receive(peer, RESPONSE);
        SSL_shutdown(peer);
        receive(peer, 1);
        session = SSL_get1_session(peer);
    }
    return wait(NULL) < 0;
}
