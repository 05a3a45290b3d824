package polykern;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.LongConsumer;
import java.util.stream.LongStream;
import polykern.PolyglotException.Kind;

/**
 * Anything that polykern computes with: a number, a string, an array, a kernel, a namespace.
 *
 * <p>Failures are thrown as {@link PolyglotException}, but the {@code as} methods throw
 * {@link ClassCastException} for a value that does not fit exactly. A value is released when it is
 * unreachable, or at once by {@link #close}.
 */
public final class Value implements AutoCloseable, Iterable<Value> {
    private static final LongConsumer RELEASE = Native::release;
    private static final Object[] ONE_NULL = {null};

    private final Context context;
    private final long word; // the tag, with an array's element type, its kind, and the rank
    private final long bits;
    private final Object object; // a string's text, a Complex, or the wrapped Java object
    private final Handle handle;
    private final Cleaner.Cleanable cleanable;

    private Value(Context context, int tag, long bits, Object content) {
        this.context = context;
        this.word = tag;
        this.bits = bits;
        object = content;
        handle = null;
        cleanable = null;
    }

    private Value(Context context, long word, long pointer) {
        this.context = context;
        this.word = word;
        bits = pointer;
        Host host = tag() == Native.HOST ? Native.hostOf(pointer) : null;
        object = host == null ? null : host.object();
        handle = new Handle(pointer, RELEASE);
        cleanable = ValueCleaner.register(this, handle, tag() == Native.ARRAY);
    }

    /** Wraps a native value, and takes ownership of it. */
    static Value adopt(Context context, long word, long bits) {
        if (word < Native.STRING && word != Native.COMPLEX) {
            return new Value(context, (int) word, bits, null);
        }
        if (word > Native.STRING) {
            return new Value(context, word, bits);
        }
        try {
            return new Value(context, (int) word, 0, word == Native.STRING
                    ? Native.decode(Native.stringBytes(bits))
                    : new Complex(Native.complexPart(bits, 0), Native.complexPart(bits, 1)));
        } finally {
            Native.release(bits);
        }
    }

    // ---- Calls and members ----

    /** {@return whether this can be called} */
    public boolean canExecute() {
        return (apply(Native.TRAITS).bits & Native.CALLABLE) != 0;
    }

    /**
     * Calls this value. Calling a kernel with a grid and a block returns a configured kernel.
     * Calling that with the kernel's arguments launches it.
     *
     * @param arguments the arguments; if the last is a {@code Map}, it holds keyword arguments
     * @return the result; a launch returns this value
     */
    public Value execute(Object... arguments) {
        Object[] all = arguments == null ? ONE_NULL : arguments;
        try (Operands operands = new Operands(context, 1 + all.length)) {
            operands.add(this);
            operands.addArguments(all);
            return operands.call();
        }
    }

    /**
     * Calls this, and drops the result.
     *
     * @param arguments as for {@link #execute}
     */
    public void executeVoid(Object... arguments) {
        execute(arguments);
    }

    /**
     * Calls a member.
     *
     * @param name the member's name
     * @param arguments as for {@link #execute}
     * @return the result
     */
    public Value invokeMember(String name, Object... arguments) {
        Object[] all = arguments == null ? ONE_NULL : arguments;
        if (tag() == Native.ARRAY && BulkCopy.tryInPlace(this, name, all)) {
            return adopt(context, Native.NIL, 0);
        }
        try (Operands operands = new Operands(context, 2 + all.length)) {
            operands.add(this);
            operands.addName(name, "a member's name");
            operands.addArguments(all);
            return operands.run(Native.INVOKE, 0);
        }
    }

    /**
     * Reads a member. A method is returned bound to this value.
     *
     * @param name the member's name
     * @return the member, or null if there is none
     */
    public Value getMember(String name) {
        Value member = apply(Native.MEMBER, Native.checkNoNul(name, "a member's name"));
        return member.word == Native.MISSING ? null : member;
    }

    /**
     * Looks for a member, without reading it.
     *
     * @param name the member's name
     * @return whether {@link #getMemberKeys} lists it
     */
    public boolean hasMember(String name) {
        return getMemberKeys().contains(name);
    }

    /** {@return whether there are any members} */
    public boolean hasMembers() {
        return !getMemberKeys().isEmpty();
    }

    /** {@return the names of the members} */
    public Set<String> getMemberKeys() {
        try (Value names = apply(Native.MEMBERS)) {
            List<String> all = List.of(names.as(String[].class));
            return Collections.unmodifiableSet(new LinkedHashSet<>(all));
        }
    }

    // ---- Sequences and arrays ----

    /** {@return whether this is an array or another sequence} */
    public boolean hasArrayElements() {
        return (apply(Native.TRAITS).bits & Native.SEQUENCE) != 0;
    }

    /** {@return the length, which for an array is its first dimension} */
    public long getArraySize() {
        return apply(Native.LENGTH).bits;
    }

    /**
     * Reads an element, once the kernels that write it have finished.
     *
     * @param index counted from 0
     * @return the element, or a view if the array has several dimensions
     */
    public Value getArrayElement(long index) {
        byte kind = (byte) (word >>> Native.KIND_SHIFT);
        if (!isVector() || kind == Native.KIND_COMPLEX) {
            return apply(Native.GET, index);
        }
        long element;
        enter();
        try {
            element = Native.getElement(bits, index);
        } finally {
            leave();
        }
        int tag = switch (kind) {
            case Native.KIND_BOOL -> Native.BOOL;
            case Native.KIND_UNSIGNED -> element < 0 ? Native.UINT : Native.INT;
            case Native.KIND_SIGNED -> Native.INT;
            case Native.KIND_FLOAT -> Native.FLOAT;
            default -> throw mismatch("a sequence of real numbers");
        };
        return new Value(context, tag, element, null);
    }

    /**
     * Writes an element. The write is ordered after earlier launches, but does not wait for them.
     *
     * @param index counted from 0
     * @param item the new element, which is refused if it does not fit the element type
     */
    public void setArrayElement(long index, Object item) {
        if (isVector() && Operands.isFloating(item)) {
            setElement(index, Native.FLOAT,
                    Double.doubleToRawLongBits(((Number) item).doubleValue()));
        } else if (isVector() && Operands.isIntegral(item)) {
            setElement(index, Native.INT, ((Number) item).longValue());
        } else {
            Operands.apply(context, Native.SET, this, index, item);
        }
    }

    /** {@return the elements of a sequence, or the rows of an array, read one at a time} */
    @Override
    public Iterator<Value> iterator() {
        return LongStream.range(0, getArraySize()).mapToObj(this::getArrayElement).iterator();
    }

    /** {@return the type of an array's elements, such as {@code "float32"}} */
    public String getElementType() {
        if (tag() != Native.ARRAY) {
            throw new PolyglotException(Kind.TYPE, this + " is not an array");
        }
        return Native.decode(Native.typeName(elementType()));
    }

    /**
     * Gives a view of part of an array's first dimension.
     *
     * @param from the first index
     * @param to the index after the last
     * @return a view of the same memory
     */
    public Value slice(long from, long to) {
        return slice(new Range(from, to - from, 1));
    }

    /**
     * Gives a view of an array. A kernel takes only contiguous views.
     *
     * @param ranges one for each leading dimension
     * @return a view of the same memory, or the element if no dimension is left
     */
    public Value slice(Range... ranges) {
        try (Operands operands = new Operands(context, 1 + 3 * ranges.length)) {
            operands.add(this);
            for (Range range : ranges) {
                operands.add(range.start());
                operands.add(range.count());
                operands.add(range.step());
            }
            return operands.run(Native.SLICE, 0);
        }
    }

    /**
     * Selects from an array, as NumPy's {@code a[...]} does.
     *
     * @param subscripts each is an index, which counts from the end if it is negative; a slice such
     *     as {@code "1:-1"} or {@code "::2"}; {@code "..."}; null for a new axis; or a mask or
     *     indices, in an array, a Java array or a list
     * @return an element or a view; with a mask or indices, a new array
     */
    public Value at(Object... subscripts) {
        return Subscripts.apply(this, subscripts == null ? ONE_NULL : subscripts);
    }

    /**
     * Stores something in every element of an array or view.
     *
     * @param source a number, or an array, buffer or nested sequence that broadcasts to this shape
     */
    public void assign(Object source) {
        apply(Native.INDEX, source);
    }

    /**
     * Stores something in the elements that {@link #at} selects.
     *
     * @param source as for {@link #assign(Object)}
     * @param subscripts as for {@link #at}
     */
    public void assign(Object source, Object... subscripts) {
        Subscripts.apply(this, subscripts == null ? ONE_NULL : subscripts, source);
    }

    /**
     * Fills an array or view. If an element is refused, nothing is written.
     *
     * @param source a Java array, a buffer, a list or another array, which may be longer than this
     */
    public void copyFrom(Object source) {
        invokeMember("copyFrom", new Object[] {source});
    }

    /**
     * Copies an array or view out, once the kernels that write it have finished.
     *
     * @param destination a Java array, a buffer, a list or another array, which may be longer
     */
    public void copyTo(Object destination) {
        invokeMember("copyTo", new Object[] {destination});
    }

    // ---- Java's own types ----

    /** {@return whether this is the null value} */
    public boolean isNull() {
        return word == Native.NIL;
    }

    /** {@return whether this is true or false} */
    public boolean isBoolean() {
        return word == Native.BOOL;
    }

    /** {@return whether this is a real number} */
    public boolean isNumber() {
        return word == Native.INT || word == Native.UINT || word == Native.FLOAT;
    }

    /** {@return whether this is a complex number} */
    public boolean isComplex() {
        return word == Native.COMPLEX;
    }

    /** {@return whether this is a string} */
    public boolean isString() {
        return word == Native.STRING;
    }

    /** {@return whether this wraps a Java object} */
    public boolean isHostObject() {
        return word == Native.HOST && object != null;
    }

    /** {@return whether {@link #asInt} would succeed} */
    public boolean fitsInInt() {
        return fitsInLong() && asLong() == (int) asLong();
    }

    /** {@return whether {@link #asLong} would succeed} */
    public boolean fitsInLong() {
        double number = Double.longBitsToDouble(bits);
        return word == Native.INT
                || word == Native.FLOAT && number < 0x1p63 && (double) (long) number == number;
    }

    /** {@return whether {@link #asFloat} would succeed} */
    public boolean fitsInFloat() {
        return fitsInDouble() && Double.compare((float) asDouble(), asDouble()) == 0;
    }

    /** {@return whether {@link #asDouble} would succeed} */
    public boolean fitsInDouble() {
        if (word == Native.FLOAT) {
            return true;
        }
        long magnitude = word == Native.INT ? Math.abs(bits) : bits;
        int unused = Long.numberOfLeadingZeros(magnitude) + Long.numberOfTrailingZeros(magnitude);
        return isNumber() && Long.SIZE - unused <= 53;
    }

    /** {@return this as a boolean} */
    public boolean asBoolean() {
        if (!isBoolean()) {
            throw mismatch("a boolean");
        }
        return bits != 0;
    }

    /** {@return this as a byte} */
    public byte asByte() {
        return (byte) asIntegral(Byte.MIN_VALUE, Byte.MAX_VALUE, "a byte");
    }

    /** {@return this as a short} */
    public short asShort() {
        return (short) asIntegral(Short.MIN_VALUE, Short.MAX_VALUE, "a short");
    }

    /** {@return this as an int} */
    public int asInt() {
        return (int) asIntegral(Integer.MIN_VALUE, Integer.MAX_VALUE, "an int");
    }

    /** {@return this as a long} */
    public long asLong() {
        return asIntegral(Long.MIN_VALUE, Long.MAX_VALUE, "a long");
    }

    /** {@return this as a BigInteger, which can hold any {@code uint64}} */
    public BigInteger asBigInteger() {
        if (word == Native.UINT) {
            return BigInteger.valueOf(bits & Long.MAX_VALUE).setBit(Long.SIZE - 1);
        }
        if (word == Native.FLOAT && asDouble() % 1 == 0) {
            return new BigDecimal(asDouble()).toBigInteger();
        }
        return BigInteger.valueOf(asIntegral(Long.MIN_VALUE, Long.MAX_VALUE, "an integer"));
    }

    /** {@return this as a float} */
    public float asFloat() {
        if (!fitsInFloat()) {
            throw mismatch("a float");
        }
        return (float) asDouble();
    }

    /** {@return this as a double} */
    public double asDouble() {
        if (word == Native.FLOAT) {
            return Double.longBitsToDouble(bits);
        }
        if (!fitsInDouble()) {
            throw mismatch("a double");
        }
        return word == Native.INT ? bits : asBigInteger().doubleValue();
    }

    /** {@return this as a complex number, even if it is real} */
    public Complex asComplex() {
        if (!isComplex() && !fitsInDouble()) {
            throw mismatch("a complex number");
        }
        return isComplex() ? (Complex) object : new Complex(asDouble(), 0);
    }

    /** {@return this as a string, or null for the null value} */
    public String asString() {
        if (!isString() && !isNull()) {
            throw mismatch("a string");
        }
        return (String) object;
    }

    /**
     * Returns the Java object that this value wraps.
     *
     * @param <T> the object's type
     * @return the original object, not a copy
     */
    @SuppressWarnings("unchecked")
    public <T> T asHostObject() {
        if (!isHostObject()) {
            throw mismatch("a Java object");
        }
        return (T) object;
    }

    /**
     * Converts this value to a Java type. An array type such as {@code float[][]}, {@code List} or
     * {@code Map} gives a copy. {@code Object} gives null, a {@code Boolean}, {@code Long},
     * {@code BigInteger}, {@code Double}, {@link Complex} or {@code String}, the wrapped Java
     * object, or else this value.
     *
     * @param <T> the type wanted
     * @param type its class, which may be primitive
     * @return the converted value
     */
    @SuppressWarnings("unchecked") // Class.cast() fails for a primitive class.
    public <T> T as(Class<T> type) {
        return (T) Conversions.convert(this, type);
    }

    /**
     * Releases this value, which cannot be used afterwards. An array's memory is freed once no view
     * or queued kernel needs it. Calls that other threads have begun end normally. Closing twice,
     * or closing a number or a string, does nothing.
     */
    @Override
    public void close() {
        if (cleanable != null) {
            cleanable.clean();
        }
    }

    /** Values are equal if they are the same object, or scalars of one kind and content. */
    @Override
    public boolean equals(Object other) {
        if (!(other instanceof Value that) || word != that.word) {
            return false;
        }
        if (isHostObject()) {
            return object == that.object;
        }
        // A closed value's address may have been reused, so it equals only itself.
        return this == that || bits == that.bits && Objects.equals(object, that.object)
                && !isClosed() && !that.isClosed();
    }

    @Override
    public int hashCode() {
        return isHostObject() ? System.identityHashCode(object) : Objects.hash(word, bits, object);
    }

    /** {@return a short text for people to read, whose wording may change} */
    @Override
    public String toString() {
        if (handle == null || isHostObject()) {
            return String.valueOf(as(Object.class));
        }
        try {
            return apply(Native.DESCRIBE).asString();
        } catch (PolyglotException failure) {
            return "<" + failure.getMessage() + ">";
        }
    }

    // ---- For this package ----

    Context context() {
        return context;
    }

    int tag() {
        return (int) word;
    }

    long bits() {
        return bits;
    }

    boolean isVector() {
        return word >>> Native.RANK_SHIFT == 1;
    }

    /** Keeps the native value alive until {@link #leave}, even if another thread closes it. */
    void enter() {
        if (!handle.enter()) {
            throw new PolyglotException(Kind.STATE, "this value is closed");
        }
    }

    void leave() {
        handle.leave();
        Reference.reachabilityFence(this); // This keeps the context reachable too.
    }

    long asIntegral(long min, long max, String wanted) {
        long number = word == Native.INT ? bits : (long) Double.longBitsToDouble(bits);
        if (!fitsInLong() || number < min || number > max) {
            throw mismatch(wanted);
        }
        return number;
    }

    ClassCastException mismatch(String wanted) {
        return new ClassCastException("cannot convert " + this + " to " + wanted);
    }

    private boolean isClosed() {
        return handle != null && handle.isClosed();
    }

    private int elementType() {
        return (byte) (word >>> Native.TYPE_SHIFT);
    }

    private void setElement(long index, int tag, long element) {
        enter();
        try {
            Native.setElement(bits, index, tag, element);
        } finally {
            leave();
        }
    }

    private Value apply(int operation) {
        return Operands.apply(context, operation, this);
    }

    private Value apply(int operation, Object operand) {
        return Operands.apply(context, operation, this, operand);
    }
}
