// Takes one of two native mutexes. After a line, it needs a monitor whose owner wants the other.
public class Mutexes {
    static native void lock(int index, int isNew);

    static volatile boolean owned;

    static synchronized void takeOther(int index) {
        owned = true;
        lock(index, 0);
    }

    static synchronized void report() {
        System.out.println("unreachable");
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        int own = Integer.parseInt(args[1]);
        lock(own, 1);
        System.out.println("ready");
        System.in.read();
        new Thread(() -> takeOther(1 - own)).start();
        while (!owned) Thread.yield();
        report();
    }
}
