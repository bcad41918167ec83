// Calls so short that much of the time goes on entering and leaving them.
public class Tiers {
    static int sum;

    static int callee(int n) { return n * 3; }

    static void caller() {
        for (int n = 0; ; n++) sum += callee(n);
    }

    public static void main(String[] args) {
        System.out.println("ready");
        caller();
    }
}
