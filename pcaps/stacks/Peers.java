// The JDK's SSLSocket on both ends of two connections: a full handshake, then a resumed one. See record.sh.

import module java.base;

final int PORT = 4433, REQUEST = 200, RESPONSE = 20000;
final char[] PASSWORD = "password".toCharArray();
boolean tls12;

SSLContext context(String name) throws Exception {
    var keys = KeyManagerFactory.getInstance("SunX509");
    keys.init(KeyStore.getInstance(new File(name + ".p12"), PASSWORD), PASSWORD);
    var roots = KeyStore.getInstance("PKCS12");
    roots.load(null);
    roots.setCertificateEntry("root", CertificateFactory.getInstance("X.509").generateCertificate(new FileInputStream("root.pem")));
    var trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(roots);
    var context = SSLContext.getInstance("TLS");
    context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
    return context;
}

SSLSocket configured(Socket plain, boolean mutual, String... groups) throws Exception {
    var socket = (SSLSocket) plain;
    var parameters = socket.getSSLParameters();
    parameters.setProtocols(new String[] {tls12 ? "TLSv1.2" : "TLSv1.3"});
    if (!tls12) parameters.setNamedGroups(groups);
    parameters.setServerNames(List.of(new SNIHostName("www.example.com")));
    parameters.setNeedClientAuth(mutual);
    socket.setSSLParameters(parameters);
    socket.setTcpNoDelay(true);
    return socket;
}

void main(String[] arguments) throws Exception {
    tls12 = arguments[0].equals("tls12");
    var mutual = !arguments[0].equals("large");
    var loopback = InetAddress.getByName("127.0.0.1");
    var listener = context(mutual ? "small" : "large").getServerSocketFactory().createServerSocket(PORT, 1, loopback);
    var clients = context("small").getSocketFactory();
    try (var threads = Executors.newSingleThreadExecutor()) {
        for (var connection = 0; connection < 2; connection++) {
            var served = threads.submit(() -> {
                try (var peer = configured(listener.accept(), mutual, mutual ? "x448" : "x25519")) {
                    peer.getInputStream().readNBytes(REQUEST);
                    peer.getOutputStream().write(new byte[RESPONSE]);
                    return peer.getInputStream().readAllBytes();
                }
            });
            var groups = mutual ? new String[] {"x25519", "x448"} : new String[] {"x25519"};
            try (var peer = configured(clients.createSocket(loopback, PORT), false, groups)) {
                peer.getOutputStream().write(new byte[REQUEST]);
                peer.getInputStream().readNBytes(RESPONSE);
                peer.shutdownOutput();
                peer.getInputStream().readAllBytes();
            }
            served.get();
        }
    }
}
