package polykern;

/** A function of your own that polykern can call. What it throws comes back out as itself. */
@FunctionalInterface
public interface ProxyExecutable {
    /**
     * Runs on the thread that called into polykern.
     *
     * @param arguments the arguments, which may be kept
     * @return anything that {@link Context#asValue} takes
     */
    Object execute(Value... arguments);
}
