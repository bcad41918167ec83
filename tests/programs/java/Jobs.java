// A pool that is idle at first. A line then sets it to the work that the line names.
import java.util.Scanner;
import java.util.concurrent.*;

public class Jobs {
    static class Node { Node next; int key; }

    static volatile long sink;
    static final ExecutorService napper = Executors.newFixedThreadPool(1);
    static final Node list = new Node(), ring = new Node();

    static boolean contains(Node node, int key) {
        while (node != null && node.key != key) node = node.next; // spins
        return node != null;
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

    static void begin(String work, ExecutorService pool) throws Exception {
        if (work.equals("ring")) {
            pool.submit(() -> lookUp(ring));
        } else if (work.equals("hot ring")) {
            pool.submit(() -> {
                for (int i = 0; ; i++) lookUp(i < 200000 ? list : ring);
            });
        } else if (work.equals("long")) {
            pool.submit(() -> crunch(Long.MAX_VALUE));
        } else if (work.equals("busy")) {
            for (int i = 0; i < 20000; i++) pool.submit(() -> crunch(20000000));
            for (int i = 0; i < 20000; i++) napper.submit(() -> nap());
        } else if (work.equals("poll")) {
            pool.submit(() -> awaitFlag());
        } else if (work.equals("safepoint")) {
            for (int i = 0; i < 20000; i++) sink += grind(100);
            pool.submit(() -> sink = grind(Integer.MAX_VALUE - 1));
            Thread.sleep(300);
            new Thread(System::gc, "collector").start();
        }
    }

    public static void main(String[] args) throws Exception {
        list.next = new Node();
        ring.next = new Node();
        ring.next.next = ring;
        ExecutorService pool = Executors.newFixedThreadPool(1, job -> new Thread(job, "worker"));
        Scanner input = new Scanner(System.in);
        pool.submit(() -> {}).get();
        System.out.println("ready");
        while (System.in.available() == 0) {
            pool.submit(() -> crunch(100)).get();
            napper.submit(() -> {}).get();
            Thread.sleep(100);
        }
        begin(input.nextLine(), pool);
        System.out.println("begun");
        input.nextLine();
    }
}
