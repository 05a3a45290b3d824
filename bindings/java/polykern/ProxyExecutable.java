package polykern;

/** A Java function that polykern can call. Its exceptions reach the caller unchanged. */
@FunctionalInterface
public interface ProxyExecutable {
    /**
     * Runs on the thread that called into polykern.
     *
     * @param arguments the arguments, which stay valid after this returns
     * @return anything that {@link Context#asValue} takes
     */
    Object execute(Value... arguments);
}
