// Spends 60, 30 and 10 percent of its time in three methods.
public class Split {
    static volatile long sink;

    static long mix(long value, long rounds) {
        for (long i = 0; i < rounds; i++)
            value = value * 6364136223846793005L + (value >>> 29);
        return value;
    }

    static long sixty(long value) { return mix(value, 60000); }
    static long thirty(long value) { return mix(value, 30000); }
    static long ten(long value) { return mix(value, 10000); }

    static void round() {
        sink = ten(thirty(sixty(sink + 1)));
    }

    public static void main(String[] args) {
        System.out.println("ready");
        while (true) round();
    }
}
