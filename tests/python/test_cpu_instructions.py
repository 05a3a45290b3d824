"""Single PTX instructions on edge values, against exact arithmetic. A GPU must pass these too."""

import functools
import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest

# Bits of precision, and of exponent.
FORMATS = {"f16": (11, 5), "bf16": (8, 8), "f32": (24, 8), "f64": (53, 11)}
MODES = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
CARRIERS = {
    8: ("h", "unsigned short"),
    16: ("h", "unsigned short"),
    32: ("r", "unsigned"),
    64: ("l", "unsigned long long"),
}


def width(kind):
    return sum(FORMATS[kind]) if kind in FORMATS else int(kind[1:])


def decode(bits, kind):
    bits %= 2 ** width(kind)
    negative = bits >> (width(kind) - 1)
    if kind not in FORMATS:
        return bits - 2 ** width(kind) if negative and kind[0] == "s" else bits
    if kind == "bf16":
        return decode(bits << 16, "f32")
    return float(np.array(bits, f"u{width(kind) // 8}").view(f"f{width(kind) // 8}"))


def encode(value, kind):
    if kind not in FORMATS:
        return value % 2 ** width(kind)
    if kind == "bf16":
        return encode(value, "f32") >> 16
    return int(np.array(value, f"f{width(kind) // 8}").view(f"u{width(kind) // 8}"))


def rounded(exact, kind, mode="rn"):
    """The nearest value of a format in a direction. Floats are zeros, infinities or NaN."""
    if isinstance(exact, float) and (exact == 0 or not math.isfinite(exact)):
        return exact
    return rounded_fraction(Fraction(exact), kind, mode)


@functools.cache  # Edge values give the same sums and products many times.
def rounded_fraction(exact, kind, mode):
    precision, exponent_bits = FORMATS[kind]
    top = 2 ** (exponent_bits - 1) - 1
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, 1 - top) - precision + 1)
    size = abs(MODES[mode](exact / unit) * unit)
    largest = (2**precision - 1) * 2 ** (top - precision + 1)
    if size > largest:
        size = math.inf if mode in ("rn", "rm" if exact < 0 else "rp") else largest
    return -float(size) if exact < 0 else float(size)


def edges(kind):
    bits = width(kind)
    if kind not in FORMATS:
        top = 2 ** (bits - 1)
        raw = [0, 1, 2, 7, 31, 32, 33, 64, -1, -2, top, top - 1, top + 1, 0x9E3779B97F4A7C15]
        return [decode(value, kind) for value in [*raw, 2**24 + 1, 2**53 + 3]]
    one, infinity = encode(1.0, kind), encode(math.inf, kind)
    sizes = [decode(raw, kind) for raw in (0, 1, one, one + 1, one - 1, infinity - 1, infinity)]
    sizes += [rounded(value, kind) for value in (Fraction(1, 3), 2.5, 2**31)]
    return [*sizes, *(-size for size in sizes), math.nan]


def check(ctx, kinds, cases):
    """Runs each (PTX, result type, model) on all edge values. A model's None is unspecified."""
    rows = list(itertools.product(*map(edges, kinds)))
    inputs = ", ".join(
        '"{}"(({})in[{}])'.format(*CARRIERS[width(kind)], i) for i, kind in enumerate(kinds)
    )
    operands = ", ".join(f"%{i}" for i in range(len(kinds) + 1))
    body = ""
    for i, (code, result, _) in enumerate(cases):
        letter, carrier = CARRIERS[width(result)]
        text = f"{{ .reg .pred p; {code} }}" if "%" in code else f"{code} {operands};"
        body += f'{{ {carrier} r; asm("{text}" : "={letter}"(r) : {inputs}); out[{i}] = r; }}\n'
    kernel = ctx.buildkernel(
        f"""__global__ void k(const unsigned long long *in, unsigned long long *out) {{
            int row = blockIdx.x * blockDim.x + threadIdx.x;
            if (row >= {len(rows)}) return;
            in += row * {len(kinds)}; out += row * {len(cases)};
            {body} }}""",
        "k",
        "const pointer, pointer",
    )
    raw = [encode(value, kind) for row in rows for value, kind in zip(row, kinds, strict=True)]
    out = ctx.array(np.zeros((len(rows), len(cases)), np.uint64))
    kernel(len(rows) // 64 + 1, 64)(ctx.array(np.array(raw, np.uint64)), out)

    wrong = []
    for row, results in zip(rows, out.tolist(), strict=True):
        for (code, result, model), bits in zip(cases, results, strict=True):
            expected = model(*row)
            if expected is None:
                continue
            expected = decode(encode(expected, result), result)
            if repr(decode(bits, result)) != repr(expected):
                wrong.append(f"{code} {row}: {decode(bits, result)}, not {expected}")
    assert not wrong, "\n".join(wrong[:20])


def truth(test):
    return f"{test} p, %1, %2; selp.u32 %0, 1, 0, p;"


def quotient(a, b):
    return math.trunc(Fraction(a, b))


@pytest.mark.parametrize("kind", ["s16", "u16", "s32", "u32", "s64", "u64"])
def test_integer_arithmetic_wraps_and_never_traps(ctx, kind):
    bits = width(kind)
    models = {
        "add": operator.add,
        "sub": operator.sub,
        "mul.lo": operator.mul,
        "mul.hi": lambda a, b: a * b >> bits,
        "div": lambda a, b: quotient(a, b) if b else None,
        "rem": lambda a, b: a - b * quotient(a, b) if b else None,
        "min": min,
        "max": max,
    }
    cases = [(f"{name}.{kind}", kind, model) for name, model in models.items()]
    cases += [
        (truth(f"setp.{name}.{kind}"), "u32", getattr(operator, name))
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
    ]
    if bits < 64:
        cases.append((f"mul.wide.{kind}", f"{kind[0]}{2 * bits}", operator.mul))
    if kind[0] == "s":
        cases.append((f"abs.{kind} %0, %1;", kind, lambda a, _: abs(a)))
        cases.append((f"neg.{kind} %0, %1;", kind, lambda a, _: -a))
        cases.append((f"min.{kind} %0, %1, -3;", kind, lambda a, _: min(a, -3)))
    check(ctx, [kind, kind], cases)


@pytest.mark.parametrize("kind", ["s16", "u16", "s32", "u32", "s64", "u64"])
def test_oversized_shifts_clamp(ctx, kind):
    bits = width(kind)
    cases = [
        (f"shl.b{bits}", kind, lambda a, n: a << min(n, bits)),
        (f"shr.{kind}", kind, lambda a, n: a >> min(n, bits)),
    ]
    for count in (0, 3, bits - 1, bits, 200):
        cases.append((f"shl.b{bits} %0, %1, {count};", kind, lambda a, _, n=count: a << n))
        cases.append((f"shr.{kind} %0, %1, {count};", kind, lambda a, _, n=count: a >> n))
    check(ctx, [kind, "u32"], cases)


@pytest.mark.parametrize("bits", [32, 64])
def test_bits_are_counted_and_moved(ctx, bits):
    kind = f"u{bits}"
    cases = [
        (f"popc.b{bits}", "u32", int.bit_count),
        (f"clz.b{bits}", "u32", lambda a: bits - a.bit_length()),
        (f"bfind.{kind}", "u32", lambda a: a.bit_length() - 1),
        (f"brev.b{bits}", kind, lambda a: int(f"{a:0{bits}b}"[::-1], 2)),
        (f"not.b{bits}", kind, operator.invert),
        (f"bfe.{kind} %0, %1, 27, 9;", kind, lambda a: a >> 27 & 511),
        (f"bfe.s{bits} %0, %1, 4, 8;", kind, lambda a: decode(a >> 4, "s8")),
        (f"bfi.b{bits} %0, 5, %1, 8, 4;", kind, lambda a: a & ~0xF00 | 0x500),
    ]
    check(ctx, [kind], cases)


def test_three_operand_integer_instructions(ctx):
    def byte(a, i, kind="u8"):
        return decode(a >> 8 * i, kind)

    def permute(a, b, c):
        picks = [(byte(b << 32 | a, c >> 4 * i & 7), c >> 4 * i & 8) for i in range(4)]
        return sum((255 * (x >> 7) if sign else x) << 8 * i for i, (x, sign) in enumerate(picks))

    def dot(a, b, c):
        return c + sum(byte(a, i, "s8") * byte(b, i) for i in range(4))

    models = {
        "mad.lo.u32": lambda a, b, c: a * b + c,
        "sad.u32": lambda a, b, c: abs(a - b) + c,
        "bmsk.clamp.b32 %0, %1, %2;": lambda at, n, _: 2 ** min(n, 32) - 1 << min(at, 32),
        "szext.wrap.u32 %0, %1, %2;": lambda a, n, _: a % 2 ** (n % 32),
        "prmt.b32": permute,
        "dp4a.s32.u32": dot,
        "shf.l.wrap.b32": lambda a, b, n: (b << 32 | a) << n % 32 >> 32,
        "shf.r.clamp.b32": lambda a, b, n: (b << 32 | a) >> min(n, 32),
        "lop3.b32 %0, %1, %2, %3, 0xCA;": lambda a, b, c: a & b | ~a & c,
        "add.sat.s32 %0, %1, %2;": lambda a, b, _: min(
            max(decode(a, "s32") + decode(b, "s32"), -(2**31)), 2**31 - 1
        ),
        ".reg .b32 t; add.cc.u32 t, %1, %2; addc.u32 %0, %3, 0;": lambda a, b, c: c + (a + b >> 32),
        ".reg .b32 t; sub.cc.u32 t, %1, %2; subc.u32 %0, %3, 0;": lambda a, b, c: c - (a < b),
    }
    check(ctx, ["u32"] * 3, [(code, "u32", model) for code, model in models.items()])


def float_model(function, kind, mode):
    def model(*values):
        if not all(map(math.isfinite, values)):
            # Only the signs and zeros of the finite operands matter.
            values = [math.copysign(1, v) if v and math.isfinite(v) else v for v in values]
        elif function is not operator.truediv or values[1]:
            exact = function(*map(Fraction, values))
            if exact:
                return rounded(exact, kind, mode)
            if mode == "rm" and function not in (operator.mul, operator.truediv):
                return -function(-values[0], *values[1:-1], -values[-1])
        with np.errstate(all="ignore"):
            return float(function(*map(np.float64, values)))

    return model


def fused(a, b, c):
    return a * b + c


@pytest.mark.parametrize("kind", ["f32", "f64", "f16"])
def test_float_arithmetic_rounds_as_told(ctx, kind):
    functions = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
    modes = ["rn"]
    if kind != "f16":
        functions["div"], modes = operator.truediv, MODES
    cases = [
        (f"{name}.{mode}.{kind}", kind, float_model(function, kind, mode))
        for name, function in functions.items()
        for mode in modes
    ]
    check(ctx, [kind, kind], cases)


@pytest.mark.parametrize("kind", FORMATS)
def test_fma_rounds_once(ctx, kind):
    modes = MODES if width(kind) > 16 else ["rn"]
    cases = [(f"fma.{mode}.{kind}", kind, float_model(fused, kind, mode)) for mode in modes]
    check(ctx, [kind] * 3, cases)


@pytest.mark.parametrize("kind", ["f32", "f64", "f16"])
def test_comparisons_know_nan_and_signed_zeros(ctx, kind):
    def unordered(a, b):
        return math.isnan(a) or math.isnan(b)

    def extreme(choose):
        def model(*values):
            numbers = [value for value in values if not math.isnan(value)] or [math.nan]
            return choose(numbers, key=lambda value: (value, math.copysign(1, value)))

        return model

    cases = [
        (f"min.{kind}", kind, extreme(min)),
        (f"max.{kind}", kind, extreme(max)),
        (f"neg.{kind} %0, %1;", kind, lambda a, _: -a),
        (f"abs.{kind} %0, %1;", kind, lambda a, _: abs(a)),
        (truth(f"setp.nan.{kind}"), "u32", unordered),
        (truth(f"setp.num.{kind}"), "u32", lambda a, b: not unordered(a, b)),
    ]
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        for suffix in ("", "u"):

            def model(a, b, name=name, suffix=suffix):
                return bool(suffix) if unordered(a, b) else getattr(operator, name)(a, b)

            cases.append((truth(f"setp.{name}{suffix}.{kind}"), "u32", model))
    check(ctx, [kind, kind], cases)


def clamp(value, kind):
    signed = kind[0] == "s"
    size = 2 ** (width(kind) - signed)
    return min(max(value, -size * signed), size - 1)


INTEGERS = ["s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64"]


@pytest.mark.parametrize("kind", INTEGERS)
def test_integers_convert(ctx, kind):
    cases = [(f"cvt.{to}.{kind}", to, int) for to in INTEGERS]
    cases += [
        (f"cvt.{mode}.{to}.{kind}", to, lambda a, to=to, mode=mode: rounded(a, to, mode))
        for to in ("f16", "f32", "f64")
        for mode in MODES
    ]
    narrower = [to for to in INTEGERS if width(to) < width(kind)]
    cases += [(f"cvt.sat.{to}.{kind}", to, lambda a, to=to: clamp(a, to)) for to in narrower]
    check(ctx, [kind], cases)


@pytest.mark.parametrize("kind", ["f16", "f32", "f64"])
def test_floats_convert(ctx, kind):
    cases = []
    for mode, to_integer in MODES.items():

        def whole(a, to_integer=to_integer):
            return math.copysign(to_integer(a), a) if math.isfinite(a) else a

        cases.append((f"cvt.{mode}i.{kind}.{kind}", kind, whole))
        for to in INTEGERS[2:]:

            def saturated(a, to=to, whole=whole):
                return None if math.isnan(a) else int(clamp(whole(a), to))

            cases.append((f"cvt.{mode}i.{to}.{kind}", to, saturated))
        for to in {"f16": [], "f32": ["f16"], "f64": ["f16", "f32"]}[kind]:
            cases.append((f"cvt.{mode}.{to}.{kind}", to, lambda a, t=to, m=mode: rounded(a, t, m)))
    cases += [(f"cvt.{to}.{kind}", to, float) for to in ("f32", "f64") if width(to) > width(kind)]
    if kind == "f32":
        cases += [
            ("cvt.rn.bf16.f32", "bf16", lambda a: rounded(a, "bf16")),
            ("cvt.rz.bf16.f32", "bf16", lambda a: rounded(a, "bf16", "rz")),
            ("cvt.sat.f32.f32", "f32", lambda a: min(a, 1.0) if a > 0 else 0.0 if a else None),
            ("add.ftz.f32 %0, %1, %1;", "f32", lambda a: a * 0 if abs(a) < 2**-126 else None),
            ("cvt.rzi.s32.f32", "s32", lambda a: 0 if math.isnan(a) else None),
        ]
    check(ctx, [kind], cases)
