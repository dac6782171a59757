import javax.net.ssl.*;
import okhttp3.*;

/** OkHttp on the JDK with default settings. The arguments are those of peer.py. */
public class OkHttpPeer {
    public static void main(String[] words) throws Exception {
        SSLSocketFactory sockets = Peer.context(words).getSocketFactory();
        OkHttpClient client = new OkHttpClient.Builder().sslSocketFactory(sockets, (X509TrustManager) Peer.trust.getTrustManagers()[0]).retryOnConnectionFailure(false).build();
        client.newCall(new Request.Builder().url("https://localhost:" + words[1]).build()).execute();
        System.exit(0);
    }
}
