// Runs the kinds of code that its arguments name, each for 400 ms of CPU time.
import java.lang.management.ManagementFactory;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.function.LongUnaryOperator;
import java.util.zip.CRC32;
import java.util.zip.Deflater;

public class Kinds {
    static long sum = 1;
    static final byte[] bytes = new byte[65536], copy = new byte[65536];
    static final LongUnaryOperator[] operators = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7};

    static void spin() {
        long x = sum;
        for (int i = 0; i < 20011; i++) x = x * 31 + (x >>> 7) + i;
        sum = x;
    }

    static void inner() {
        spin(); // in inner
    }

    static void middle() {
        sum++;
        inner(); // in middle
    }

    static void inlined() {
        for (int i = 0; i < 10; i++) middle(); // in inlined
    }

    static void recurse(int depth) {
        if (depth > 1) recurse(depth - 1);
        else for (int i = 0; i < 10; i++) spin();
    }

    static long tiny(long x) {
        return x + 1;
    }

    // Most of its time goes to prologues, epilogues and the stubs that dispatch calls.
    static void calls() {
        for (int i = 0; i < 20000; i++) sum = tiny(operators[i & 3].applyAsLong(sum));
    }

    static void stubs() {
        for (int i = 0; i < 50; i++) {
            System.arraycopy(bytes, 0, copy, 0, bytes.length);
            new CRC32().update(copy);
        }
    }

    static void clock() {
        for (int i = 0; i < 5000; i++) sum += System.nanoTime();
    }

    static void fail() {
        throw new IllegalStateException();
    }

    static void exceptions() {
        for (int i = 0; i < 200; i++) {
            try {
                fail();
            } catch (IllegalStateException e) {
                sum++;
            }
        }
    }

    static void compress() {
        var deflater = new Deflater();
        deflater.setInput(bytes);
        deflater.finish();
        deflater.deflate(copy);
        deflater.end();
    }

    static native void throughC();

    static void calledBack() {
        for (int i = 0; i < 10; i++) spin();
    }

    static void größe𝒙() {
        for (int i = 0; i < 10; i++) spin();
    }

    static void resumed(int depth) {
        if (depth > 1) {
            resumed(depth - 1);
            return;
        }
        for (int i = 0; i < 20; i++) {
            Thread.yield();
            for (int j = 0; j < 10; j++) spin();
        }
    }

    static void run(String kind) throws Exception {
        switch (kind) {
            case "inlined": inlined(); break;
            case "recurse": recurse(300); break;
            case "abyss": recurse(2000); break;
            case "calls": calls(); break;
            case "stubs": stubs(); break;
            case "clock": clock(); break;
            case "exceptions": exceptions(); break;
            case "compress": compress(); break;
            case "callback": throughC(); break;
            case "unicode": größe𝒙(); break;
            default: throw new IllegalArgumentException(kind);
        }
    }

    static void virtual() throws Exception {
        var executor = (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        for (int i = 0; i < 150; i++) {
            var task = new FutureTask<>(() -> resumed(10), null);
            executor.execute(task);
            task.get();
        }
    }

    // Threads that wait stand before and after the working one in the JVM's list.
    static void threads() throws Exception {
        var task = new FutureTask<>(() -> repeat("compress"));
        for (int i = 0; i < 200; i++) {
            var thread = new Thread(i == 100 ? task : new FutureTask<>(task::get));
            thread.start();
        }
        task.get();
    }

    static Void repeat(String kind) throws Exception {
        var clock = ManagementFactory.getThreadMXBean();
        for (long end = clock.getCurrentThreadCpuTime() + 400000000; clock.getCurrentThreadCpuTime() < end;)
            run(kind);
        return null;
    }

    public static void main(String[] kinds) throws Exception {
        for (String kind : kinds) {
            if (kind.equals("callback")) System.loadLibrary("kinds");
            if (kind.equals("virtual")) virtual();
            else if (kind.equals("threads")) threads();
            else repeat(kind);
        }
    }
}
