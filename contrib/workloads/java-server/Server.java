import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A cache behind a Unix socket, and its client.
 *
 * <pre>
 * Server serve SOCKET ENTRIES   a request looks up 500 random keys; "count" gives how many there were
 * Server load SOCKET SECONDS    sends requests one after another, and prints their rate and p99
 * </pre>
 */
public class Server {
    static final int LOOKUPS = 500;

    public static void main(String[] arguments) throws IOException {
        UnixDomainSocketAddress address = UnixDomainSocketAddress.of(arguments[1]);
        if (arguments[0].equals("serve"))
            serve(address, Integer.parseInt(arguments[2]));
        else
            load(address, Double.parseDouble(arguments[2]));
    }

    static BufferedReader reader(SocketChannel channel) {
        return new BufferedReader(Channels.newReader(channel, StandardCharsets.US_ASCII));
    }

    static PrintWriter writer(SocketChannel channel) {
        return new PrintWriter(Channels.newWriter(channel, StandardCharsets.US_ASCII), true);
    }

    static void serve(UnixDomainSocketAddress address, int entries) throws IOException {
        HashMap<Integer, long[]> cache = new HashMap<>(2 * entries);
        AtomicLong served = new AtomicLong();
        for (int key = 0; key < entries; key++)
            cache.put(key, new long[] {key, 1, 1, 1, 1, 1});
        Path path = address.getPath();
        Files.deleteIfExists(path);
        path.toFile().deleteOnExit();
        ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        listener.bind(address);
        while (true) {
            SocketChannel channel = listener.accept();
            new Thread(() -> answer(channel, cache, served)).start();
        }
    }

    static void answer(SocketChannel channel, HashMap<Integer, long[]> cache, AtomicLong served) {
        SplittableRandom random = new SplittableRandom();
        try (channel) {
            BufferedReader in = reader(channel);
            PrintWriter out = writer(channel);
            for (String request; (request = in.readLine()) != null; ) {
                if (request.equals("count")) {
                    out.println(served.get());
                    return;
                }
                long found = 0;
                for (int i = 0; i < LOOKUPS; i++)
                    found += cache.get(random.nextInt(cache.size()))[1];
                served.incrementAndGet();
                out.println(found);
            }
        } catch (IOException clientLeft) {
            return;
        }
    }

    static void load(UnixDomainSocketAddress address, double seconds) throws IOException {
        SocketChannel channel = SocketChannel.open(address);
        BufferedReader in = reader(channel);
        PrintWriter out = writer(channel);
        long[] latencies = new long[1 << 20];
        long start = System.nanoTime(), now = start;
        int count = 0;
        for (; now - start < seconds * 1e9; count++) {
            long sent = now;
            out.println("get");
            if (!String.valueOf(LOOKUPS).equals(in.readLine()))
                throw new IOException("a wrong answer");
            now = System.nanoTime();
            latencies[count % latencies.length] = now - sent;
        }
        int kept = Math.min(count, latencies.length);
        Arrays.sort(latencies, 0, kept);
        System.out.println("requests/s: " + Math.round(count * 1e9 / (now - start)));
        System.out.println("p99: " + latencies[kept * 99 / 100] + " ns");
    }
}
