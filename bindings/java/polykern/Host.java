package polykern;

import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.RecordComponent;
import java.nio.Buffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import polykern.PolyglotException.Kind;

/** A Java object as the runtime sees it: a sequence, a record or a function. */
class Host {
    private static final Object MISSING = new Object();

    private final Context context;
    private final Object object;

    Host(Context context, Object object) {
        this.context = context;
        this.object = object;
    }

    static Host of(Context context, Object object) {
        if (object instanceof Buffer buffer) {
            return MemoryHost.ofBuffer(context, buffer);
        }
        return MemoryHost.isPrimitiveArray(object) ? MemoryHost.ofArray(context, object)
                : new Host(context, object);
    }

    static String keyName(Object key) {
        if (key instanceof String name) {
            return name;
        }
        throw new PolyglotException(Kind.TYPE, "a map's keys must be strings, unlike " + key);
    }

    final Object object() {
        return object;
    }

    int abilities() {
        if (object instanceof List || object.getClass().isArray()) {
            return Native.READS | Native.WRITES;
        }
        boolean calls = object instanceof ProxyExecutable || object instanceof Function;
        return calls ? Native.CALLS : Native.HAS_MEMBERS;
    }

    /**
     * Called from C for every slot of pk_host_ops except memory. Takes ownership of the operands.
     * Returns the two longs of a result that the caller owns, or null if there is no such member.
     */
    private long[] dispatch(int operation, long[] words) throws Throwable {
        Value[] operands = new Value[words.length / 2];
        Arrays.setAll(operands, i -> Value.adopt(context, words[2 * i], words[2 * i + 1]));
        Object result = switch (operation) {
            case Native.LENGTH -> length();
            case Native.GET -> get(checkIndex(operands[0]));
            case Native.SET -> {
                set(checkIndex(operands[0]), operands[1]);
                yield null;
            }
            case Native.MEMBER -> member(operands[0].asString());
            case Native.MEMBERS -> Operands.list(context, memberNames());
            default -> call(operands);
        };
        if (result == MISSING) {
            return null;
        }
        try (Operands converted = new Operands(context, 1)) {
            converted.add(result);
            return converted.runForWords(Native.RETAIN, 0);
        }
    }

    // ---- Sequences ----

    private int checkIndex(Value index) {
        if (index.asLong() < 0 || index.asLong() >= length()) {
            throw new PolyglotException(Kind.INDEX,
                    "index " + index + " is out of range for length " + length());
        }
        return index.asInt();
    }

    int length() {
        return object instanceof List<?> list ? list.size() : Array.getLength(object);
    }

    Object get(int index) {
        return object instanceof List<?> list ? list.get(index) : Array.get(object, index);
    }

    @SuppressWarnings("unchecked") // A list's item type is not known at run time.
    void set(int index, Value item) {
        if (object instanceof List) {
            ((List<Object>) object).set(index, item.as(Object.class));
        } else {
            Array.set(object, index, item.as(object.getClass().getComponentType()));
        }
    }

    // ---- Records: a map's keys, a record's components, or public fields ----

    private List<String> memberNames() {
        List<String> names = new ArrayList<>();
        if (object instanceof Map<?, ?> map) {
            map.keySet().forEach(key -> names.add(keyName(key)));
        } else if (object instanceof Record) {
            for (RecordComponent component : object.getClass().getRecordComponents()) {
                names.add(component.getName());
            }
        } else {
            for (Field field : object.getClass().getFields()) {
                if (!Modifier.isStatic(field.getModifiers())) {
                    names.add(field.getName());
                }
            }
        }
        return names;
    }

    private Object member(String name) throws Throwable {
        if (object instanceof Map<?, ?> map) {
            return map.containsKey(name) ? map.get(name) : MISSING;
        }
        if (!memberNames().contains(name)) {
            return MISSING;
        }
        try {
            // The member is public, but its class need not be.
            if (object instanceof Record) {
                Method accessor = object.getClass().getMethod(name);
                accessor.trySetAccessible();
                return accessor.invoke(object);
            }
            Field field = object.getClass().getField(name);
            field.trySetAccessible();
            return field.get(object);
        } catch (InvocationTargetException wrapper) {
            throw wrapper.getCause();
        } catch (IllegalAccessException refusal) {
            throw new PolyglotException(Kind.HOST, refusal.getMessage());
        }
    }

    // ---- Functions ----

    @SuppressWarnings("unchecked") // A function's parameter type is not known at run time.
    private Object call(Value[] arguments) {
        if (object instanceof ProxyExecutable executable) {
            return executable.execute(arguments);
        }
        if (arguments.length != 1) {
            throw new PolyglotException(Kind.TYPE,
                    "a Java Function takes 1 argument, not " + arguments.length);
        }
        return ((Function<Object, ?>) object).apply(arguments[0].as(Object.class));
    }
}
