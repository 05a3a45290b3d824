package polykern;

import java.lang.ref.Cleaner;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import polykern.PolyglotException.Kind;

/** The life of a native context: it ends when it is closed or unreachable, and is idle at exit. */
final class Session {
    /** Closing waits for kernels, so it must not hold up the cleaner of values. */
    private static final Cleaner CLEANER = Cleaner.create();
    private static final Set<Session> OPEN = ConcurrentHashMap.newKeySet();

    private final Handle handle;

    static {
        try {
            Runtime.getRuntime().addShutdownHook(new Thread(Session::finishAll, "polykern-exit"));
        } catch (IllegalStateException alreadyExiting) {
            // The first use is in another shutdown hook, which must close what it opens.
        }
    }

    Session(Context owner, List<String> options) {
        NativeLibrary.load();
        long pointer = Native.open(options.stream().map(Native::encode).toArray(byte[][]::new));
        handle = new Handle(pointer, ended -> {
            OPEN.remove(this);
            Native.close(ended);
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

    /** Waiting for other calls could deadlock, since one may be below this on the stack. */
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

    /** Closes nothing, because other hooks and daemon threads may yet use their values. */
    private static void finishAll() {
        // Java ignores a second Ctrl-C, so after the first an endless kernel must not be awaited.
        boolean isSignalled = Thread.getAllStackTraces().keySet().stream()
                .anyMatch(thread -> thread.getName().matches("SIG[A-Z]+ handler"));
        if (!isSignalled) {
            OPEN.forEach(Session::finish);
        }
    }

    /** This and the next are for when no caller is left to take a failure. */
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
