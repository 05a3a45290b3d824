import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import polykern.Context;
import polykern.Range;
import polykern.Value;

/** The programs of python/array_programs.py, from Java. See docs/internals/benchmarks.md. */
public final class ArrayPrograms {
    private static final Context CONTEXT = Context.getDefault();
    private static final Value CU = CONTEXT.eval("CU");
    private static final Map<String, Object> KEEP_DIMS = Map.of("keepdims", true);

    private final String name;
    private final String[] paths;
    private final Value[] first;
    private final Value[] constants;
    private Value[] state;

    private ArrayPrograms(String name, int stateCount, String[] paths) {
        Value[] all = Arrays.stream(paths).map(path -> call("load", path)).toArray(Value[]::new);
        this.name = name;
        this.paths = paths;
        first = Arrays.copyOf(all, stateCount);
        constants = Arrays.copyOfRange(all, stateCount, all.length);
    }

    /**
     * Answers each line of the input.
     *
     * @param arguments PROGRAM STATE_COUNT FILE...
     */
    public static void main(String[] arguments) {
        ArrayPrograms programs = new ArrayPrograms(arguments[0], Integer.parseInt(arguments[1]),
                Arrays.copyOfRange(arguments, 2, arguments.length));
        for (Scanner input = new Scanner(System.in); input.hasNextLine();) {
            System.out.println(programs.answer(input.nextLine()));
        }
    }

    private static Value call(String function, Object... arguments) {
        return CU.invokeMember(function, arguments);
    }

    private static Value add(Object a, Object b) {
        return call("add", a, b);
    }

    private static Value subtract(Object a, Object b) {
        return call("subtract", a, b);
    }

    private static Value multiply(Object a, Object b) {
        return call("multiply", a, b);
    }

    private static Value divide(Object a, Object b) {
        return call("divide", a, b);
    }

    private static Value[] heat(Value u) {
        long count = u.getArraySize() - 2;
        Range low = new Range(0, count, 1);
        Range middle = new Range(1, count, 1);
        Range high = new Range(2, count, 1);
        Value inner = u.slice(middle, middle);
        Value around = add(u.slice(high, middle), u.slice(low, middle));
        around = add(add(around, u.slice(middle, high)), u.slice(middle, low));
        inner.assign(add(inner, multiply(0.2, subtract(around, multiply(4, inner)))));
        return new Value[] {u};
    }

    private static Value[] cg(Value x, Value r, Value p, Value rs) {
        long n = x.getArraySize();
        Value d = p.slice(1, n + 1);
        Value q = subtract(subtract(multiply(2.01, d), p.slice(2, n + 2)), p.slice(0, n));
        Value alpha = divide(rs, call("sum", multiply(d, q), KEEP_DIMS));
        Value nextX = add(x, multiply(alpha, d));
        Value nextR = subtract(r, multiply(alpha, q));
        Value nextRs = call("sum", multiply(nextR, nextR), KEEP_DIMS);
        d.assign(add(nextR, multiply(divide(nextRs, rs), d)));
        return new Value[] {nextX, nextR, p, nextRs};
    }

    private static Value[] kmeans(Value centres, Value points, Value ids) {
        List<Integer> column = List.of(-1, 1);
        Value rows = call("reshape", points, List.of(points.getArraySize(), 1, -1));
        Value gap = subtract(rows, centres);
        Value labels = call("argmin", call("sum", multiply(gap, gap), 2), 1);
        Value member = call("astype", call("equal", call("reshape", labels, column), ids),
                "float32");
        Value sums = call("matmul", member.getMember("T"), points);
        return new Value[] {divide(sums, call("reshape", call("sum", member, 0), column))};
    }

    private static Value[] option(Value s, Value average, Value z) {
        Value moved = multiply(s, call("exp", add(1e-4, multiply(0.01, z))));
        Value nextS = call("where", call("greater", moved, 102.0), subtract(204.0, moved), moved);
        Value nextAverage = add(multiply(0.5, average), multiply(0.5, nextS));
        Value price = call("mean", call("maximum", subtract(nextAverage, 80.0), 0.0), KEEP_DIMS);
        return new Value[] {nextS, nextAverage, price};
    }

    private Value[] step() {
        return switch (name) {
            case "heat" -> heat(state[0]);
            case "cg" -> cg(state[0], state[1], state[2], state[3]);
            case "kmeans" -> kmeans(state[0], constants[0], constants[1]);
            case "option" -> option(state[0], state[1], constants[0]);
            default -> throw new IllegalArgumentException("there is no program " + name);
        };
    }

    /** Reading an element of each array makes sure that it has been computed. */
    private void await() {
        for (Value array : state) {
            call("reshape", array, -1).getArrayElement(0);
        }
        CONTEXT.synchronize();
    }

    private double run(int steps) {
        state = Arrays.stream(first).map(array -> call("copy", array)).toArray(Value[]::new);
        await();
        long start = System.nanoTime();
        for (int i = 0; i < steps; i++) {
            state = step();
        }
        await();
        return (System.nanoTime() - start) / 1e9;
    }

    private double answer(String request) {
        if ("compiling".equals(request)) {
            return CONTEXT.stats().get("compiling");
        }
        if (!"save".equals(request)) {
            return run(Integer.parseInt(request));
        }
        for (int i = 0; i < state.length; i++) {
            call("save", paths[i], state[i]);
        }
        return 0;
    }
}
