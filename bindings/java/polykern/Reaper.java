package polykern;

import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Releases the native side of values that were not closed. */
final class Reaper {
    private static final Cleaner CLEANER = Cleaner.create();

    /** The cleaner's thread cannot be waited for, so {@link #collect} finds dead arrays itself. */
    private static final Map<Handle, PhantomReference<Value>> ARRAYS = new ConcurrentHashMap<>();

    private Reaper() {
    }

    static Cleaner.Cleanable watch(Value owner, Handle handle, boolean isArray) {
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
