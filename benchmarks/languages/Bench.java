import java.util.Arrays;
import polykern.Context;
import polykern.Value;

/** What launches, elements and copies cost from Java. See docs/internals/benchmarks.md. */
public final class Bench {
    private final Context context = Context.getDefault();
    private final Value bump;
    private final int rounds;

    private Bench(String source, int rounds) {
        bump = context.eval("buildkernel").execute(source, "bump").execute(1, 32);
        this.rounds = rounds;
    }

    /**
     * Prints the times.
     *
     * @param arguments SOURCE ROUNDS LAUNCHES ELEMENTS DOUBLES
     */
    public static void main(String[] arguments) {
        Bench bench = new Bench(arguments[0], Integer.parseInt(arguments[1]));
        bench.timeLaunches(Integer.parseInt(arguments[2]));
        bench.timeElements(Integer.parseInt(arguments[3]));
        bench.timeCopies(Integer.parseInt(arguments[4]));
    }

    private static void report(String measure, long start) {
        double seconds = (System.nanoTime() - start) / 1e9;
        System.out.println(measure + " " + seconds);
    }

    private static void check(String measure, double actual, double expected) {
        if (actual != expected) {
            throw new IllegalStateException(measure + ": got " + actual + ", not " + expected);
        }
    }

    private static void fill(Value x, int count, int round) {
        for (int i = 0; i < count; i++) {
            x.setArrayElement(i, (double) (i + round));
        }
    }

    private static double sum(Value x, int count) {
        double total = 0;
        for (int i = 0; i < count; i++) {
            total += x.getArrayElement(i).asDouble();
        }
        return total;
    }

    private void timeLaunches(int launches) {
        Value x = context.eval("double[32]");
        for (int round = 0; round < rounds; round++) {
            long start = System.nanoTime();
            for (int i = 0; i < launches; i++) {
                bump.execute(x);
            }
            context.synchronize();
            report("launch", start);
            check("launch", x.getArrayElement(31).asDouble(), (round + 1.0) * launches);
        }
    }

    private void timeElements(int count) {
        Value x = context.eval("double[" + count + "]");
        for (int round = 0; round < rounds; round++) {
            long start = System.nanoTime();
            fill(x, count, round);
            report("set", start);
            check("set", x.getArrayElement(count - 1).asDouble(), count - 1 + round);
            start = System.nanoTime();
            double total = sum(x, count);
            report("get", start);
            check("get", total, count * (count - 1.0) / 2 + (double) count * round);
        }
    }

    private void timeCopies(int count) {
        Value x = context.eval("double[" + count + "]");
        double[] source = new double[count];
        double[] target = new double[count];
        Arrays.setAll(source, i -> i);
        Arrays.fill(target, -1);
        for (int round = 0; round < rounds; round++) {
            long start = System.nanoTime();
            x.copyFrom(source);
            bump.execute(x);
            context.synchronize();
            report("copy-in", start);
            check("copy-in", x.getArrayElement(0).asDouble(), 1);
            check("copy-in", x.getArrayElement(count - 1).asDouble(), count - 1);
        }
        for (int round = 0; round < rounds; round++) {
            bump.execute(x);
            context.synchronize();
            long start = System.nanoTime();
            x.copyTo(target);
            report("copy-out", start);
            check("copy-out", target[0], round + 2);
            check("copy-out", target[count - 1], count - 1);
        }
    }
}
