"""Map and shred, beyond the cases that every language shares in tests/conformance."""

import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import polykern as pk


def identity(value):
    return value


def test_scripts_use_specs(ctx):
    assert ctx.eval('Map(len, Map.arg("rows")[1])([[1], [2, 3]])') == 2
    assert ctx.eval('Map(len, Map.arg("a").shape)(int[2][3][4])') == 3
    with pytest.raises(pk.BoundsError, match="negative"):
        ctx.eval('Map.arg("rows")[-1]')


def test_specs_run_left_to_right_and_the_result_runs_last(ctx):
    Map, log = ctx.Map, []

    def noting(name):
        return lambda *values: log.append(name)

    x = Map.arg("x")
    result = Map.arg("late").map(noting("result"))
    run = Map.ret(result)(noting("f"), x.map(noting("a")).map(noting("b")), x.map(noting("c")))
    run(1, 2, "ignored")
    assert log == ["a", "b", "c", "f", "result"]
    assert repr(run) == "<mapped function (x, late)>"


def test_a_stored_nil_counts_as_set_and_may_be_replaced(ctx):
    Map = ctx.Map
    load, store = Map.value("v"), Map.value("v", identity, Map.arg("x"))
    run = Map(lambda *values: values, Map.value("v", lambda: None), load, store, load)
    assert run(5) == (None, None, 5, 5)


def test_return_is_unset_until_the_function_has_run(ctx):
    with pytest.raises(pk.UndefinedError, match=r'value\("return"\): .* before it is set'):
        ctx.Map(identity, ctx.Map.value("return"))()


def test_calls_may_nest_and_overlap(ctx):
    Map = ctx.Map
    run = Map.ret(Map.value("n"))(
        lambda n: n and run(n - 1), Map.value("n", identity, Map.arg("n"))
    )
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(40))) == list(range(40))


def test_a_call_keeps_nothing_whether_it_succeeds_or_fails(ctx):
    class Payload:
        pass

    Map, payload = ctx.Map, Payload()
    watch = weakref.ref(payload)
    stored = Map.value("v", identity, Map.arg("x"))
    Map.ret(Map.value("v"))(identity, stored)(payload)
    with pytest.raises(pk.UndefinedError):
        Map(print, stored, Map.value("v").absent)(payload)
    del payload
    assert watch() is None


def test_descriptions(ctx):
    Map = ctx.Map
    spec = Map.value("v", len, Map.arg("a")[2].map(len), Map.size(Map.value("w"), Map.arg("b").c))
    assert spec.describe() == (
        'value("v", <Python callable>, arg("a")[2].map(<Python callable>), '
        'size(value("w"), arg("b").c))'
    )
    assert repr(Map(len, Map.arg("a"), "counts")) == "<mapped function (a): counts>"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("Map.arg(1)", "Map.arg needs a name"),
        ("Map.value(1)", "Map.value needs a name"),
        ('Map.value("v", 1)', "Map.value needs a function"),
        ('Map.value("v", len, 1)', "Map.value takes specs"),
        ("Map.size([1])", "Map.size takes specs"),
        ("Map.ret(1)", "Map.ret takes specs"),
        ('Map("text")', "Map needs a function"),
        ('Map(len, "one", "two")', "Map takes specs"),
        ('Map.arg("x").map(1)', "map needs a function"),
        ('Map(len, Map.size(Map.arg("x")))(1)', r'size\(arg\("x"\)\): .* has no length'),
    ],
)
def test_misuse_is_named(ctx, source, message):
    with pytest.raises(pk.ArgumentTypeError, match=message):
        ctx.eval(source)


def test_a_spec_cannot_be_iterated(ctx):
    with pytest.raises(TypeError):
        iter(ctx.Map.arg("x"))


def test_nesting_has_limits_in_place_of_a_stack_overflow(ctx):
    Map, shred = ctx.Map, ctx.shred
    spec, column, run = Map.arg("x"), [], identity
    for _ in range(100_000):
        run = Map(run, spec)
    with pytest.raises(pk.ArgumentValueError, match="nest too deep"):
        run(1)
    del run
    with pytest.raises(pk.ArgumentValueError, match="at most 500 steps"):
        for _ in range(20):
            spec = Map.size(spec, spec)
    with pytest.raises(pk.ArgumentValueError, match="at most 64 deep"):
        for _ in range(100):
            column = shred(column).x


def test_a_column_follows_its_source_and_is_read_only(ctx):
    points = [SimpleNamespace(at={"x": 1})]
    xs = ctx.shred(ctx.shred(points).at).x
    points.append(SimpleNamespace(at={"x": 2}))
    assert list(xs) == [1, 2]
    with pytest.raises(pk.ArgumentTypeError):
        xs[0] = 3


def test_shred_needs_the_member_or_a_sequence(ctx):
    with pytest.raises(pk.MemberError, match="'x'"):
        _ = ctx.shred({"y": 1}).x
