// Takes the time that its argument gives, in milliseconds: 60, 30 and 10% of its work in three methods.
public class Shares {
    static long sum = 1;

    static void spin(int rounds) {
        long x = sum;
        for (int i = 0; i < rounds; i++) x = x * 31 + (x >>> 7) + i;
        sum = x;
    }

    static void sixty() {
        for (int i = 0; i < 6; i++) spin(20011);
    }

    static void thirty() {
        for (int i = 0; i < 3; i++) spin(20011);
    }

    static class Work {
        void ten() {
            spin(20011);
        }
    }

    public static void main(String[] arguments) {
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1000000;
        while (clock.getCurrentThreadCpuTime() < end) {
            sixty();
            thirty();
            new Work().ten();
        }
    }
}
