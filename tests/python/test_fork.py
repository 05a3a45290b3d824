"""The default context across fork(): when it opens, what a child gets, and pools of processes."""

import pickle

import pytest
from locations import BUILD

import polykern as pk

pytestmark = pytest.mark.usefixtures("cache_dir")

FAKE_DRIVER = BUILD / "tests" / "fake_cuda"

CPU = pytest.param({"POLYKERN_BACKEND": "cpu"}, id="cpu")
GPUS = [
    pytest.param(
        {"POLYKERN_BACKEND": "auto", "LD_LIBRARY_PATH": str(FAKE_DRIVER)},
        id="stand-in",
        marks=pytest.mark.skipif(not FAKE_DRIVER.exists(), reason="needs the C tests' build"),
    ),
    pytest.param({"POLYKERN_BACKEND": "auto"}, id="gpu", marks=pytest.mark.gpu),
]

PRELUDE = """
import multiprocessing, os, sys
from concurrent.futures import ProcessPoolExecutor
import polykern as pk

fork = multiprocessing.get_context("fork")

def in_child(work):
    sys.stdout.flush()
    if os.fork() == 0:
        work()
        sys.exit()
    assert os.wait()[1] == 0

def outcome(use, *args):
    try:
        return use(*args)
    except pk.Error as error:
        return type(error).__name__ + (" after fork" if "fork" in str(error) else "")
"""


@pytest.fixture
def lines_of(run_python):
    def run(source, env=()):
        result = run_python("-W", "ignore:This process", "-c", PRELUDE + source, env=env)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    return run


# ---- Builtins ----


def test_the_module_has_the_builtins_of_a_new_context():
    def members(owner):
        return set(dir(owner)) - set(dir(type(owner)))

    with pk.Context(backend="cpu") as context:
        real = {name: getattr(context, name) for name in members(context.CU)}
        real = {name: value for name, value in real.items() if isinstance(value, pk.Value)}
        for name in set(real) - {"CU"}:
            real |= {f"{name}.{inner}": real[name][inner] for inner in members(real[name])}
        assert pk._core.Builtin._descriptions() == {path: repr(real[path]) for path in real}
        assert members(context) <= set(dir(pk))


def test_naming_builtins_opens_no_context(lines_of):
    source = """
from polykern import buildkernel, polyglot, random, BLAS
from polykern import *
import copy, inspect, pickle, pydoc
cu = polyglot.eval(language="grcuda", string="CU")
assert "sum" in dir(pk) and "normal" in dir(random) and "cublasSaxpy" in dir(cu.BLAS)
assert hasattr(pk, "add") and not hasattr(pk, "nothing") and not hasattr(BLAS, "nothing")
assert cu.buildkernel is cu["buildkernel"] is pk.eval("buildkernel") is buildkernel
assert pickle.loads(pickle.dumps(random.normal)) is copy.copy(random.normal) is pk.random.normal
assert isinstance(buildkernel, pk.Value) and "compiles" in repr(buildkernel)
assert "default context" in pydoc.render_doc(pk) and inspect.getmembers(pk)
print(len(os.listdir("/proc/self/task")), outcome(pk.len, []))
"""
    env = {"POLYKERN_BACKEND": "broken", "OPENBLAS_NUM_THREADS": "1"}
    assert lines_of(source, env) == ["1 ArgumentValueError"]


def test_a_builtin_is_an_argument_before_its_first_call_and_a_variable_hides_it(lines_of):
    source = """
pk.Context().help(pk.len)
pk.eval("len = 7")
print(pk.eval("len"), pk.eval("CU::len") is pk.len)
"""
    lines = lines_of(source)
    assert lines[0].startswith("len: gives the length") and lines[-1] == "7 True"


# ---- Children ----


@pytest.mark.parametrize("env", [CPU, *GPUS])
def test_a_child_uses_the_names_that_its_parent_imported(lines_of, env):
    source = """
from polykern import DeviceArray
dir(pk), hasattr(pk, "sum")
in_child(lambda: print(DeviceArray("int", 2).tolist(), pk._default.context().backend))
"""
    assert lines_of(source, env) == [f"[0, 0] {env['POLYKERN_BACKEND'].replace('auto', 'cuda')}"]


CHAIN = """
import glob

def chain(context):
    x = context.sin(context.arange(3))
    return context.sin(context.sin(x)).tolist()

def start_a_background_compile():
    chain(pk)
    compiles = pk.stats()["compiles"]
    while not (stats := pk.stats())["compiling"] and stats["compiles"] == compiles:
        chain(pk)
    claims = os.environ["POLYKERN_CACHE_DIR"] + "/*.pklock"
    while pk.stats()["compiling"] and not glob.glob(claims):
        pass
"""


@pytest.mark.parametrize("must_load_nvrtc", [False, True])
def test_a_child_can_compile_although_its_parent_did_so_in_the_background(
    lines_of, must_load_nvrtc
):
    if must_load_nvrtc:  # Then the cache has every kernel but the fused one.
        lines_of(CHAIN + "chain(pk)", {"POLYKERN_BACKEND": "cpu"})
    source = """
import time
start_a_background_compile()
time.sleep(0.002)
in_child(lambda: print(pk.arange(2, dtype="int8").tolist()))
"""
    assert lines_of(CHAIN + source, {"POLYKERN_BACKEND": "cpu"}) == ["[0, 1]"]


def test_a_daemon_does_not_wait_for_the_background_compile_of_its_parent(lines_of):
    source = """
import signal
start_a_background_compile()
if os.fork():
    os._exit(0)
signal.alarm(60)  # The cache would wait two minutes for the parent's claim.
print(chain(pk.Context(fusion="eager"))[0])
"""
    assert lines_of(CHAIN + source, {"POLYKERN_BACKEND": "cpu"}) == ["0.0"]


def test_a_child_of_a_cpu_parent_starts_afresh(lines_of, tmp_path):
    (tmp_path / "c.nidl").write_text("chostfuncs { abs(n: sint32): sint32 }")
    source = f"""
pk.eval("variable = 1")
pk.bindall("libc", "libc.so.6", "{tmp_path}/c.nidl")
from polykern import DeviceArray, libc
cu, convert = pk.eval("CU"), DeviceArray.map
assert "libc" in dir(pk) and cu.libc.abs(-2) == 2

def work():
    print(hasattr(pk, "libc"), outcome(lambda: libc.abs), outcome(pk.eval, "variable"))
    print(cu.len(convert("int", [1, 2])), DeviceArray("int", 1).tolist(), pk.stats()["launches"])

in_child(lambda: (work(), in_child(work)))
print(pk.eval("variable"), pk.libc.abs(-3))
"""
    child = ["False StateError after fork UndefinedError", "2 [0] 0"]
    assert lines_of(source, {"POLYKERN_BACKEND": "cpu"}) == [*child, *child, "1 3"]


@pytest.mark.parametrize("env", GPUS)
def test_a_child_of_a_gpu_parent_takes_the_cpu_only_if_told_to(lines_of, env):
    source = """
def work():
    print(outcome(pk.DeviceArray, "int", 1))
    os.environ["POLYKERN_BACKEND"] = "cpu"
    print(pk.DeviceArray("int", 1).tolist())

pk.synchronize()
in_child(work)
"""
    assert lines_of(source, env) == ["DriverError after fork", "[0]"]


def test_a_child_of_a_parent_that_found_no_gpu_gets_the_cpu_too(run_python):
    source = PRELUDE + "pk.synchronize(); in_child(lambda: print(pk.eval('int[1]').tolist()))"
    result = run_python("-c", source, env={"POLYKERN_BACKEND": "auto", "CUDA_VISIBLE_DEVICES": ""})
    assert result.stdout == "[0]\n", result.stderr


def test_children_draw_their_own_random_numbers(lines_of):
    source = """
def draw():
    print(pk.random.uniform(1)[0])

draw(), in_child(draw), in_child(draw), draw()
"""
    assert len(set(lines_of(source, {"POLYKERN_BACKEND": "cpu"}))) == 4


# ---- Pools ----

POOLS = """
def through_pool(work, argument):
    with fork.Pool(1) as pool:
        return pool.map_async(work, [argument]).get(60)[0]

def through_executor(work, argument):
    with ProcessPoolExecutor(1, fork) as pool:
        return pool.submit(work, argument).result(60)

def launch(kernel):
    x = pk.eval("int[1]")
    kernel(x)
    return x

def same(value): return value
def first(a): return a[0]
def is_array(a): return isinstance(a, pk.Array)

x = pk.eval("int[2]")
x[0] = 5
kernel = pk.buildkernel("__global__ void k(int *x) { *x = 7; }", "k")(1, 1)
"""


def test_pools_take_and_give_arrays_kernels_and_errors(lines_of):
    source = """
import pickle
pickle.loads(pickle.dumps(kernel))  # The child must not be given this one.
for through in (through_pool, through_executor):
    print(through(first, x), through(pk.len, x), through(launch, kernel).tolist())
    print(outcome(through, pk.eval, "1 +"), outcome(through, first, pk.eval("int[0]")))
"""
    expected = ["5 2 [7]", "ParseError BoundsError"]
    assert lines_of(POOLS + source, {"POLYKERN_BACKEND": "cpu"}) == expected * 2


@pytest.mark.parametrize("env", GPUS)
def test_a_worker_that_cannot_load_its_argument_fails_that_task(lines_of, env):
    source = """
tasks = [(first, x), (len, x), (str, x), (is_array, x), (pk.sum, x), (kernel, x), (launch, kernel)]
for through in (through_pool, through_executor):
    print({outcome(through, *task) for task in tasks}, through(same, x).tolist())
"""
    assert lines_of(POOLS + source, env) == ["{'DriverError after fork'} [5, 0]"] * 2


def test_a_result_that_cannot_be_loaded_stops_no_pool(lines_of):
    source = """
with fork.Pool(1) as pool:
    os.environ["POLYKERN_BACKEND"] = "broken"
    result = pool.apply_async(pk.eval, ["int[1]"]).get(60)
    print(outcome(len, result), "broken" in repr(result), pool.apply_async(abs, [-1]).get(60))
    receiver, sender = fork.Pipe()
    sender.send(result)
    print(outcome(receiver.recv))
"""
    assert lines_of(source) == ["ArgumentValueError True 1", "ArgumentValueError"]


@pytest.mark.parametrize("kind", [pk.Error, *pk.Error.__subclasses__()])
@pytest.mark.parametrize("as_in_dask", [False, True])
def test_every_error_survives_pickling(kind, as_in_dask):
    if as_in_dask:
        pytest.importorskip("tblib.pickling_support").install(kind)
    loaded = pickle.loads(pickle.dumps(kind("the cause")))
    assert (type(loaded), str(loaded)) == (kind, "the cause")
