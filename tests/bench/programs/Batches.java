// For each line of input, does the same work 30 calls deep, and prints the nanoseconds that it took.
public class Batches {
    static long work() {
        long total = 1;
        for (int i = 0; i < 150_000; i++)
            total = total * 31 + (total >> 7);
        return total;
    }

    static long descend(int depth) {
        return depth > 1 ? descend(depth - 1) + 1 : work();
    }

    static volatile long sink;

    public static void main(String[] arguments) throws java.io.IOException {
        System.out.println("held");
        while (System.in.read() >= 0) {
            long start = System.nanoTime();
            for (int i = 0; i < 1000; i++)
                sink = descend(30);
            System.out.println("took " + (System.nanoTime() - start) + "\nheld");
        }
    }
}
