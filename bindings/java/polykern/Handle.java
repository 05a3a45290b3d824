package polykern;

import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.function.LongConsumer;

/**
 * A native pointer that one thread may close while others use it.
 *
 * <p>Invariant: the pointer is released exactly once. If it is in use when it is closed, the last
 * user to leave releases it.
 */
final class Handle {
    private static final int CLOSED = Integer.MIN_VALUE;
    private static final AtomicIntegerFieldUpdater<Handle> STATE =
            AtomicIntegerFieldUpdater.newUpdater(Handle.class, "state");

    private final long pointer;
    private final LongConsumer release;
    private volatile int state; // the number of users, with the CLOSED bit

    Handle(long pointer, LongConsumer release) {
        this.pointer = pointer;
        this.release = release;
    }

    /** Valid only between {@link #enter} and {@link #leave}. */
    long pointer() {
        return pointer;
    }

    /** Counts the caller as a user, or returns false if the handle is closed. */
    boolean enter() {
        for (int seen = state; seen >= 0; seen = state) {
            if (STATE.compareAndSet(this, seen, seen + 1)) {
                return true;
            }
        }
        return false;
    }

    void leave() {
        if (STATE.decrementAndGet(this) == CLOSED) {
            release.accept(pointer);
        }
    }

    boolean isClosed() {
        return state < 0;
    }

    /** Marks the handle closed, and returns how many users it still has. */
    int close() {
        int before = STATE.getAndUpdate(this, seen -> seen | CLOSED);
        if (before == 0) {
            release.accept(pointer);
        }
        return before & ~CLOSED;
    }
}
