package plain;

import java.io.File;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProxySelector;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.net.UnixDomainSocketAddress;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousSocketChannel;
import java.nio.channels.DatagramChannel;
import java.nio.channels.SocketChannel;
import java.security.KeyStore;
import java.time.Duration;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

public class Net {
    public static Object get(String client, String url) throws Exception {
        if (client.equals("URLConnection")) {
            return new String(URI.create(url).toURL().openStream().readAllBytes());
        }
        var builder = HttpClient.newBuilder();
        if (client.equals("proxied")) {
            builder.proxy(ProxySelector.of(new InetSocketAddress("proxy.test", 3128)));
        } else if (client.equals("own trust store")) {
            var trust = TrustManagerFactory.getInstance("PKIX");
            var store = KeyStore.getInstance("PKCS12");
            store.load(null, null);
            trust.init((KeyStore) null);
            store.setCertificateEntry("one", ((X509TrustManager) trust.getTrustManagers()[0]).getAcceptedIssuers()[0]);
            trust.init(store);
            var context = SSLContext.getInstance("TLS");
            context.init(null, trust.getTrustManagers(), null);
            builder.sslContext(context);
        }
        var request = HttpRequest.newBuilder(URI.create(url)).build();
        return builder.build().send(request, HttpResponse.BodyHandlers.ofString()).body();
    }

    public static Object askAws(String milliseconds) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("http://aws.test/"))
                .header("Authorization", "AWS4-HMAC-SHA256 Credential=a/20260101/eu-west-1/s3/aws4_request")
                .timeout(Duration.ofMillis(Long.parseLong(milliseconds)))
                .build();
        return HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.discarding()).statusCode();
    }

    /** Sends a few bytes, and waits until the other end hangs up. */
    public static Object send(String way, String host, String port) throws Exception {
        var to = new InetSocketAddress(host, Integer.parseInt(port));
        var bytes = ByteBuffer.wrap("*1\r\n$4\r\nPING\r\n".getBytes());
        switch (way) {
            case "Socket" -> {
                try (var socket = new Socket(host, to.getPort())) {
                    socket.getOutputStream().write(bytes.array());
                    return socket.getInputStream().read();
                }
            }
            case "SocketChannel" -> {
                try (var channel = SocketChannel.open(to)) {
                    channel.write(bytes);
                    return channel.read(bytes.clear());
                }
            }
            case "AsynchronousSocketChannel" -> {
                try (var channel = AsynchronousSocketChannel.open()) {
                    channel.connect(to).get();
                    channel.write(bytes).get();
                    return channel.read(bytes.clear()).get();
                }
            }
            case "DatagramSocket" -> new DatagramSocket().send(new DatagramPacket(bytes.array(), 4, to));
            case "DatagramChannel" -> DatagramChannel.open().send(bytes, to);
            default -> DatagramChannel.open().connect(to).write(bytes);
        }
        return "sent";
    }

    public static Object unix(String path) throws Exception {
        return SocketChannel.open(UnixDomainSocketAddress.of(path));
    }

    public static Object lookUp(String name) throws Exception {
        var bare = InetAddress.getByAddress(InetAddress.getByName(name).getAddress());
        return bare.getHostAddress() + " " + bare.getCanonicalHostName() + " " + bare.isReachable(1);
    }

    public static Object callItself() throws Exception {
        try (var server = new ServerSocket(0, 1, InetAddress.getLocalHost());
                var client = new Socket("localhost", server.getLocalPort())) {
            return server.accept().getPort() == client.getLocalPort();
        }
    }

    public static Object start(String program) throws Exception {
        return Runtime.getRuntime().exec(new String[] {program}).waitFor();
    }

    /** One of the JDK's, which the function's own class loader has not loaded. */
    public static Object load() {
        System.load(new File(System.getProperty("java.home"), "lib/" + System.mapLibraryName("prefs")).getPath());
        return "loaded";
    }
}
