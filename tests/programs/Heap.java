/** Heap MIB: fills so much of its heap with data, prints "ready", and waits for its input's end. */
public class Heap {
    public static void main(String[] arguments) throws Exception {
        long[][] blocks = new long[Integer.parseInt(arguments[0]) * 16][8192];
        for (long[] block : blocks)
            java.util.Arrays.fill(block, 1);
        System.out.println("ready");
        while (System.in.read() >= 0)
            continue;
        System.out.println(blocks.length);
    }
}
