"""Values, errors, callbacks and contexts, as they cross between Python and the runtime."""

import collections.abc
import contextlib
import gc
import pickle
import sys
import threading
import weakref
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import polykern as pk
from polykern import polyglot

# ---- Values ----


@pytest.mark.parametrize(
    ("source", "expected"),
    [("3", 3), ("1.5", 1.5), ('"π"', "π"), ("[1, [2.0]]", [1, [2.0]]), ("x = 1", None)],
)
def test_plain_values_come_out_as_python_values(ctx, source, expected):
    value = ctx.eval(source)
    assert value == expected
    assert type(value) is type(expected)


@pytest.mark.parametrize(
    ("value", "printed"),
    [(None, "nil"), (True, "true"), (np.False_, "false"), (-(2**63), str(-(2**63))),
     (2**64 - 1, str(2**64 - 1)), (np.uint8(7), "7"), (np.float32(0.5), "0.5"),
     (Fraction(1, 4), "0.25"), (1 + 2j, "1.0+2.0j"), (np.complex64(3j), "0.0+3.0j"),
     ("é", "é"), (Path("a/b"), "a/b")],
)  # fmt: skip
def test_plain_values_go_in_exactly(ctx, capsys, value, printed):
    ctx.print(value)
    assert capsys.readouterr().out == printed + "\n"


@pytest.mark.parametrize("number", [2**64, -(2**63) - 1, 10**5000], ids=["high", "low", "huge"])
def test_integer_beyond_64_bits_is_refused(ctx, number):
    with pytest.raises(pk.ArgumentValueError, match="64 bits"):
        ctx.print(number)


def test_numpy_record_goes_in_as_its_bytes(ctx):
    record = np.array([(1, 2.0)], np.dtype([("a", "i1"), ("b", "f8")], align=True))[0]
    kernel = ctx.buildkernel(
        "struct S { char a; double b; };"
        "__global__ void add(double *out, S s) { *out = s.a + s.b; }",
        "add",
    )
    out = ctx.eval("double[1]")
    kernel(1, 1)(out, record)
    assert out[0] == 3


def test_keywords_travel_as_a_trailing_record(ctx):
    assert ctx.DeviceArray("float", 2, 3, order="F").strides == (4, 8)
    with pytest.raises(TypeError, match="keyword"):
        ctx.DeviceArray("float", 2, colour="red")


def test_calls_take_any_number_of_arguments(ctx, capsys):
    for count in (0, 31, 32, 33, 1000):
        ctx.print(*map(str, range(count)))
        assert capsys.readouterr().out.split() == list(map(str, range(count)))


def test_members_are_attributes(ctx):
    namespace = ctx.eval("CU")
    assert {"DeviceArray", "buildkernel"} <= set(dir(namespace)) & set(dir(ctx))
    assert namespace.DeviceArray.map("int", [1, 2]).tolist() == [1, 2]
    assert {"shape", "mapped", "copyFrom", "free"} <= set(dir(ctx.eval("int[1]")))
    assert not hasattr(namespace, "nothing")
    with pytest.raises(pk.MemberError, match="nothing"):
        _ = ctx.nothing


def test_a_value_can_do_just_what_the_runtime_value_can(ctx):
    assert callable(ctx.DeviceArray) and ctx.DeviceArray
    assert not callable(ctx.eval("int[1]")) and not callable(ctx.getoptions())
    assert not isinstance(ctx.DeviceArray, collections.abc.Sized)
    assert isinstance(ctx.eval("int[1]"), collections.abc.Iterable)
    assert "DeviceArray" in repr(ctx.DeviceArray)


@pytest.mark.parametrize("kind", [pk.Value, pk.Array])
def test_values_come_only_from_the_runtime(kind):
    with pytest.raises(TypeError):
        kind()


def test_arguments_are_let_go_of(ctx):
    items, data = [1, 2], bytearray(2)
    x = ctx.eval("int[2]")
    before = sys.getrefcount(items), sys.getrefcount(x), sys.getrefcount(ctx)
    x[:] = items
    x.copyTo(data)
    for call in (lambda: ctx.len(items, x, key=items), lambda: ctx.len(items, x, 2**70)):
        with pytest.raises(pk.Error):
            call()
    assert (sys.getrefcount(items), sys.getrefcount(x), sys.getrefcount(ctx)) == before
    data.append(3)  # a buffer that is still exported cannot grow
    assert data == b"\1\2\3"


# ---- Errors ----


@pytest.mark.parametrize(
    ("source", "builtin", "message"),
    [
        ("float[100)", SyntaxError, r"1:10[\s\S]*\^"),
        ("nothing", NameError, "nothing"),
        ("len()", TypeError, "len"),
        ('DeviceArray("quad", 1)', ValueError, "quad"),
        ("x = int[2]\nx[2]", IndexError, "2"),
    ],
)
def test_errors_are_both_ours_and_builtin(ctx, source, builtin, message):
    with pytest.raises(builtin, match=message) as caught:
        ctx.eval(source)
    assert isinstance(caught.value, pk.Error)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (caught.type, str(caught.value))


@pytest.mark.parametrize("source", ["1\0 + 1", b"1", None])
def test_source_must_be_plain_text(ctx, source):
    with pytest.raises(pk.Error, match="source"):
        ctx.eval(source)


class Failing:
    def __init__(self, error):
        self.error = error

    def __len__(self):
        return 3

    def __getitem__(self, index):
        if index == 2:
            raise self.error
        return 1


@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), KeyboardInterrupt(), IndexError()])
def test_exception_in_a_callback_comes_out_as_itself(ctx, error):
    x = ctx.eval("int[3]")
    with pytest.raises(type(error)) as caught:
        x.copyFrom(Failing(error))
    assert caught.value is error
    assert x.tolist() == [0, 0, 0]


def test_callback_can_use_the_runtime(ctx):
    x = ctx.array([1, 2, 3])

    class Doubled:
        def __len__(self):
            return len(x)

        def __getitem__(self, index):
            return 2 * x[index]

    x.copyFrom(Doubled())
    assert x.tolist() == [2, 4, 6]


def test_failure_of_sys_stdout_ends_the_script(ctx):
    class Full:
        def write(self, text):
            raise BlockingIOError

    with contextlib.redirect_stdout(Full()), pytest.raises(BlockingIOError):
        ctx.eval("x = 1\nprint(x)\nx = 2")
    assert ctx.eval("x") == 1


# ---- Contexts ----


def test_contexts_have_their_own_variables_and_options(ctx):
    ctx.eval("x = 1")
    with pk.Context(backend="cpu", execution="sync", dependency_policy=None) as other:
        assert other.backend == "cpu"
        assert getattr(other.getoptions(), "grcuda.ExecutionPolicy") == "sync"
        with pytest.raises(NameError):
            other.eval("x")
    assert ctx.eval("x") == 1


def test_backend_is_resolved_and_read_only():
    with pk.Context(backend="auto") as context:
        assert context.backend in ("cpu", "cuda")
        with pytest.raises(AttributeError):
            context.backend = "cpu"


@pytest.mark.parametrize(
    ("options", "valid"), [({"speed": 1}, "backend"), ({"backend": "x"}, "cpu")]
)
def test_unknown_option_lists_the_valid_ones(options, valid):
    with pytest.raises(ValueError, match=valid):
        pk.Context(**options)


def test_stats_is_a_dict_of_counters(ctx):
    stats = ctx.stats()
    assert type(stats) is dict
    assert stats["launches"] == 0
    assert all(type(count) is int for count in stats.values())


def test_closed_context_and_its_values_raise(ctx):
    x, make = ctx.array([1, 2]), ctx.DeviceArray
    assert x[0] == 1
    ctx.close()
    ctx.close()
    uses = [ctx.synchronize, ctx.stats, ctx.__enter__, lambda: ctx.eval("1"), lambda: x[0]]
    for use in (*uses, lambda: make("int", 1), lambda: ctx.array([1]), lambda: np.asarray(x)):
        with pytest.raises(pk.StateError, match="closed"):
            use()


def test_dropped_context_stays_open_until_its_values_are_gone(ctx):
    context = pk.Context(backend=ctx.backend)
    x, reference = context.array([1, 2]), weakref.ref(context)
    del context
    gc.collect()
    x[0] = 5
    assert x.tolist() == [5, 2]
    del x
    assert reference() is None


def test_context_can_be_closed_from_inside_its_own_call(ctx):
    class Closing:
        def write(self, text):
            ctx.close()

    x = ctx.array([1])
    with contextlib.redirect_stdout(Closing()):
        ctx.eval("print(1)")
    with pytest.raises(pk.StateError):
        x[0]


def test_close_racing_with_other_threads_gives_them_state_errors(ctx):
    def work(context, started, endings):
        try:
            started.wait()
            while True:
                x = context.eval("float[300000]")
                x[:] = 1
                context.synchronize()
                assert np.asarray(x)[-1] == 1
        except Exception as error:
            endings.append(type(error))

    for delay in range(10):
        context, started, endings = pk.Context(backend=ctx.backend), threading.Barrier(5), []
        threads = [
            threading.Thread(target=work, args=(context, started, endings), daemon=True)
            for _ in range(4)
        ]
        for thread in threads:
            thread.start()
        started.wait()
        threads[0].join(delay / 1000)
        context.close()
        for thread in threads:
            thread.join(30)
        assert endings == [pk.StateError] * 4


# ---- The module and polyglot ----


def test_module_and_polyglot_share_the_default_context():
    polyglot.eval(language="grcuda", string="shared = int[2]\nshared")[1] = 4
    pk.synchronize()
    assert pk.eval("shared").tolist() == pk.array([0, 4]).tolist()
    assert pk.DeviceArray("int", 3).shape == (3,)
    assert "launches" in pk.stats()
    assert {"buildkernel", "Context"} <= set(dir(pk))
    assert not hasattr(pk, "close") and not hasattr(pk, "nothing")


def test_polyglot_evaluates_python():
    assert polyglot.eval(language="python", string="def twice(x): return 2 * x") is None
    assert polyglot.eval(language="python", string="n = 4\ntwice(n)") == 8


def test_polyglot_knows_other_languages_once_registered():
    with pytest.raises(NotImplementedError, match="No language for id shout found"):
        polyglot.eval(language="shout", string="a")
    polyglot.register("shout", str.upper)
    assert polyglot.eval(language="shout", string="a") == "A"


def test_a_record_reads_like_a_mapping(ctx):
    options = ctx.getoptions()
    assert options["grcuda.NumberOfGPUs"] == dict(options)["grcuda.NumberOfGPUs"] == "1"
    assert list(options) == options.keys() and "grcuda.ExecutionPolicy" in options
    assert ctx.getdevice(0).properties["warpSize"] == 32
    with pytest.raises(pk.UndefinedError, match="absent"):
        options["absent"]
    with pytest.raises(pk.ArgumentTypeError, match="a member's name, not tuple"):
        options[1, 2]


def test_in_searches_every_element(ctx):
    matrix = ctx.array([[1, 2], [3, 4]])
    assert 4 in matrix and 5 not in matrix and 4 not in matrix[0]


def test_rows_may_be_buffers_that_are_no_sequences(ctx):
    matrix = ctx.eval("int[2][3]")
    matrix[...] = [pickle.PickleBuffer(np.arange(i, i + 3)) for i in (1, 4)]
    assert matrix.tolist() == [[1, 2, 3], [4, 5, 6]]
