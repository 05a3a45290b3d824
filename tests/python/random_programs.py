"""Seeded random array programs, as lines of Python, and what running them shows.

A program is written while it runs, so each line can suit the shapes and types of the variables so
far. A line may still raise. That is an outcome like any other.
"""

import functools
import random

import numpy as np

import polykern as pk

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
C_TYPES = {"float32": "float", "float64": "double", "int32": "unsigned", "int64": "size_t"}

# The first four have 256 KiB even as float32.
SHAPES = [(130, 520), (3, 22001), (8300, 8), (300, 300), (5, 7), (12, 12), (16, 64), (2, 3000)]

COMMON = ["{} + {}", "{} - {}", "{} * {}"]
SYMBOLS = ["/", "//", "%", "**", "<", "<=", "==", "!=", "&", "|", "^", "<<", ">>"]
BINARY = ["minimum", "maximum", "hypot", "copysign", "logical_or"]
UNARY = ["abs", "sign", "square", "floor", "rint", "sqrt", "exp", "log", "tanh", "sin"]
RARE = [
    *[f"{{}} {symbol} {{}}" for symbol in SYMBOLS],
    *[f"cu.{name}({{}}, {{}})" for name in BINARY],
    *[f"cu.{name}({{}})" for name in UNARY],
    *["-{}", "~{}", "cu.isnan({})", "cu.clip({}, {}, {})", "cu.where({} > 1, {}, {})"],
]
REDUCTIONS = ["sum", "sum", "sum", "mean", "prod", "min", "max", "argmin", "argmax", "any", "all"]
FUSED = ["a * b + a", "sum(a * b, axis=-1)", "a - mean(a * b)", "float32(a) * 0.5 - b"]

# One thread does all the work, so the result is defined even if the arguments overlap.
BLEND = """__global__ void blend(void *to, const void *from, int n, int m) {
    for (int i = 0; i < n; i++) ((T *)to)[i] = ((T *)to)[i] / 2 + ((const T *)from)[i * 7 % m];
}"""


def bits_of(value):
    a = np.array(value, order="C")
    if a.dtype.kind == "f":
        a[np.isnan(a)] = np.nan
    return str(a.dtype), a.shape, a.tobytes()


@functools.cache
def compiled(line):
    """Pauses between lines would let pending operations run, and leave less to fuse."""
    return compile(line, "<program>", "exec")


class Run:
    """Runs lines in one context. `outcomes` gets what each shows with see(), and what it raises."""

    def __init__(self, cu):
        self.outcomes = []
        self.line = None
        self.kernel = functools.cache(
            lambda name: cu.buildkernel(f"typedef {C_TYPES[name]} T;\n{BLEND}", "blend")
        )
        self.names = {"cu": cu, "np": np, "see": self.see, "blend": self.blend, "data": data}

    def see(self, value):
        self.outcomes.append((self.line, bits_of(value)))

    def blend(self, to, source):
        self.kernel(str(to.dtype))(1, 1)(to, source, to.size, source.size)

    def do(self, line):
        self.line = line
        try:
            exec(compiled(line), self.names)
        except (pk.Error, NameError) as error:
            self.outcomes.append((line, repr(error)))
            return False
        return True


def data(seed, *shape):
    """Small whole numbers, which every type but bool takes."""
    return np.random.default_rng(seed).integers(0, 9, shape, "uint8")


def outcomes_of(cu, lines):
    run = Run(cu)
    for line in lines:
        run.do(line)
    run.names.clear()
    return run.outcomes


def broadcasts_to(shape, whole):
    pairs = zip(shape[::-1], whole[::-1], strict=False)
    return len(shape) <= len(whole) and all(a in (1, b) for a, b in pairs)


class Writer:
    """Few types and operations go into one program, since each combination needs a kernel."""

    def __init__(self, cu, seed):
        self.random = r = random.Random(seed)
        self.run = Run(cu)
        self.lines = []
        self.variables = []  # that later lines may use, oldest first
        self.count = 0
        self.rows, self.columns = r.choice(SHAPES)
        self.types = [r.choice(["float32"] * 4 + ["float64", "int32", *FLOATS, *INTEGERS[::3]])] * 3
        self.types.append(r.choice([*FLOATS, *INTEGERS]))
        self.operations = COMMON * 2 + r.sample(RARE, 4)
        self.in_loop = False

    def chance(self, probability):
        return self.random.random() < probability

    def do(self, line):
        self.lines.append(line)
        return self.run.do(line)

    def value(self, text):
        return eval(text, self.run.names)

    def define(self, text):
        self.count += 1
        name = f"v{self.count}"
        if self.do(f"{name} = {text}"):
            self.variables.append(name)

    # ---- Operands ----

    def variable(self, suits=lambda a: True):
        """Recent ones are likelier. If none suits, any will do."""
        names = [v for v in self.variables if suits(self.value(v))] or self.variables
        return self.random.choice(names[-3:] if self.chance(0.5) else names)

    def with_dimensions(self):
        return self.large() if self.chance(0.3) else self.variable(lambda a: a.ndim)

    def large(self):
        return self.variable(lambda a: a.size >= self.rows * self.columns)

    def number(self):
        is_float = self.types[0] in FLOATS and self.chance(0.8) or self.chance(0.1)
        text = self.random.choice(["0.5", "1.25", "0.1", "3.0"] if is_float else ["1", "2", "3"])
        return f"({text} + i)" if self.in_loop and self.chance(0.5) else text

    def window(self, size, length):
        """A slice of `size` elements, somewhere in `length`."""
        step = 2 if 2 * size <= length and self.chance(0.3) else 1
        start = self.random.randint(0, min(2, length - size * step))
        if self.chance(0.06):
            return f"{start + size * step - 1}:{start - 1 if start else ''}:{-step}"
        return f"{start}:{start + size * step}" + (":2" if step == 2 else "")

    def view(self, name, shape):
        """A view of that variable with this shape, or None."""
        own = self.value(name).shape
        if len(own) == 2 and self.chance(0.15):
            name, own = f"{name}.T", own[::-1]
        dropped = len(own) - len(shape)
        if dropped < 0 or any(a < b for a, b in zip(own[dropped:], shape, strict=True)):
            return None
        keys = [str(self.random.randrange(n)) for n in own[:dropped]]
        keys += map(self.window, shape, own[dropped:])
        return f"{name}[{', '.join(keys)}]"

    def array(self, shape):
        """An array that broadcasts to the shape."""
        is_view = shape and not self.sizes_drift() and self.chance(0.4)
        if is_view and (text := self.view(self.with_dimensions(), shape)):
            return text
        return self.variable(lambda a: broadcasts_to(a.shape, shape))

    def sizes_drift(self):
        return self.in_loop == "sizes"

    def expression(self, first, depth=None):
        """Computes from `first` and whatever broadcasts to its shape."""
        shape = self.value(first).shape
        for _ in range(depth or self.random.randint(1, 3)):
            form = self.random.choice(self.operations)
            operands = [f"({first})" if " " in first else first]
            for _ in range(form.count("{}") - 1):
                operands.append(self.number() if self.chance(0.3) else self.array(shape))
            if self.chance(0.3) and "where" not in form:
                self.random.shuffle(operands)
            first = form.format(*operands)
            if shape and self.chance(0.1):
                axis = self.random.randrange(len(shape))
                first = f"cu.roll({first}, {self.random.randint(-3, 3)}, {axis})"
        return first

    def target(self):
        """Gives a variable's name, and a view of it that is mostly a little smaller."""
        name = self.with_dimensions()
        shape = self.value(name).shape
        if not shape or self.sizes_drift() or self.chance(0.25):
            return name, f"{name}[...]"
        usual = {self.rows + 2: self.rows, self.columns + 2: self.columns}
        part = tuple(usual.get(n, max(1, n - self.random.randint(0, 1))) for n in shape)
        return name, self.view(name, part[self.chance(0.1) :] or part) or f"{name}[...]"

    def stored(self, text, target):
        """Most assignments should not be refused."""
        own = self.value(target).dtype
        return text if str(own) in FLOATS or self.chance(0.2) else f"({text}).astype('{own}')"

    # ---- Actions ----

    def make(self, margin=None):
        r, name = self.random, self.random.choice(self.types)
        margin = r.choice([0, 2]) if margin is None else margin
        rows, columns = self.rows + margin, self.columns + margin
        shape = (rows, columns) if margin else r.choice([(rows, columns), (columns,), (rows, 1)])
        seed = r.randrange(1000)
        forms = [f"cu.array(data({seed}, *{shape}), '{name}')"] * 3
        forms.append(f"cu.arange({np.prod(shape)}).reshape({shape}).astype('{name}')")
        if name in FLOATS:
            kind = r.choice(["uniform", "normal"])
            forms += [f"cu.random.{kind}({shape}, seed={seed}, dtype='{name}')"] * 2
        if self.chance(0.1):
            forms = [f"cu.DeviceArray('{name}', *{shape})", forms[0][:-1] + ", order='F')"]
        self.define(r.choice(forms))

    def compute(self):
        first = self.large() if self.chance(0.5) else self.variable()
        self.define(self.expression(self.array(self.value(first).shape)))

    def rebind(self):
        name = self.variable()
        self.do(f"{name} = {self.expression(name)}")

    def reduce(self):
        first = self.with_dimensions()
        axis = self.random.choice([None, 0, -1, -1]) if self.value(first).ndim else None
        name, keeps = self.random.choice(REDUCTIONS), self.chance(0.5)
        text = self.expression(first) if self.chance(0.7) else first
        self.define(f"cu.{name}({text}, axis={axis}, keepdims={keeps})")

    def normalise(self):
        """As softmax does, it combines rows with their own reductions."""
        a, axis = self.with_dimensions(), self.random.choice([-1, -1, -1, 0, None])
        self.define(f"{a} - cu.max({a}, axis={axis}, keepdims=True)")
        e = self.variables[-1]
        self.do(f"{e} = {self.expression(e, 1)}")
        self.do(f"{e} = {e} / cu.sum({e}, axis={axis}, keepdims=True)")

    def pair_rows(self):
        """As k-means does, it reduces a broadcast over a short last axis, and reduces again."""
        a = self.variable(lambda a: a.ndim == 2)
        self.define(f"{a}[:, :8].reshape({a}.shape[0], 1, -1) - {a}[:3, :8]")
        gap = self.variables[-1]
        self.do(
            f"{gap} = cu.{self.random.choice(REDUCTIONS)}(cu.sum({gap} * {gap}, axis=2), axis=1)"
        )

    def rearrange(self):
        a = self.with_dimensions()
        form = self.random.choice(
            ["{}.T", "{}.T", "{}.reshape(-1)", "{}.reshape(-1, 1)", "{}[::-1]"]
        )
        self.define(form.format(a) if self.chance(0.6) else self.target()[1])

    def convert(self):
        a, name = self.variable(), self.random.choice([*self.types, "bool"])
        self.define(self.random.choice([f"{a}.astype('{name}')", f"{a}.copy()", f"cu.array({a})"]))

    def call_fused(self):
        a = self.with_dimensions()
        text, b = self.random.choice(FUSED), self.array(self.value(a).shape)
        self.define(f"cu.fuse('{text}')({a}, {b})")

    def multiply(self):
        a = self.variable(lambda a: a.ndim == 2)
        self.define(f"{a} @ ({self.expression(a, 1)})[:3].T")

    def assign(self):
        _, target = self.target()
        source = self.array(self.value(target).shape)
        text = self.expression(source) if self.chance(0.7) else source
        self.do(f"{target} = {self.stored(text, target)}")

    def write_alias(self):
        """Writes one view of an array from another, and then reads a third."""
        name, target = self.target()
        shape = self.value(target).shape
        before, after = (self.view(name, shape) or target for _ in range(2))
        if self.sizes_drift() or not shape:
            target, before, after = f"{name}[1:]", f"{name}[:-1]", f"{name}[::-1]"
            self.do(f"{target} = {before} + {before}")
            self.define(f"{after} * {name}")
            return
        self.do(f"{target} = {self.stored(self.expression(before, 1), target)}")
        self.define(f"{target} * {after}")

    def update(self):
        _, target = self.target()
        other = self.number() if self.chance(0.3) else self.array(self.value(target).shape)
        if self.chance(0.6):
            self.do(f"{target} {self.random.choice('+-*')}= {other}")
        else:
            self.do(f"cu.add({self.array(self.value(target).shape)}, {other}, out={target})")

    def reduce_into(self):
        a = self.variable(lambda a: a.ndim == 2)
        self.do(f"cu.max({self.expression(a, 1)}, axis=0, out={a}[0])")

    def fill(self):
        _, target = self.target()
        form = self.random.choice(["{} = {}", "{}.fill({})"])
        self.do(form.format(target, self.number()))

    def launch(self):
        to = self.variable(lambda a: str(a.dtype) in C_TYPES)
        own = self.value(to).dtype
        source = self.variable(lambda a: a.dtype == own)
        if str(own) in C_TYPES and self.value(source).dtype == own:
            self.do(f"blend({to}, {source})")

    def element(self):
        name = self.with_dimensions()
        key = [self.random.choice([0, n // 2, -1]) for n in self.value(name).shape]
        return f"{name}[{tuple(key)}]"

    def read(self):
        self.do(f"see({self.random.choice([self.element, self.variable])()})")

    def write(self):
        name, target = self.target()
        shape = f"{target}.shape"
        forms = [
            f"{self.element()} = {self.number()}",
            f"{self.element()} = {self.variable(lambda a: not a.ndim)}",
            f"{target} = data(1, *{shape})",
            f"{target}.copyFrom(data(2, *{shape}))",
            f"with {name}.mapped() as m: m[...] = m.max()",
        ]
        self.do(self.random.choice(forms))

    def index(self):
        """Indices and masks are used again after they, or what they came from, have changed."""
        name = self.with_dimensions()
        rows = f"cu.arange(40) * {self.random.choice([1, 7])} % ({name}.shape[0] + 1) - 1"
        if not self.value(name).ndim or not self.do(
            f"key = {self.random.choice([rows, f'{name} > 2'])}"
        ):
            return
        uses = ["see({0}[key])", "{0}[key] = 3", "{0}[key] = {0}[key][::-1]", "{0}[key] += 1"]
        uses += ["cu.add.at({0}, key, {0}[key])", "key[-1] = key[0]", "key += key", "{0} += 1"]
        for use in self.random.choices(uses, k=3):
            self.do(use.format(name))

    def change(self, name):
        forms = ["{0} += 1", "{0}[...] = {0} * {0}", "{0}[1:] = {0}[:-1]", "{0}[-1:] = 5"]
        forms += ["{0}[(0,) * {0}.ndim] = 7", "{0}[...] = data(3, *{0}.shape)"]
        self.do(self.random.choice(forms).format(name))

    def postpone(self):
        """A temporary is used only after its input has changed."""
        name = self.large()
        if self.do(f"temporary = {self.expression(name, 1)}"):
            self.change(name)
            self.define(self.expression("temporary", 1))
            self.do("del temporary")

    def keep(self):
        """An intermediate stays alive while its input changes. Often only the end reads it."""
        name, count = self.large(), len(self.variables)
        self.define(self.expression(name, 1))
        if len(self.variables) == count:
            return
        self.define(self.expression(self.variables[-1], 1))
        if self.chance(0.5):
            del self.variables[count]
        if self.chance(0.3):
            self.do("cu.synchronize()")
        if self.chance(0.7):
            self.change(name)

    def drop(self):
        if len(self.variables) < 5 or self.in_loop:
            return
        name = self.variable()
        if self.chance(0.7):
            self.variables.remove(name)
            self.do(f"del {name}")
        elif self.do(f"{name}.free()"):
            self.do(f"{name} + {name}")
            self.variables = [v for v in self.variables if not self.value(v).isMemoryFreed]
            self.make()

    def disturb(self):
        forms = ["cu.synchronize()", "cu.synchronize()", f"{self.variable()}.pointer"]
        self.do(self.random.choice(forms))

    def loop(self):
        """Repeats a few lines with another `i`, on which numbers and perhaps sizes depend."""
        if self.in_loop:
            return
        self.do("i = 0")
        start, outer = len(self.lines), self.variables
        self.in_loop = self.random.choice(["numbers", "sizes"])
        if self.sizes_drift():
            names = [self.variable(lambda a: a.size > 24) for _ in range(2)]
            size = min(self.value(name).size for name in names) - 1
            self.variables = []
            for shift, name in enumerate(names):
                self.define(f"{name}.reshape(-1)[{shift}:{size + shift} - i % 19]")
        for _ in range(self.random.randint(2, 5)):
            self.act()
        body = self.lines[start:]
        rounds = 3 * self.random.choice([1, 2, 15])  # The most overflow the window of operations.
        for i in range(1, rounds):
            for line in [f"i = {i}", *body]:
                self.do(line)
        self.variables, self.in_loop = outer, False

    ACTIONS = {
        compute: 10,
        rebind: 8,
        reduce: 6,
        normalise: 2,
        pair_rows: 1,
        rearrange: 3,
        convert: 2,
        call_fused: 1,
        multiply: 1,
        assign: 5,
        write_alias: 5,
        update: 5,
        reduce_into: 1,
        fill: 2,
        make: 2,
        launch: 2,
        read: 2,
        write: 3,
        index: 1,
        postpone: 4,
        keep: 5,
        drop: 6,
        disturb: 1,
        loop: 2,
    }

    def act(self):
        (action,) = self.random.choices(list(self.ACTIONS), self.ACTIONS.values())
        action(self)


def write_program(cu, seed, steps):
    """Gives the lines, and their outcomes in this context."""
    writer = Writer(cu, seed)
    for margin in 2, 2, 0:
        writer.make(margin)
    for _ in range(steps):
        writer.act()
    names = [name for name in writer.run.names if name.startswith("v")]
    writer.random.shuffle(names)
    for name in names:
        writer.do(f"see({name})")
    writer.run.names.clear()
    return writer.lines, writer.run.outcomes
