// For as many milliseconds as its argument gives, loads classes that differ only in their names, has them
// compiled and deoptimized, and unloads them. Class number N calls the stable method callee_(N % 7).
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.function.IntConsumer;

public class Churn extends ClassLoader {
    static long sum = 1;

    static void spin() {
        long x = sum;
        for (int i = 0; i < 1500; i++) x = x * 31 + (x >>> 7) + i;
        sum = x;
    }

    public static void callee_0() { spin(); }
    public static void callee_1() { spin(); }
    public static void callee_2() { spin(); }
    public static void callee_3() { spin(); }
    public static void callee_4() { spin(); }
    public static void callee_5() { spin(); }
    public static void callee_6() { spin(); }

    public static class Made_XX implements IntConsumer {
        static void inner_XX() { callee_0(); }

        static void made_XX(int round) {
            inner_XX();
            if (round == 4000) inner_XX(); // compiled code does not expect this
        }

        public void accept(int rounds) {
            for (int i = 0; i < rounds; i++) made_XX(i);
        }
    }

    IntConsumer make(String template, int number) throws Exception {
        String digits = Integer.toString(100 + number).substring(1);
        byte[] code = template.replace("_XX", "_".concat(digits))
                          .replace("callee_0", "callee_".concat(Integer.toString(number % 7)))
                          .getBytes(StandardCharsets.ISO_8859_1);
        return (IntConsumer) defineClass(null, code, 0, code.length).getConstructor().newInstance();
    }

    public static void main(String[] arguments) throws Exception {
        byte[] code = Churn.class.getResourceAsStream("Churn$Made_XX.class").readAllBytes();
        var template = new String(code, StandardCharsets.ISO_8859_1);
        var clock = ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1000000;
        int count = 0;
        for (; clock.getCurrentThreadCpuTime() < end; count++) {
            new Churn().make(template, count % 100).accept(6000);
            if (count % 3 == 0) System.gc();
        }
        if (ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() < count / 2)
            throw new IllegalStateException("too few classes were unloaded");
    }
}
