package polykern;

import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Converts values to Java objects, for {@link Value#as}. */
final class Conversions {
    private static final Map<Class<?>, Function<Value, ?>> BY_CLASS = Map.ofEntries(
            Map.entry(Object.class, Conversions::plainObject),
            Map.entry(Boolean.class, Value::asBoolean),
            Map.entry(Byte.class, Value::asByte),
            Map.entry(Short.class, Value::asShort),
            Map.entry(Character.class,
                    value -> (char) value.asIntegral(0, Character.MAX_VALUE, "a char")),
            Map.entry(Integer.class, Value::asInt),
            Map.entry(Long.class, Value::asLong),
            Map.entry(BigInteger.class, Value::asBigInteger),
            Map.entry(Float.class, Value::asFloat),
            Map.entry(Double.class, Value::asDouble),
            Map.entry(Complex.class, Value::asComplex),
            Map.entry(List.class, Conversions::list),
            Map.entry(Map.class, Conversions::map));

    private Conversions() {
    }

    static Object convert(Value value, Class<?> type) {
        if (type == Value.class) {
            return value;
        }
        Object plainObject = plainObject(value);
        if (plainObject == null && !type.isPrimitive()
                || plainObject != value && type.isInstance(plainObject)) {
            return plainObject;
        }
        if (type.isArray()) {
            return array(value, type.getComponentType());
        }
        Class<?> boxed = MethodType.methodType(type).wrap().returnType();
        Function<Value, ?> converter = BY_CLASS.get(boxed);
        if (converter == null) {
            throw value.mismatch("a " + type.getName());
        }
        return converter.apply(value);
    }

    private static Object plainObject(Value value) {
        return switch (value.tag()) {
            case Native.NIL -> null;
            case Native.BOOL -> value.asBoolean();
            case Native.INT -> value.asLong();
            case Native.UINT -> value.asBigInteger();
            case Native.FLOAT -> value.asDouble();
            case Native.COMPLEX -> value.asComplex();
            case Native.STRING -> value.asString();
            default -> value.isHostObject() ? value.asHostObject() : value;
        };
    }

    private static int length(Value value) {
        if (!value.hasArrayElements() || value.getArraySize() > Integer.MAX_VALUE) {
            throw value.mismatch("a Java array or list");
        }
        return (int) value.getArraySize();
    }

    private static Object array(Value value, Class<?> component) {
        int length = length(value);
        Object array = Array.newInstance(component, length);
        if (component.isPrimitive() && value.isVector()) {
            value.copyTo(array);
            return array;
        }
        for (int i = 0; i < length; i++) {
            Array.set(array, i, convert(value.getArrayElement(i), component));
        }
        return array;
    }

    private static List<Object> list(Value value) {
        List<Object> items = new ArrayList<>(length(value));
        value.forEach(item -> items.add(plainObject(item)));
        return items;
    }

    private static Map<String, Object> map(Value value) {
        if (!value.hasMembers()) {
            throw value.mismatch("a map");
        }
        Map<String, Object> members = new LinkedHashMap<>();
        value.getMemberKeys().forEach(key -> members.put(key, plainObject(value.getMember(key))));
        return members;
    }
}
