package polykern;

/** An error from polykern. */
public final class PolyglotException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** What went wrong. Later versions may add kinds. */
    public enum Kind { // The order is that of pk_status, starting at 1.
        /** A malformed script or signature. */
        SYNTAX,
        /** No such variable, member or symbol. */
        NAME,
        /** The wrong kind or number of values. */
        TYPE,
        /** A value out of range. */
        VALUE,
        /** An index outside its sequence. */
        INDEX,
        /** Host or device memory ran out, even after a garbage collection. */
        MEMORY,
        /** A kernel did not build. */
        COMPILE,
        /** The driver or NVRTC is missing, or refused a call. */
        DRIVER,
        /** A kernel failed while it ran. */
        FAULT,
        /** Something was used after it was freed or closed. */
        STATE,
        /** A file could not be read or written. */
        IO,
        /** Valid, but not available here. */
        UNSUPPORTED,
        /**
         * The thread was interrupted. Its interrupt status stays set, and queued work continues.
         */
        INTERRUPTED,
        /** A Java object returned something that polykern cannot use. */
        HOST
    }

    /** What went wrong. */
    private final Kind kind;

    PolyglotException(Kind kind, String message) {
        super(message);
        this.kind = kind;
    }

    /** {@return what went wrong} */
    public Kind getKind() {
        return kind;
    }
}
