import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import polykern.Complex;
import polykern.Context;
import polykern.PolyglotException;
import polykern.ProxyExecutable;
import polykern.Range;
import polykern.Value;

/** Runs the cases that every host language shares. tests/conformance/README.md has the format. */
class ConformanceTest {
    private static final Map<String, Class<?>> DENSE_TYPES =
            Map.of("int32", int.class, "float32", float.class, "float64", double.class);

    private static final class Thrown extends RuntimeException {
        private static final long serialVersionUID = 1;

        Thrown(String message) {
            super(message);
        }
    }

    private final Map<String, Object> variables = new HashMap<>();
    private Context context;

    @TestFactory
    List<DynamicTest> cases() throws IOException {
        List<DynamicTest> tests = new ArrayList<>();
        for (File file : new File("tests/conformance/cases").listFiles()) {
            JsonNode suite = new ObjectMapper().readTree(file);
            assertEquals(1, suite.get("version").asInt());
            for (JsonNode each : suite.get("cases")) {
                String name = file.getName() + ": " + each.get("name").asText();
                tests.add(DynamicTest.dynamicTest(name, () -> new ConformanceTest().run(each)));
            }
        }
        assertFalse(tests.isEmpty());
        return tests;
    }

    private void run(JsonNode testCase) {
        Context.Builder builder = Context.newBuilder();
        testCase.path("options").fields()
                .forEachRemaining(option -> builder.option(option.getKey(),
                        option.getValue().asText()));
        try (Context opened = builder.build()) {
            context = opened;
            variables.put("CU", context.eval("CU"));
            for (JsonNode step : testCase.get("steps")) {
                try {
                    evaluate(step);
                } catch (RuntimeException | AssertionError failure) {
                    throw new AssertionError(step + ": " + failure, failure);
                }
            }
        }
    }

    private Object evaluate(JsonNode node) {
        if (node.isArray()) {
            List<JsonNode> operands = new ArrayList<>();
            node.forEach(operands::add);
            Object result = evaluateForm(operands.remove(0).asText(), operands);
            return result instanceof Value value ? value.as(Object.class) : result;
        }
        if (node.isObject()) {
            Map<String, Object> members = new LinkedHashMap<>();
            node.fields().forEachRemaining(m -> members.put(m.getKey(), evaluate(m.getValue())));
            return members;
        }
        if (node.isTextual()) {
            String text = node.asText();
            assertTrue(!text.startsWith("$") || variables.containsKey(text.substring(1)), text);
            return text.startsWith("$") ? variables.get(text.substring(1)) : text;
        }
        if (node.isNumber()) {
            return node.asDouble() == node.asInt() ? (Object) node.asInt() : node.asDouble();
        }
        return node.isNull() ? null : node.asBoolean();
    }

    /** The operations that take some operands as they stand. */
    private Object evaluateForm(String operation, List<JsonNode> operands) {
        String text = operands.isEmpty() ? "" : operands.get(0).asText();
        switch (operation) {
            case "int":
                BigInteger integer = new BigInteger(text);
                return integer.bitLength() < Long.SIZE ? (Object) integer.longValue() : integer;
            case "float":
                return Double.valueOf(text.replace("nan", "NaN").replace("inf", "Infinity"));
            case "let":
                variables.put(text, evaluate(operands.get(1)));
                return null;
            case "slice":
                return context.asValue(evaluate(operands.get(0))).slice(operands.stream().skip(1)
                        .map(r -> new Range(r.get(0).asLong(), r.get(1).asLong(),
                                r.get(2).asLong()))
                        .toArray(Range[]::new));
            case "function":
                return function(operands.get(0), operands.get(1));
            case "repeat":
                for (int turn = 0; turn < operands.get(1).asInt(); turn++) {
                    variables.put(text, turn);
                    operands.stream().skip(2).forEach(this::evaluate);
                }
                return null;
            case "fails":
                fails(text, operands.get(1).asText(), operands.get(2));
                return null;
            default:
                return apply(operation, operands.stream().map(this::evaluate).toList());
        }
    }

    private ProxyExecutable function(JsonNode names, JsonNode body) {
        return arguments -> {
            assertEquals(names.size(), arguments.length);
            for (int i = 0; i < arguments.length; i++) {
                variables.put(names.get(i).asText(), arguments[i].as(Object.class));
            }
            return evaluate(body);
        };
    }

    private void fails(String kind, String fragment, JsonNode step) {
        RuntimeException failure;
        if (kind.equals("host")) {
            failure = assertThrows(Thrown.class, () -> evaluate(step));
        } else {
            PolyglotException error = assertThrows(PolyglotException.class, () -> evaluate(step));
            assertEquals(kind.toUpperCase(Locale.ROOT), error.getKind().name(), error.getMessage());
            failure = error;
        }
        assertTrue(failure.getMessage().contains(fragment), failure.getMessage());
    }

    private Object apply(String operation, List<Object> operands) {
        switch (operation) {
            case "text":
                return operands.stream().map(String.class::cast).collect(Collectors.joining("\n"));
            case "list", "positions":
                return new ArrayList<>(operands);
            case "position":
                return operands.get(0);
            case "complex":
                return new Complex(((Number) operands.get(0)).doubleValue(),
                        ((Number) operands.get(1)).doubleValue());
            case "eval":
                return context.eval("grcuda", (String) operands.get(0));
            case "throw":
                throw new Thrown((String) operands.get(0));
            case "stat":
                return context.stats().get(operands.get(0));
            case "synchronize":
                context.synchronize();
                return null;
            case "close":
                context.close();
                return null;
            case "same":
                same(operands.get(0), operands.get(1));
                return null;
            default:
                return applyTo(context.asValue(operands.get(0)), operation,
                        new ArrayList<>(operands.subList(1, operands.size())));
        }
    }

    private static Object applyTo(Value value, String operation, List<Object> rest) {
        switch (operation) {
            case "keywords":
                rest.add(rest.remove(0));
                return value.execute(rest.toArray());
            case "call":
                return value.execute(rest.toArray());
            case "member":
                // getMember answers null, as GraalVM's does. invokeMember says what is wrong.
                Value member = value.getMember((String) rest.get(0));
                return member != null ? member : value.invokeMember((String) rest.get(0));
            case "invoke":
                return value.invokeMember((String) rest.remove(0), rest.toArray());
            case "length":
                return value.getArraySize();
            case "get":
                return element(value, rest);
            case "set":
                Object item = rest.remove(rest.size() - 1);
                Number last = (Number) rest.remove(rest.size() - 1);
                element(value, rest).setArrayElement(last.longValue(), item);
                return null;
            case "assign":
                value.assign(rest.get(0));
                return null;
            case "select":
                return value.at(subscripts(rest));
            case "store":
                value.assign(rest.remove(0), subscripts(rest));
                return null;
            case "items":
                return value.as(List.class);
            case "write":
                value.copyFrom(dense(DENSE_TYPES.get(rest.remove(0)), rest));
                return null;
            case "read":
                return items(value.as(DENSE_TYPES.get(rest.get(0)).arrayType()));
            default:
                throw new AssertionError("unknown operation " + operation);
        }
    }

    private static Object[] subscripts(List<Object> given) {
        return given.stream().map(each -> each == null ? ":" : each).toArray();
    }

    private static Value element(Value sequence, List<Object> indices) {
        Value found = sequence;
        for (Object index : indices) {
            found = found.getArrayElement(((Number) index).longValue());
        }
        return found;
    }

    private static Object dense(Class<?> type, List<Object> numbers) {
        Object array = Array.newInstance(type, numbers.size());
        for (int i = 0; i < numbers.size(); i++) {
            Number number = (Number) numbers.get(i);
            Array.set(array, i, type == float.class ? (Object) number.floatValue() : number);
        }
        return array;
    }

    private static List<?> items(Object sequence) {
        if (!sequence.getClass().isArray()) {
            return sequence instanceof Value value ? value.as(List.class) : (List<?>) sequence;
        }
        List<Object> items = new ArrayList<>();
        for (int i = 0; i < Array.getLength(sequence); i++) {
            items.add(Array.get(sequence, i));
        }
        return items;
    }

    private static void same(Object actual, Object expected) {
        if (expected instanceof List<?> list) {
            List<?> items = items(actual);
            assertEquals(list.size(), items.size());
            for (int i = 0; i < list.size(); i++) {
                same(items.get(i), list.get(i));
            }
        } else {
            assertEquals(exact(expected), exact(actual));
        }
    }

    private static Object exact(Object object) {
        if (object instanceof Complex number) {
            return List.of(exact(number.real()), exact(number.imag()));
        }
        if (object instanceof Double || object instanceof Float) {
            double number = ((Number) object).doubleValue();
            return Double.isFinite(number) ? new BigDecimal(number).stripTrailingZeros() : number;
        }
        return object instanceof Number ? new BigDecimal(object.toString()).stripTrailingZeros()
                : object;
    }
}
