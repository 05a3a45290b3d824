package polykern;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import polykern.PolyglotException.Kind;

/** Converts the subscripts of {@link Value#at} to the runtime's. */
final class Subscripts {
    private static final String BOUND = " *(-?\\d{1,18})? *";
    private static final Pattern SLICE =
            Pattern.compile(BOUND + ":" + BOUND + "(?::" + BOUND + ")?");

    private Subscripts() {
    }

    /** Reads what the subscripts select, or stores the source there if there is one. */
    static Value apply(Value array, Object[] subscripts, Object... source) {
        try (Operands operands = new Operands(array.context(), 2 + 4 * subscripts.length)) {
            operands.add(array);
            for (Object subscript : subscripts) {
                for (Object field : fieldsOf(subscript)) {
                    operands.add(field);
                }
            }
            for (Object each : source) {
                operands.add(each);
            }
            return operands.run(Native.INDEX, 0);
        }
    }

    /** Returns the four fields of a pk_subscript. */
    private static Object[] fieldsOf(Object subscript) {
        if (!(subscript instanceof String text)) {
            return new Object[] {Native.SUBSCRIPT_VALUE, subscript, null, null};
        }
        if (text.equals("...")) {
            return new Object[] {Native.SUBSCRIPT_ELLIPSIS, null, null, null};
        }
        Matcher slice = SLICE.matcher(text);
        if (!slice.matches()) {
            throw new PolyglotException(Kind.INDEX, "'" + text + "' is not start:stop:step");
        }
        Object[] fields = {Native.SUBSCRIPT_SLICE, null, null, null};
        for (int i = 1; i < fields.length; i++) {
            fields[i] = slice.group(i) == null ? null : Long.valueOf(slice.group(i));
        }
        return fields;
    }
}
