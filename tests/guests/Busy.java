/** Sorts on four threads for ever. */
public class Busy {
    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 4; i++) {
            new Thread() {
                public void run() {
                    java.util.Random random = new java.util.Random();
                    for (int[] numbers = new int[1000];; java.util.Arrays.sort(numbers))
                        for (int j = 0; j < numbers.length; j++)
                            numbers[j] = random.nextInt();
                }
            }.start();
        }
        new java.io.File("/shared/ready").createNewFile();
    }
}
