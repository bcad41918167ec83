import java.net.ServerSocket;
import java.util.concurrent.*;

// Waits for results, hung and healthy.
public class Results {
    static final ExecutorService pool = Executors.newFixedThreadPool(1);

    static int loadPart() throws Exception {
        return pool.submit(() -> 1).get();
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        switch (args[0]) {
        case "starve":
            pool.submit(Results::loadPart).get();
            break;
        case "latch":
            CountDownLatch done = new CountDownLatch(2);
            pool.submit(done::countDown);
            done.await();
            break;
        case "serve":
            pool.submit(() -> new ServerSocket(0, 1, java.net.InetAddress.getLoopbackAddress()).accept());
            new CompletableFuture<Void>().get();
            break;
        default:
            new ProcessBuilder("sleep", "1000").start().waitFor();
        }
    }
}
