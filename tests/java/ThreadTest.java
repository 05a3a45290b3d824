import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import polykern.Context;
import polykern.PolyglotException.Kind;
import polykern.ProxyExecutable;
import polykern.Value;

/** Interrupts, races with close(), and the garbage collector. */
class ThreadTest extends Fixture {
    private static final Executor NEW_THREAD = task -> new Thread(task).start();
    private static final int LARGE = 1 << 20;

    /** Closes something while another thread uses it over and over. */
    private static void race(Runnable use, Runnable close) throws Exception {
        CountDownLatch started = new CountDownLatch(20);
        CompletableFuture<Void> user = CompletableFuture.runAsync(
                () -> assertFails(Kind.STATE, "", () -> {
                    while (true) {
                        started.countDown();
                        use.run();
                    }
                }), NEW_THREAD);
        started.await(10, TimeUnit.SECONDS);
        close.run();
        user.get(10, TimeUnit.SECONDS);
    }

    /**
     * The JVM skips a collection while any array is pinned. On a busy machine the copy starts late,
     * and its short pin with it, so this asks again during the first half of the kernel's second.
     */
    private static void assertCollectsDuring(Runnable copy) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(500);
        CompletableFuture<Void> copying = CompletableFuture.runAsync(copy, NEW_THREAD);
        Thread.sleep(100);
        WeakReference<Object> garbage = new WeakReference<>(new Object());
        System.gc();
        while (!garbage.refersTo(null) && System.nanoTime() < deadline) {
            Thread.sleep(10);
            System.gc();
        }
        assertTrue(garbage.refersTo(null));
        assertFalse(copying.isDone());
        copying.get();
    }

    @Test
    void anInterruptEndsAWaitAndTheWorkGoesOn() {
        Value x = context.eval("int[" + LARGE + "]");
        slowKernel(context).execute(x, 1000);
        List<Consumer<Value>> waits = List.of(array -> array.getArrayElement(0),
                array -> array.copyTo(new int[LARGE]), array -> context.synchronize());
        for (Consumer<Value> wait : waits) {
            CompletableFuture.runAsync(Thread.currentThread()::interrupt,
                    CompletableFuture.delayedExecutor(20, TimeUnit.MILLISECONDS));
            assertFails(Kind.INTERRUPTED, "", () -> wait.accept(x));
            assertTrue(Thread.interrupted());
        }
        assertEquals(7, x.getArrayElement(0).asInt());
    }

    @Test
    void theCollectorRunsWhileALargeCopyWaits() throws Exception {
        Value x = context.eval("int[" + LARGE + "]");
        Value slow = slowKernel(context);
        // The second launch leaves the first element alone, so only the copy itself meets it.
        for (int index : new int[] {0, 1}) {
            int[] out = new int[LARGE];
            slow.execute(x.slice(index * 4096, LARGE), 1000);
            assertCollectsDuring(() -> x.copyTo(out));
            assertEquals(7, out[index * 4096]);
        }
    }

    @Test
    void closingAValueWhileItIsUsedIsSafe() throws Exception {
        for (int round = 0; round < 100; round++) {
            Value x = context.eval("int[50000]");
            int[] elements = new int[50_000];
            race(() -> {
                x.setArrayElement(1, x.getArrayElement(0));
                x.copyTo(elements);
            }, x::close);
            x.close();
            assertTrue(x.toString().contains("closed"));
        }
    }

    @Test
    void closingAContextWhileItIsUsedIsSafe() throws Exception {
        for (int round = 0; round < 30; round++) {
            Context own = Context.create();
            race(() -> own.eval("int[10]").setArrayElement(0, own.stats().size()), own::close);
        }
    }

    @Test
    void aCallbackMayCloseWhatIsCallingIt() {
        Value[] self = new Value[1];
        self[0] = context.asValue((ProxyExecutable) arguments -> {
            self[0].close();
            context.close();
            return "done";
        });
        assertEquals("done", self[0].execute().asString());
        assertFails(Kind.STATE, "closed", self[0]::execute);
    }

    @Test
    void deepTemplatesCompileOnAThreadWithASmallStack() throws Exception {
        String source = """
                template <int N> struct Depth { static const int value = Depth<N - 1>::value + 1; };
                template <> struct Depth<0> { static const int value = 0; };
                __global__ void put(int *x) { *x = Depth<190>::value; }""";
        try (Context own = Context.newBuilder().option("cache", "off").build()) {
            Value x = own.eval("int[1]");
            CompletableFuture.runAsync(
                    () -> own.eval("buildkernel").execute(source, "put").execute(1, 1).execute(x),
                    task -> new Thread(null, task, "small", 512 << 10).start()).get();
            assertEquals(190, x.getArrayElement(0).asInt());
        }
    }

    @Test
    void aValueKeepsItsContextOpen() {
        Value x = Context.create().eval("int[2]").slice(1, 2);
        for (int round = 0; round < 3; round++) {
            System.gc();
            x.setArrayElement(0, round);
            assertEquals(round, x.getArrayElement(0).asInt());
        }
    }

    @Test
    void aWrappedObjectIsLetGoOnceItsValueIsUnreachable() throws InterruptedException {
        WeakReference<Object> wrapped =
                new WeakReference<>(context.asValue(new int[1]).asHostObject());
        for (int round = 0; round < 200 && !wrapped.refersTo(null); round++) {
            System.gc();
            Thread.sleep(10);
        }
        assertTrue(wrapped.refersTo(null));
    }
}
