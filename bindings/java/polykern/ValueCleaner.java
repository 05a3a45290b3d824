package polykern;

import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Releases the native side of values that became unreachable without being closed. */
final class ValueCleaner {
    private static final Cleaner CLEANER = Cleaner.create();

    /** There is no way to wait for the cleaner's thread, so {@link #collect} searches this map. */
    private static final Map<Handle, PhantomReference<Value>> ARRAYS = new ConcurrentHashMap<>();

    private ValueCleaner() {
    }

    static Cleaner.Cleanable register(Value owner, Handle handle, boolean isArray) {
        if (!isArray) {
            return CLEANER.register(owner, handle::close);
        }
        ARRAYS.put(handle, new PhantomReference<>(owner, null));
        return CLEANER.register(owner, () -> {
            handle.close();
            ARRAYS.remove(handle);
        });
    }

    /** Releases every unreachable array before it returns. */
    static void collect() {
        System.gc();
        ARRAYS.forEach((handle, owner) -> {
            if (owner.refersTo(null)) {
                handle.close();
            }
        });
    }
}
