// Short calls of every kind, with garbage, exceptions and locks: what an unwinder finds hardest.
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.*;

public class Churn {
    static final Map<String, List<Integer>> kept = new ConcurrentHashMap<>();
    static volatile Object sink;

    static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

    static void round(int n) throws Exception {
        List<Integer> numbers = IntStream.range(0, 200).map(i -> i * n % 977).boxed().sorted()
            .collect(Collectors.toList());
        kept.put(String.format("key-%d", n % 2000), numbers);
        String text = numbers.toString().replaceAll("[1-3]+", "x");
        sink = MessageDigest.getInstance("SHA-256").digest(text.getBytes("UTF-8"));
        sink = new TreeSet<>(Arrays.asList(text.split(",")));
        synchronized (kept) {
            sink = fib(16) + System.nanoTime();
        }
        try {
            Integer.parseInt(text);
        } catch (NumberFormatException e) {
            sink = e;
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        for (int n = 0; ; n++) round(n);
    }
}
