// Virtual threads: a crowd that sleeps, two that deadlock, and one that spins after a sleep.
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class Virtual {
    static final Lock left = new ReentrantLock(), right = new ReentrantLock();
    static final Object gate = new StringBuilder();
    static final CountDownLatch bothHoldOne = new CountDownLatch(2), never = new CountDownLatch(1);
    static volatile boolean done;

    static void await(CountDownLatch latch) {
        try { latch.await(); } catch (InterruptedException e) { throw new IllegalStateException(e); }
    }

    static void takeBoth(Lock first, Lock second) {
        first.lock();
        bothHoldOne.countDown();
        await(bothHoldOne);
        second.lock(); // deadlocks
    }

    static void descend(int depth, Runnable last) {
        if (depth == 0) last.run();
        else descend(depth - 1, last);
    }

    static void spin() {
        LockSupport.parkNanos(1000000);
        while (!done) { } // spins
    }

    static Thread start(String name, Runnable body) throws InterruptedException {
        Thread thread = Thread.ofVirtual().name(name).start(body);
        for (int i = 0; i < 20 && thread.getState() == Thread.State.RUNNABLE; i++) Thread.sleep(20);
        return thread;
    }

    public static void main(String[] args) throws Exception {
        ExecutorService crowd = Executors.newVirtualThreadPerTaskExecutor();
        int count = Integer.parseInt(args[0]);
        CountDownLatch started = new CountDownLatch(count);
        for (int i = 0; i < count; i++)
            crowd.execute(() -> descend(3, () -> { started.countDown(); await(never); }));
        started.await();
        Thread deep = start("deep", () -> descend(3, () -> await(never)));
        while (deep.getState() != Thread.State.WAITING) Thread.sleep(10);
        start("debit", () -> takeBoth(left, right));
        start("credit", () -> takeBoth(right, left));
        if (Runtime.version().feature() >= 24) {
            start("keeper", () -> { synchronized (gate) { await(never); } });
            start("visitor", () -> { synchronized (gate) { done = true; } });
        }
        System.gc();
        if (args.length > 1) start("spinner", () -> descend(30, Virtual::spin));
        for (StackTraceElement frame : deep.getStackTrace())
            System.out.println("at " + frame.getClassName() + "." + frame.getMethodName() + " " + frame.getLineNumber());
        System.out.println("ready");
        System.in.read();
    }
}
