import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.AbstractList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import polykern.Context;
import polykern.PolyglotException.Kind;
import polykern.ProxyExecutable;
import polykern.Value;

/** Contexts, scalars, text and the Java objects that are wrapped. */
class ValueTest extends Fixture {
    private record Point(double x, int y) {
    }

    @Test
    void grcudasWayOfOpeningAContextWorks() {
        try (Context own = Context.newBuilder().allowAllAccess(true).allowExperimentalOptions(true)
                .option("log.grcuda.com.nvidia.grcuda.level", "WARNING")
                .option("grcuda.ExecutionPolicy", "sync").build()) {
            Value x = own.eval("grcuda", "int[1]");
            Value slow = own.eval("grcuda", "buildkernel").execute(SLOW, "slow", "pointer, sint32");
            long start = System.nanoTime();
            slow.execute(new int[] {1, 1}, new int[] {1}).execute(x, 50);
            assertTrue(System.nanoTime() - start >= 50_000_000);
            assertEquals(1, own.stats().get("launches"));
            x.invokeMember("free");
            assertTrue(x.getMember("isMemoryFreed").asBoolean());
        }
    }

    @Test
    void badSettingsAreNamed() {
        assertFails(Kind.VALUE, "abacus", Context.newBuilder().option("backend", "abacus")::build);
        assertFails(Kind.UNSUPPORTED, "sandbox", () -> Context.newBuilder().allowAllAccess(false));
        assertFails(Kind.UNSUPPORTED, "'js'", () -> context.eval("js", "1"));
    }

    @Test
    void theDefaultContextIsSharedUntilItIsClosed() {
        Context first = Context.getDefault();
        assertSame(first, Context.getDefault());
        first.close();
        assertNotSame(first, Context.getDefault());
        assertEquals(3, Context.getDefault().eval("1 + 2").asInt());
    }

    @Test
    void textIsRealUtf8() {
        assertEquals(context.eval("\"é😀\""), context.asValue("é😀"));
        assertEquals("a\0😀", context.asValue("a\0😀").asString());
        Value bytes = context.eval("buildfunction").execute(
                "int bytes(const char *s) { int n = 0; while (s[n]) n++; return n; }",
                "bytes(s: string): sint32");
        assertEquals(4, bytes.execute("😀").asInt());
        assertFails(Kind.NAME, "😀", () -> context.eval("CU").invokeMember("😀"));
        assertFails(Kind.VALUE, "NUL", () -> context.eval("1\0 + 2"));
        assertFails(Kind.VALUE, "NUL", () -> context.eval("CU").getMember("DeviceArray\0x"));
    }

    @Test
    void scriptsPrintToSystemOut() {
        PrintStream original = System.out;
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
        try {
            context.eval("print(\"😀\", 2)");
        } finally {
            System.setOut(original);
        }
        assertEquals("😀 2\n", printed.toString(StandardCharsets.UTF_8));
    }

    @Test
    void numbersComeOutExactlyOrNotAtAll() {
        assertEquals(4, context.asValue(4.0).asInt());
        assertEquals(-0x1p63, context.asValue(Long.MIN_VALUE).asDouble());
        assertEquals(Float.NaN, context.asValue(Double.NaN).asFloat());
        assertEquals(0f, context.asValue(0).asFloat());
        assertThrows(ClassCastException.class, context.asValue(4.5)::asInt);
        assertThrows(ClassCastException.class, context.asValue(1L << 31)::asInt);
        assertThrows(ClassCastException.class, context.asValue(0x1p63)::asLong);
        assertThrows(ClassCastException.class, context.asValue(0.1)::asFloat);
        assertThrows(ClassCastException.class, context.asValue((1L << 53) + 1)::asDouble);
        assertThrows(ClassCastException.class, context.asValue(true)::asInt);

        BigInteger limit = BigInteger.TWO.pow(64);
        Value largest = array("uint64", List.of(limit.subtract(BigInteger.ONE))).getArrayElement(0);
        assertEquals(limit.subtract(BigInteger.ONE), largest.asBigInteger());
        assertFalse(largest.fitsInLong());
        assertFails(Kind.VALUE, "64 bits", () -> context.asValue(limit));
    }

    @Test
    void valuesSayWhatTheyAre() {
        Value matrix = context.eval("short[2][3]");
        matrix.assign(new short[][] {{1, 2, 3}, {4, 5, 6}});
        assertArrayEquals(new long[][] {{1, 2, 3}, {4, 5, 6}}, matrix.as(long[][].class));
        assertEquals("int16", matrix.getElementType());
        assertTrue(matrix.hasArrayElements() && !matrix.canExecute());
        assertTrue(matrix.hasMember("shape") && !matrix.hasMember("colour"));
        assertNull(matrix.getMember("colour"));
        assertFalse(context.asValue(1).hasMembers());
        assertEquals(context.eval("CU"), context.eval("CU"));
        assertNotEquals(matrix, context.eval("short[2][3]"));
        assertTrue(matrix.toString().contains("int16"), matrix.toString());
    }

    @Test
    void recordsMapsAndFunctionsAreWrapped() {
        Point point = new Point(1.5, 2);
        Value wrapped = context.asValue(point);
        assertSame(point, wrapped.asHostObject());
        assertEquals(Set.of("x", "y"), wrapped.getMemberKeys());
        assertEquals(Map.of("x", 1.5, "y", 2L), wrapped.as(Map.class));
        assertNull(wrapped.getMember("z"));
        assertEquals(7, context.asValue(Map.of("é", 7)).getMember("é").asInt());
        Function<Long, Long> twice = number -> 2 * number;
        assertEquals(42, context.asValue(twice).execute(21).asInt());
        Value count = context.asValue((ProxyExecutable) arguments -> arguments.length);
        assertEquals(100, count.execute(Collections.nCopies(100, "text").toArray()).asInt());
        assertEquals(1, count.execute((Object[]) null).asInt());
    }

    @Test
    void anExceptionInACallbackComesBackAsItself() {
        Error thrown = new Error("mine");
        List<Integer> broken = new AbstractList<>() {
            @Override
            public Integer get(int index) {
                if (index == 2) {
                    throw thrown;
                }
                return 1;
            }

            @Override
            public int size() {
                return 3;
            }
        };
        Value x = context.eval("int[3]");
        assertSame(thrown, assertThrows(Error.class, () -> x.copyFrom(broken)));
        assertArrayEquals(new int[3], x.as(int[].class));
    }

    @Test
    void endlessRecursionThroughCallbacksIsAnOrdinaryStackOverflow() {
        ProxyExecutable again = arguments -> arguments[0].execute(arguments[0]);
        assertThrows(StackOverflowError.class, () -> context.asValue(again).execute(again));
        assertEquals(2, context.eval("1 + 1").asInt());
    }
}
