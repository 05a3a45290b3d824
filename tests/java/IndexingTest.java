import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import org.junit.jupiter.api.Test;
import polykern.Complex;
import polykern.PolyglotException.Kind;
import polykern.Value;

/** Subscripts and complex numbers, in Java's own forms. */
class IndexingTest extends Fixture {
    private final Value matrix = context.eval("arange(6).reshape(2, 3)");

    @Test
    void subscriptsAreNumPys() {
        assertEquals(5, matrix.at(-1, -1).asInt());
        assertArrayEquals(new int[][] {{5, 3}}, matrix.at("1:", " : : -2").as(int[][].class));
        assertArrayEquals(new int[][] {{1}, {4}}, matrix.at("...", 1, null).as(int[][].class));
        assertEquals(1, matrix.at((Object[]) null).getArraySize());
        matrix.assign(List.of(8, 9), new boolean[] {false, true}, new int[] {2, 0});
        assertArrayEquals(new int[] {9, 4, 8}, matrix.at(1).as(int[].class));
    }

    @Test
    void badSubscriptsAreRefused() {
        assertFails(Kind.INDEX, "'1;2' is not", () -> matrix.at("1;2"));
        assertFails(Kind.INDEX, "too many", () -> matrix.assign(1, 0, 0, 0));
        assertFails(Kind.VALUE, "step", () -> matrix.at("::0"));
        assertFails(Kind.TYPE, "array", () -> context.eval("3").at(0));
    }

    @Test
    void aComplexNumberIsNoRealOne() {
        Value z = array("complex64", List.of(new Complex(1, 2), 3));
        assertArrayEquals(new Complex[] {new Complex(1, 2), new Complex(3, 0)},
                z.as(Complex[].class));
        assertEquals(z.at(0), context.asValue(new Complex(1, 2)));
        assertEquals(new Complex(5, 0), matrix.at(1, 2).asComplex());
        assertFalse(z.at(0).isNumber());
        assertThrows(ClassCastException.class, () -> z.at(0).asDouble());
        assertThrows(ClassCastException.class, z::asComplex);
    }
}
