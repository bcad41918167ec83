// 500 threads: one that computes, 50 that wake each second, and the rest idle in a pool.
import java.util.concurrent.*;

public class Crowd {
    public static void main(String[] args) {
        ThreadPoolExecutor pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(449);
        pool.prestartAllCoreThreads();
        for (int i = 0; i < 50; i++)
            Executors.newSingleThreadScheduledExecutor()
                .scheduleAtFixedRate(() -> {}, i * 20, 1000, TimeUnit.MILLISECONDS);
        Split.main(args);
    }
}
