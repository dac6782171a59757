import java.io.*;
import java.net.InetAddress;
import java.nio.file.*;
import java.security.*;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import javax.net.ssl.*;

/** The JDK's sockets with default settings. The arguments are those of peer.py. */
public class Peer {
    static TrustManagerFactory trust;

    public static void main(String[] words) throws Exception {
        SSLContext context = context(words);
        int port = Integer.parseInt(words[1]);
        if (words[0].equals("client")) {
            try (SSLSocket socket = (SSLSocket) context.getSocketFactory().createSocket("localhost", port)) {
                socket.getOutputStream().write("GET / HTTP/1.0\r\n\r\n".getBytes());
                System.exit(socket.getInputStream().read() < 0 ? 1 : 0);
            }
        }
        SSLServerSocket listener = (SSLServerSocket) context.getServerSocketFactory().createServerSocket(port, 50, InetAddress.getLoopbackAddress());
        listener.setNeedClientAuth(true);
        while (true) {
            try (java.net.Socket socket = listener.accept()) {
                socket.getInputStream().read(new byte[999]);
                socket.getOutputStream().write("HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n".getBytes());
            } catch (IOException | RuntimeException error) {
                System.out.println(error);
            }
        }
    }

    static SSLContext context(String[] words) throws Exception {
        KeyStore roots = emptyStore(), own = emptyStore();
        for (Certificate root : certificates(words[2])) {
            roots.setCertificateEntry("root" + roots.size(), root);
        }
        for (int at = 3; at < words.length; at += 2) {
            Certificate[] chain = certificates(words[at]);
            byte[] der = Base64.getMimeDecoder().decode(new String(Files.readAllBytes(Paths.get(words[at + 1]))).replaceAll("-----.*-----", ""));
            PrivateKey key = KeyFactory.getInstance(chain[0].getPublicKey().getAlgorithm()).generatePrivate(new PKCS8EncodedKeySpec(der));
            own.setKeyEntry(words[at], key, new char[0], chain);
        }
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(own, new char[0]);
        trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(roots);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        return context;
    }

    static KeyStore emptyStore() throws Exception {
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        return store;
    }

    static Certificate[] certificates(String file) throws Exception {
        return CertificateFactory.getInstance("X.509").generateCertificates(new FileInputStream(file)).toArray(new Certificate[0]);
    }
}
