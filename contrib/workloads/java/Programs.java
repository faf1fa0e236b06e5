import java.util.Arrays;
import java.util.HashMap;
import java.util.SplittableRandom;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Four small programs that check their answers: java Programs NAME MIB, for a heap of MIB. */
public final class Programs {
    private static final SplittableRandom RANDOM = new SplittableRandom(1);

    /** Random look-ups in a large hash map. */
    private static boolean map(int mebibytes) {
        int count = mebibytes * 3000;
        HashMap<Long, long[]> map = new HashMap<>();
        for (long i = 0; i < count; i++) {
            map.put(i * 0x9e3779b97f4a7c15L, new long[] {i});
        }
        for (long i = 0; i < 2L * count; i++) {
            long wanted = RANDOM.nextInt(count);
            if (map.get(wanted * 0x9e3779b97f4a7c15L)[0] != wanted) {
                return false;
            }
        }
        return true;
    }

    private static final class Node {
        private final Node left;
        private final Node right;

        Node(int depth) {
            left = depth > 0 ? new Node(depth - 1) : null;
            right = depth > 0 ? new Node(depth - 1) : null;
        }

        int size() {
            return left == null ? 1 : 1 + left.size() + right.size();
        }
    }

    /** Keeps replacing trees in a forest: work for the collector. */
    private static boolean trees(int mebibytes) {
        Node[] forest = new Node[mebibytes * 2];
        for (int i = 0; i < forest.length * 16; i++) {
            int place = RANDOM.nextInt(forest.length);
            forest[place] = new Node(10);
            if (forest[place].size() != 2047) {
                return false;
            }
        }
        return true;
    }

    /** Sorts strings, which lie all over the heap by the end. */
    private static boolean sort(int mebibytes) {
        String[] words = new String[mebibytes * 2000];
        Arrays.setAll(words, i -> Long.toHexString(RANDOM.nextLong()));
        Arrays.sort(words);
        for (int i = 1; i < words.length; i++) {
            if (words[i - 1].compareTo(words[i]) > 0) {
                return false;
            }
        }
        return true;
    }

    /** Compresses text and restores it: sequential, and bound by the processor. */
    private static boolean compress(int mebibytes) throws DataFormatException {
        byte[] text = new byte[Math.min(mebibytes, 16384) << 16];
        byte[] packed = new byte[text.length];
        byte[] restored = new byte[text.length];
        for (int i = 0; i < text.length; i++) {
            text[i] = (byte) ('a' + RANDOM.nextInt(8));
        }
        Deflater deflater = new Deflater(Deflater.BEST_SPEED);
        deflater.setInput(text);
        deflater.finish();
        Inflater inflater = new Inflater();
        inflater.setInput(packed, 0, deflater.deflate(packed));
        inflater.inflate(restored);
        return Arrays.equals(text, restored);
    }

    private static boolean run(String name, int mebibytes) throws DataFormatException {
        switch (name) {
            case "map":
                return map(mebibytes);
            case "trees":
                return trees(mebibytes);
            case "sort":
                return sort(mebibytes);
            case "compress":
                return compress(mebibytes);
            default:
                System.err.println("no such program: use map, trees, sort or compress");
                System.exit(2);
                return false;
        }
    }

    public static void main(String[] arguments) throws DataFormatException {
        if (!run(arguments[0], Integer.parseInt(arguments[1]))) {
            System.err.println("wrong answer");
            System.exit(1);
        }
    }
}
