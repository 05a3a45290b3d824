package polykern;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import polykern.PolyglotException.Kind;

/**
 * Converts Java objects to the operands of one native call, and keeps them alive until {@link
 * #close}.
 *
 * <p>Numbers are passed exactly. The runtime decides whether one fits an element or a parameter.
 */
final class Operands implements AutoCloseable {
    private static final int MAX_NAMES = 1024;

    /** Native strings for the names of members and keywords. They are never released. */
    private static final Map<String, Long> NAMES = new ConcurrentHashMap<>();

    private final Context context;
    private final long[] words;
    private final Value[] borrowed; // null where the operand was made for this call
    private long sharedNames; // a bit for each operand that is one of NAMES
    private int count;

    Operands(Context context, int capacity) {
        this.context = context;
        words = new long[2 * Math.max(capacity, 1)];
        borrowed = new Value[capacity];
    }

    /** Makes a runtime list of the items. */
    static Value list(Context context, Collection<?> items) {
        return apply(context, Native.MAKE_LIST, items.toArray());
    }

    static Value apply(Context context, int operation, Object... all) {
        try (Operands operands = new Operands(context, all.length)) {
            for (Object each : all) {
                operands.add(each);
            }
            return operands.run(operation, 0);
        }
    }

    /** Adds the arguments of a call. A trailing map holds its keywords. */
    void addArguments(Object[] arguments) {
        for (int i = 0; i < arguments.length; i++) {
            if (i == arguments.length - 1 && arguments[i] instanceof Map<?, ?> keywords) {
                addRecord(keywords, true);
            } else {
                add(arguments[i]);
            }
        }
    }

    void add(Object object) {
        if (object instanceof Value value) {
            addValue(value);
        } else if (isIntegral(object)) {
            put(Native.INT, ((Number) object).longValue());
        } else if (isFloating(object)) {
            addFloat(((Number) object).doubleValue());
        } else {
            addOther(object);
        }
    }

    /** Adds a name. Making its native string anew would cost as much as an array operation. */
    void addName(String name, String what) {
        Long known = NAMES.get(name);
        if (known == null && NAMES.size() < MAX_NAMES) {
            known = NAMES.computeIfAbsent(Native.checkNoNul(name, what),
                    text -> Native.newString(Native.encode(text)));
        }
        if (known == null || count >= Long.SIZE) {
            add(Native.checkNoNul(name, what));
        } else {
            sharedNames |= 1L << count;
            put(Native.STRING, known);
        }
    }

    static boolean isIntegral(Object object) {
        return object instanceof Integer || object instanceof Long || object instanceof Short
                || object instanceof Byte;
    }

    static boolean isFloating(Object object) {
        return object instanceof Double || object instanceof Float;
    }

    private void addOther(Object object) {
        if (object == null) {
            put(Native.NIL, 0);
        } else if (object instanceof Boolean truth) {
            put(Native.BOOL, truth ? 1 : 0);
        } else if (object instanceof Character unit) {
            put(Native.INT, unit);
        } else if (object instanceof BigInteger integer) {
            addBig(integer);
        } else if (object instanceof BigDecimal decimal) {
            addFloat(decimal.doubleValue());
        } else if (object instanceof Complex number) {
            put(Native.OBJECT, Native.newComplex(number.real(), number.imag()));
        } else if (object instanceof String || object instanceof StringBuilder
                || object instanceof Path) {
            put(Native.STRING, Native.newString(Native.encode(object.toString())));
        } else {
            Host host = Host.of(context, object);
            put(Native.HOST, Native.newHost(host, host.abilities()));
        }
    }

    private void addFloat(double number) {
        put(Native.FLOAT, Double.doubleToRawLongBits(number));
    }

    private void addBig(BigInteger integer) {
        if (integer.bitLength() < Long.SIZE) {
            put(Native.INT, integer.longValue());
        } else if (integer.signum() > 0 && integer.bitLength() == Long.SIZE) {
            put(Native.UINT, integer.longValue());
        } else {
            throw new PolyglotException(Kind.VALUE, integer + " does not fit in 64 bits");
        }
    }

    private void addValue(Value value) {
        if (value.isString() || value.isComplex()) {
            addOther(value.as(Object.class));
            return;
        }
        if (value.tag() > Native.STRING) {
            value.enter();
            borrowed[count] = value;
        }
        put(value.tag(), value.bits());
    }

    /** A map among the keyword arguments, such as {@code defines}, also becomes a record. */
    private void addRecord(Map<?, ?> map, boolean isKeywords) {
        Map.Entry<?, ?>[] entries = map.entrySet().toArray(new Map.Entry<?, ?>[0]);
        try (Operands fields = new Operands(context, 2 * entries.length)) {
            for (Map.Entry<?, ?> entry : entries) {
                fields.addName(Host.keyName(entry.getKey()), "a key");
            }
            for (Map.Entry<?, ?> entry : entries) {
                if (isKeywords && entry.getValue() instanceof Map<?, ?> inner) {
                    fields.addRecord(inner, false);
                } else {
                    fields.add(entry.getValue());
                }
            }
            put(Native.RECORD, fields.runForWords(Native.MAKE_RECORD, 0)[1]);
        }
    }

    private void put(int tag, long bits) {
        words[2 * count] = tag;
        words[2 * count++ + 1] = bits;
    }

    /** Runs the operation, and returns the two longs of a result that the caller owns. */
    long[] runForWords(int operation, long contextPointer) {
        long tag = words[0];
        long bits = words[1];
        try {
            Native.operate(operation, contextPointer, words, count);
            return new long[] {words[0], words[1]};
        } finally {
            words[0] = tag;
            words[1] = bits;
        }
    }

    Value run(int operation, long contextPointer) {
        long[] result = runForWords(operation, contextPointer);
        return Value.adopt(context, result[0], result[1]);
    }

    /** Calls the first operand. A launch returns its callee, whose Value is then reused. */
    Value call() {
        long[] result = runForWords(Native.CALL, 0);
        if (result[0] != words[0] || result[1] != words[1] || borrowed[0] == null) {
            return Value.adopt(context, result[0], result[1]);
        }
        Native.release(result[1]);
        return borrowed[0];
    }

    boolean copyPinned(boolean intoArray) {
        return Native.copyPinned(words, count, intoArray);
    }

    @Override
    public void close() {
        for (int i = 0; i < count; i++) {
            if (borrowed[i] != null) {
                borrowed[i].leave();
            } else if (words[2 * i] >= Native.STRING
                    && (i >= Long.SIZE || (sharedNames >> i & 1) == 0)) {
                Native.release(words[2 * i + 1]);
            }
        }
    }
}
