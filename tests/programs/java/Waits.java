// A thread for each kind of wait, some in compiled code. All are asleep for good once it is ready.
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class Waits {
    static final CountDownLatch bothInitialising = new CountDownLatch(2);
    static final CountDownLatch bothHoldOne = new CountDownLatch(2);
    static final Object ledger = new StringBuilder();
    static final Lock journal = new ReentrantLock();
    static final ReadWriteLock index = new ReentrantReadWriteLock();
    static volatile long sink;

    interface Body { void run() throws Exception; }

    static Thread start(String name, Body body) {
        Thread thread = new Thread(() -> {
            try { body.run(); } catch (Exception e) { throw new IllegalStateException(e); }
        }, name);
        thread.start();
        return thread;
    }

    static void meet(CountDownLatch latch) {
        latch.countDown();
        while (latch.getCount() > 0) Thread.yield();
    }

    static class Shape {
        static { meet(bothInitialising); sink = Circle.sides; }
        static int corners;
    }

    static class Circle {
        static { meet(bothInitialising); sink = Shape.corners; }
        static int sides;
    }

    static void post() {
        synchronized (ledger) {
            meet(bothHoldOne);
            journal.lock();
        }
    }

    static void audit() {
        journal.lock();
        meet(bothHoldOne);
        synchronized (ledger) {
            sink++;
        }
    }

    static class Pace { long nanos(int round) { return 0; } }
    static class SlowPace extends Pace { long nanos(int round) { return 1; } }
    static Pace pace = new Pace();

    static void inner(long nanos) {
        LockSupport.parkNanos(nanos);
    }

    static void middle(long nanos) {
        inner(nanos);
    }

    static void outer(long nanos) {
        middle(nanos);
    }

    // Its compiled code counts on Pace having no subclass.
    static void hopeful(long nanos) {
        outer(nanos + pace.nanos(0));
        sink++;
    }

    // The last round is the one that sleeps, and takes no branch that the others did not.
    static void warmUp(boolean hopeful) {
        for (int round = 1; ; round++) {
            LockSupport.unpark(round < 20000 ? Thread.currentThread() : null);
            if (hopeful) hopeful(Long.MAX_VALUE / 2);
            else outer(Long.MAX_VALUE / 2);
        }
    }

    static void enter(Object lock) {
        synchronized (lock) {
            sink++;
        }
    }

    // Likewise, for a monitor.
    static void contend(Object... locks) {
        for (int round = 0; ; round++) enter(locks[round / 20000]);
    }

    static void awaitSleep(Thread... threads) throws InterruptedException {
        for (Thread thread : threads)
            for (int still = 0; still < 5; Thread.sleep(4))
                still = thread.getState() == Thread.State.RUNNABLE ? 0 : still + 1;
    }

    public static void main(String[] args) throws Exception {
        Object mailbox = new int[0];
        Thread notified = start("notified", () -> { synchronized (mailbox) { mailbox.wait(); } });
        awaitSleep(notified);
        Thread keeper = start("keeper of the index, with a long name: \u00e9\u4e16\ud83d\ude00", () -> {
            index.writeLock().lock();
            synchronized (Waits.class) {
                synchronized (mailbox) {
                    mailbox.notify();
                    Thread.sleep(Long.MAX_VALUE / 2);
                }
            }
        });
        awaitSleep(keeper);
        start("shape", () -> sink = Shape.corners);
        start("circle", () -> sink = Circle.sides);
        awaitSleep(start("post", Waits::post), start("audit", Waits::audit),
                   start("reader", () -> index.readLock().lock()),
                   start("static", () -> contend(new Object(), Waits.class)),
                   start("joiner", keeper::join),
                   start("latch", () -> new CountDownLatch(1).await()),
                   start("compiled", () -> warmUp(false)), start("deoptimised", () -> warmUp(true)));
        pace = (Pace) Class.forName("Waits$SlowPace").getDeclaredConstructor().newInstance();
        System.gc();
        System.out.println("ready");
        System.in.read();
    }
}
