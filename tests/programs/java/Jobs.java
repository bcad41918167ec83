// Pools that are idle at first. A line then sets them to the work that the line names.
import java.util.*;
import java.util.concurrent.*;

public class Jobs {
    static class Node { Node next; int key; }

    static volatile long sink;
    static final Map<String, ExecutorService> pools = new HashMap<>();
    static final Node list = new Node(), ring = new Node();

    static boolean contains(Node node, int key) {
        while (node != null && node.key != key) node = node.next; // spins
        return node != null;
    }

    // The tests keep the compilers away from this one.
    static Node last(Node node) {
        while (node.next != null) node = node.next; // walks
        return node;
    }

    static void lookUp(Node node) {
        sink += contains(node, 7) ? 1 : 0;
    }

    static void crunch(long rounds) {
        long value = 1;
        for (long i = 0; i < rounds; i++) value = value * 6364136223846793005L + (value >>> 29); // counts
        sink = value;
    }

    // With some collectors, compiled loops that count in an int have no safepoint.
    static int grind(int n) {
        int value = 1;
        for (int i = 0; i < n; i++) value = value * 31 + (value >>> 7) / (i | 1) / (value | 1) / (n | 1) / (i | 3); // grinds
        return value;
    }

    static Object nap() throws InterruptedException {
        for (int i = 0; i < 3; i++) Thread.sleep(100);
        return null;
    }

    static Object awaitFlag() throws InterruptedException {
        while (sink != -1) Thread.sleep(100); // polls
        return null;
    }

    static void begin(String work) throws Exception {
        ExecutorService pool = pools.get("worker");
        if (work.equals("endless")) {
            pool.submit(() -> crunch(Long.MAX_VALUE));
            pools.get("cold").submit(() -> last(ring));
            pools.get("hot").submit(() -> {
                for (int i = 0; ; i++) lookUp(i < 200000 ? list : ring);
            });
            pools.get("sleeper").submit(() -> awaitFlag());
        } else if (work.equals("busy")) {
            for (int i = 0; i < 20000; i++) pool.submit(() -> crunch(20000000));
            for (int i = 0; i < 20000; i++) pools.get("sleeper").submit(() -> nap());
        } else if (work.equals("safepoint")) {
            for (int i = 0; i < 20000; i++) sink += grind(100);
            pool.submit(() -> sink = grind(Integer.MAX_VALUE - 1));
            // The worker may be slow to begin, and the JVM may call for a safepoint of its own.
            new Thread(() -> {
                while (true) {
                    System.gc();
                    java.util.concurrent.locks.LockSupport.parkNanos(300_000_000);
                }
            }, "collector").start();
            while (true) Thread.sleep(100);
        }
    }

    public static void main(String[] args) throws Exception {
        list.next = new Node();
        ring.next = new Node();
        ring.next.next = ring;
        for (String name : new String[] { "worker", "cold", "hot", "sleeper" }) {
            pools.put(name, Executors.newFixedThreadPool(1, job -> new Thread(job, name)));
            pools.get(name).submit(() -> {}).get();
        }
        Scanner input = new Scanner(System.in);
        System.out.println("ready");
        while (System.in.available() == 0) {
            for (ExecutorService pool : pools.values()) pool.submit(() -> crunch(100)).get();
            Thread.sleep(100);
        }
        begin(input.nextLine());
        System.out.println("begun");
        input.nextLine();
    }
}
