package polykern;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import polykern.PolyglotException.Kind;

/**
 * A runtime with its own options, variables, arrays and kernels.
 *
 * <p>It stays open until {@link #close}, or until neither it nor any of its values is reachable.
 * Failures are thrown as {@link PolyglotException}.
 */
public final class Context implements AutoCloseable {
    private static final List<String> LANGUAGES = List.of("grcuda", "polykern");
    private static Context shared;

    private final NativeContext nativeContext;
    private final Value deviceArray;

    private Context(List<String> options) {
        nativeContext = new NativeContext(this, options);
        boolean interrupted = Thread.interrupted(); // Opening must not fail on an interrupt.
        try {
            deviceArray = eval("DeviceArray");
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /**
     * Gives the default context, which opens on first use, and again if it has been closed.
     *
     * @return the context, whose options come from the {@code POLYKERN_*} variables
     */
    public static synchronized Context getDefault() {
        if (shared == null) {
            shared = create();
        }
        return shared;
    }

    /**
     * Opens a context whose options come from the {@code POLYKERN_*} variables.
     *
     * @param languages has no effect
     * @return the new context
     */
    public static Context create(String... languages) {
        return newBuilder(languages).build();
    }

    /**
     * Starts building a context.
     *
     * @param languages has no effect
     * @return a builder with no options set
     */
    public static Builder newBuilder(String... languages) {
        return new Builder();
    }

    /**
     * Runs a script. Its variables last as long as the context.
     *
     * @param source such as {@code "float[1000]"}, or {@code "CU"} for the namespace of builtins
     * @return the value of the last statement
     */
    public Value eval(CharSequence source) {
        return run(Native.EVAL, Native.checkNoNul(source.toString(), "the source"));
    }

    /**
     * Runs a script, in GraalVM's form of {@link #eval(CharSequence)}.
     *
     * @param language {@code "grcuda"} or {@code "polykern"}, which are the same
     * @param source the script
     * @return the value of the last statement
     */
    public Value eval(String language, CharSequence source) {
        if (!LANGUAGES.contains(language)) {
            throw new PolyglotException(Kind.UNSUPPORTED,
                    "there is no language '" + language + "', only " + LANGUAGES);
        }
        return eval(source);
    }

    /**
     * Converts an object in the same way as an argument of a call.
     *
     * @param object null, a boolean, a number, a string or a path is converted; any other object is
     *     wrapped, and not copied
     * @return the value
     */
    public Value asValue(Object object) {
        return object instanceof Value value ? value : Operands.apply(this, Native.RETAIN, object);
    }

    /** Waits for all queued work. Results are correct without it; use it for timing. */
    public void synchronize() {
        run(Native.SYNCHRONIZE, null);
    }

    /** {@return a snapshot of the counters; later versions may add more} */
    public Map<String, Long> stats() {
        Map<String, Long> counters = new LinkedHashMap<>();
        try (Value all = run(Native.STATS, null)) {
            all.getMemberKeys().forEach(name -> counters.put(name, all.getMember(name).asLong()));
        }
        return Collections.unmodifiableMap(counters);
    }

    /**
     * Finishes queued work and frees the context's memory. Closing twice is harmless. If another
     * thread is running a script, this does not wait for it, and the memory is freed when it ends.
     */
    @Override
    public void close() {
        synchronized (Context.class) {
            if (shared == this) {
                shared = null;
            }
        }
        try {
            nativeContext.close();
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    Value newVector(String type, long length) {
        return deviceArray.execute(type, length);
    }

    private Value run(int operation, String operand) {
        try (Operands operands = new Operands(this, 1)) {
            operands.add(operand);
            return nativeContext.run(operands, operation);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** Collects the options of a context. It is not safe to share between threads. */
    public static final class Builder {
        private final Map<String, String> options = new LinkedHashMap<>();

        private Builder() {
        }

        /**
         * Sets an option, which {@link #build} checks. GraalVM's {@code log.*} and
         * {@code engine.*} options are ignored.
         *
         * @param name such as {@code "backend"} or {@code "grcuda.ExecutionPolicy"}
         * @param value its value
         * @return this builder
         */
        public Builder option(String name, String value) {
            if (!name.startsWith("log.") && !name.startsWith("engine.")) {
                options.put(name, Objects.requireNonNull(value, name));
            }
            return this;
        }

        /**
         * Sets several options.
         *
         * @param values the value for each name
         * @return this builder
         */
        public Builder options(Map<String, String> values) {
            values.forEach(this::option);
            return this;
        }

        /**
         * Accepts GraalVM's setting. There is no sandbox, so access cannot be denied.
         *
         * @param enabled must be true
         * @return this builder
         */
        public Builder allowAllAccess(boolean enabled) {
            if (!enabled) {
                throw new PolyglotException(Kind.UNSUPPORTED,
                        "polykern has no sandbox: every script can run native code");
            }
            return this;
        }

        /**
         * Accepts GraalVM's setting.
         *
         * @param enabled has no effect
         * @return this builder
         */
        public Builder allowExperimentalOptions(boolean enabled) {
            return this;
        }

        /** {@return a new context with these options} */
        public Context build() {
            List<String> settings = new ArrayList<>();
            options.forEach((name, value) ->
                    settings.add(Native.checkNoNul(name + "=" + value, "an option")));
            return new Context(settings);
        }
    }
}
