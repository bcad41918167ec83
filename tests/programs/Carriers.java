// Virtual threads that stay mounted: one computes, and one is pinned while it sleeps.
public class Carriers {
    static volatile long sum;

    static class Rates {
        static {
            try {
                Thread.sleep(600_000);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    static void audit() {
        for (;;) sum++;
    }

    public static void main(String[] args) throws InterruptedException {
        Thread.startVirtualThread(Rates::new);
        Thread auditor = Thread.startVirtualThread(Carriers::audit);
        System.out.println("ready");
        auditor.join();
    }
}
