import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.function.Executable;
import polykern.Context;
import polykern.PolyglotException;
import polykern.Value;

/** Gives each test a context of its own. */
abstract class Fixture {
    /** Takes the given milliseconds, and then stores 7. */
    static final String SLOW = """
            __global__ void slow(int *x, int ms) {
                unsigned long long start, now;
                asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
                do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
                while (now - start < ms * 1000000ull);
                x[0] = 7;
            }""";

    final Context context = Context.create();

    static void assertFails(PolyglotException.Kind kind, String fragment, Executable action) {
        PolyglotException failure = assertThrows(PolyglotException.class, action);
        assertEquals(kind, failure.getKind(), failure.getMessage());
        assertTrue(failure.getMessage().contains(fragment), failure.getMessage());
    }

    static Value slowKernel(Context owner) {
        return owner.eval("buildkernel").execute(SLOW, "slow").execute(1, 1);
    }

    Value array(String type, Object elements) {
        return context.eval("DeviceArray.map").execute(type, elements);
    }

    @AfterEach
    void closeContext() {
        context.close();
    }
}
