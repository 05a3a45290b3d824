package polykern;

import java.lang.ref.Cleaner;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import polykern.PolyglotException.Kind;

/**
 * Owns a native context. It closes the context on request or when its Context is unreachable, and
 * waits for its queued work at exit.
 */
final class NativeContext {
    /** Closing waits for kernels, so it has its own thread, apart from the one for values. */
    private static final Cleaner CLEANER = Cleaner.create();
    private static final Set<NativeContext> OPEN = ConcurrentHashMap.newKeySet();

    private final Handle handle;

    static {
        try {
            Runtime.getRuntime().addShutdownHook(
                    new Thread(NativeContext::finishAll, "polykern-exit"));
        } catch (IllegalStateException alreadyExiting) {
            // We are inside another shutdown hook, which must close its contexts itself.
        }
    }

    NativeContext(Context owner, List<String> options) {
        NativeLibrary.load();
        long pointer = Native.open(options.stream().map(Native::encode).toArray(byte[][]::new));
        handle = new Handle(pointer, closed -> {
            OPEN.remove(this);
            Native.close(closed);
        });
        OPEN.add(this);
        CLEANER.register(owner, this::discard);
    }

    Value run(Operands operands, int operation) {
        if (!handle.enter()) {
            throw new PolyglotException(Kind.STATE, "the context is closed");
        }
        try {
            return operands.run(operation, handle.pointer());
        } finally {
            handle.leave();
        }
    }

    /**
     * If other calls are using the context, this only waits for queued work, and the last call
     * closes it. Waiting for those calls could deadlock, because one may be on this thread's stack.
     */
    void close() {
        whileOpen(() -> {
            if (handle.close() > 1) {
                synchronize();
            }
        });
    }

    private void whileOpen(Runnable action) {
        if (handle.enter()) {
            try {
                action.run();
            } finally {
                handle.leave();
            }
        }
    }

    private void synchronize() {
        Native.operate(Native.SYNCHRONIZE, handle.pointer(), new long[2], 0);
    }

    /** Runs at exit. It closes nothing: other hooks and daemon threads may still use values. */
    private static void finishAll() {
        // Do not wait after Ctrl-C. The kernel may never end, and Java ignores a second Ctrl-C.
        boolean isSignalled = Thread.getAllStackTraces().keySet().stream()
                .anyMatch(thread -> thread.getName().matches("SIG[A-Z]+ handler"));
        if (!isSignalled) {
            OPEN.forEach(NativeContext::finish);
        }
    }

    /** This and {@link #discard} print errors, because they have no caller to throw them to. */
    private void finish() {
        whileOpen(() -> Native.finish(handle.pointer()));
    }

    private void discard() {
        try {
            finish();
            handle.close();
        } catch (PolyglotException failure) {
            System.err.println("polykern: " + failure.getMessage());
        }
    }
}
