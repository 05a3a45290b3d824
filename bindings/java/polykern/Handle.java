package polykern;

import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.function.LongConsumer;

/**
 * A native pointer that one thread may close while others use it.
 *
 * <p>Invariant: the pointer is ended exactly once, by whoever finds it both closed and unused.
 */
final class Handle {
    private static final int CLOSED = Integer.MIN_VALUE;
    private static final AtomicIntegerFieldUpdater<Handle> STATE =
            AtomicIntegerFieldUpdater.newUpdater(Handle.class, "state");

    private final long pointer;
    private final LongConsumer end;
    private volatile int state; // the number of users, plus CLOSED

    Handle(long pointer, LongConsumer end) {
        this.pointer = pointer;
        this.end = end;
    }

    /** Valid only between {@link #enter} and {@link #leave}. */
    long pointer() {
        return pointer;
    }

    /** Returns false if the handle is closed. */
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
            end.accept(pointer);
        }
    }

    boolean isClosed() {
        return state < 0;
    }

    /** Returns how many users there were. */
    int close() {
        int before = STATE.getAndUpdate(this, seen -> seen | CLOSED);
        if (before == 0) {
            end.accept(pointer);
        }
        return before & ~CLOSED;
    }
}
