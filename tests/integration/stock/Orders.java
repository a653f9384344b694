// Spends 3 s of CPU time in a compiled method that needs every register. With an argument it then waits.
public class Orders {
    static long crunch(long a, int depth) {
        long b = a + 1, c = a + 2, d = a + 3, e = a + 4, f = a + 5, g = a + 6, h = a + 7;
        for (int i = 0; i < 200; i++) {
            a += b * h; b ^= c + a; c += d * b; d ^= e + c;
            e += f * d; f ^= g + e; g += h * f; h ^= a + g;
        }
        return depth == 0 ? a + h : a + crunch(b, depth - 1) + c * crunch(d + e + f + g + h, depth - 1);
    }

    public static void main(String[] arguments) throws InterruptedException {
        long x = 1;
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        for (long end = clock.getCurrentThreadCpuTime() + 3000000000L; clock.getCurrentThreadCpuTime() < end;)
            x = crunch(x, 8);
        System.out.println(x);
        if (arguments.length > 0) Thread.sleep(60000);
    }
}
