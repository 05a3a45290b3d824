"""Recordings: the DAG, the timeline, the summary, their files, and NVTX ranges."""

import json
import os
import random
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from command import run_command
from conftest import default_backend
from locations import ROOT
from timing import repeat_until

import polykern as pk

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")

SOURCE = """
__global__ void add(float *out, const float *in) { *out += *in + 1; }
__global__ void spin(float *out, unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < ns);
    *out = 1;
}"""
SCRIPT = f"""add = buildmodule({json.dumps(SOURCE)}).kernel("add")(1, 1)
x = float[1]; y = float[1]; add(y, x); add(x, y)"""
RAW, WAR, WAW = "read after write", "write after read", "write after write"
ODD_NAMES = {
    'a"b\\': 'a"b\\',
    "<script>alert(1)</script>": "<script>alert(1)</script>",
    "&lt; & \\N \\n ]]> --> $x$ '": "&lt; & \\N \\n ]]> --> $x$ '",
    "größe 行列 🙂": "größe 行列 🙂",
    "tab\there\n\x1b[31m\uffff": "tab\\x09here\\x0a\\x1b[31m\\xef\\xbf\\xbf",
}


@pytest.fixture
def add(ctx):
    return ctx.buildmodule(SOURCE).kernel("add")(1, 1)


def named(ctx, recording, names, length=4):
    arrays = [ctx.eval(f"float[{length}]") for _ in names]
    for array, name in zip(arrays, names, strict=True):
        recording.name(array, name)
    return arrays


def nodes(dag):
    return [label.split("\\n") for label in re.findall(r'^  n\d+ \[label="(.*?)"', dag, re.M)]


def edges(dag):
    found = re.findall(r'n(\d+) -> n(\d+) \[label="(.*)\\n(.*?)"', dag)
    return sorted((int(a), int(b), array, hazard) for a, b, array, hazard in found)


def spans(timeline, category=None):
    events = json.loads(timeline)["traceEvents"]
    return [e for e in events if e["ph"] == "X" and category in (None, e["cat"])]


def texts(svg):
    return {element.text for element in ET.fromstring(svg).iter() if element.text}


def command(*arguments, env=(), **options):
    env = {"POLYKERN_BACKEND": default_backend(), **dict(env)}
    return run_command(*arguments, env=env, **options)


# ---- The DAG ----


@pytest.mark.parametrize("waits", [False, True])
def test_dag_has_each_hazard_once_whatever_has_finished(ctx, add, waits):
    recording = ctx.record()
    x, y, z = named(ctx, recording, "xyz")
    x[0] = x[1] = 1
    for out, source in [(y, x), (z, x), (x, y), (x, z)]:
        add(out, source)
        if waits:
            ctx.synchronize()
    assert x[0] + x[1] == 8
    dag = recording.stop().dag()
    assert [label[0] for label in nodes(dag)] == ["host write", *["add"] * 4, "host read"]
    assert edges(dag) == [
        (1, 2, "x", RAW),
        (1, 3, "x", RAW),
        (2, 4, "x", WAR),
        (2, 4, "y", RAW),
        (3, 4, "x", WAR),
        (3, 5, "z", RAW),
        (4, 5, "x", WAW),
        (5, 6, "x", RAW),
    ]


@pytest.mark.parametrize(("seed", "length"), [(0, 8), (1, 20), (2, 20), (3, 400), (4, 1000)])
def test_dag_of_slices_is_the_least_that_orders_all_conflicts(ctx, add, seed, length):
    chance = random.Random(seed)
    recording = ctx.record()
    x, ancestors, expected, uses = ctx.eval(f"float[{length + 4}]"), [], [], []
    for i in range(60 + length // 2):
        out, source = (
            set(range(b := chance.randrange(length), b + chance.randint(1, 4))) for _ in "ab"
        )
        add(x[min(out) : max(out) + 1], x[min(source) : max(source) + 1])
        parents = {j for j, (w, r) in enumerate(uses) if out & (w | r) or source & w}
        implied = set().union(*(ancestors[j] for j in parents))
        expected += [(j + 1, i + 1) for j in parents - implied]
        ancestors.append(parents | implied)
        uses.append((out, source))
    assert [edge[:2] for edge in edges(recording.dag())] == sorted(expected)


def test_bulk_copies_are_host_nodes_whichever_way_they_go(ctx, add):
    spin = ctx.buildmodule(SOURCE).kernel("spin")(1, 1)
    data = np.ones(1 << 20, np.float32)
    recording = ctx.record()
    x, y = named(ctx, recording, "xy", data.size)
    x.copyFrom(data)
    spin(x, 30_000_000)
    x.copyFrom(data)  # The kernel is in the way, so this goes through spare memory.
    y.copyFrom(x)
    with y.mapped("r"):
        pass
    dag = recording.dag()
    assert [n[0] for n in nodes(dag)] == ["host write", "spin", "host write", "copy", "host read"]
    assert edges(dag) == [(1, 2, "x", WAW), (2, 3, "x", WAW), (3, 4, "x", RAW), (4, 5, "y", RAW)]
    assert re.search(r"8\.0 MiB  to the device, in a bulk copy", recording.summary())


def test_arrays_take_their_variables_names_or_else_a_number(ctx, add):
    ctx.eval("before = float[1]")
    recording = ctx.record()
    ctx.eval("during = float[1]; alias = during")
    for array in ctx.eval("before"), ctx.eval("during"), ctx.eval("float[2][3]"):
        add(array, array)
        add(array, array)
    assert [edge[2] for edge in edges(recording.dag())] == ["before", "during", "float32[2][3] #3"]


# ---- Times ----


def test_timeline_and_summary_give_device_times_and_the_hosts_wait(ctx):
    spin = ctx.buildmodule(SOURCE).kernel("spin")(1, 1)
    spin(ctx.eval("float[1]"), 0)
    ctx.synchronize()
    recording = ctx.record()
    (x,) = named(ctx, recording, "x")
    spin(x, 20_000_000)
    spin(x, 40_000_000)
    assert x[0] == 1
    timeline = recording.stop().timeline()
    first, second = spans(timeline, "kernel")
    (download,) = spans(timeline, "download")
    assert first["dur"] > 19_000 and second["dur"] > 39_000
    assert first["args"]["queued"] <= first["ts"] <= second["ts"] - first["dur"] + 1
    assert download["ts"] + 1 >= second["ts"] + second["dur"]
    assert download["args"]["bytes"] == 16
    (wait,) = (e for e in spans(timeline, "host") if e["name"] == "wait for x")
    assert wait["ts"] + wait["dur"] + 100 >= download["ts"]
    assert 0.058 < recording.device_time <= (wait["ts"] + wait["dur"]) / 1e6
    lanes = {e["args"]["name"] for e in json.loads(timeline)["traceEvents"] if e["ph"] == "M"}
    assert "host" in lanes and any(lane.startswith("stream ") for lane in lanes)
    for row in r"ms +2 .* ms  spin", "16 B  to the host, which read them", "wait for x":
        assert re.search(row, recording.summary())


@pytest.mark.gpu
def test_independent_kernels_overlap_in_lanes_of_their_own(ctx):
    spin = ctx.buildmodule(SOURCE).kernel("spin")(1, 1)
    arrays = [ctx.eval("float[1]") for _ in range(2)]
    for nanoseconds in 0, 20_000_000:
        ctx.synchronize()
        recording = ctx.record()
        for array in arrays:
            spin(array, nanoseconds)
        recording.stop()
    first, second = spans(recording.timeline(), "kernel")
    assert first["tid"] != second["tid"]
    assert recording.device_time == pytest.approx(0.02, rel=0.1)
    assert re.search(r"so (1\.9\d|2\.00) at a time", recording.summary())


def test_replay_rests_while_any_recording_runs(ctx, add):
    x, y = ctx.eval("float[1]"), ctx.eval("float[1]")

    def replays(rounds):
        before = ctx.stats()["replayed"]
        for _ in range(rounds):
            for _ in range(20):
                add(x, y)
            ctx.synchronize()
        return ctx.stats()["replayed"] > before

    repeat_until(lambda: replays(10))
    outer, inner = ctx.record(), ctx.record()
    assert not replays(10)
    inner.stop()
    assert not replays(10)
    assert len(spans(inner.timeline(), "kernel")) == 200
    assert len(spans(outer.timeline(), "kernel")) == 400
    del outer
    repeat_until(lambda: replays(10))


def test_long_recording_keeps_its_beginning_and_says_what_it_dropped(ctx, add):
    x, y = ctx.eval("float[1]"), ctx.eval("float[1]")
    add(x, y)
    recording = ctx.record()
    for _ in range(100_500):
        add(x, y)
    recording.stop()
    assert x[0] == 100_501
    dropped = int(re.search(r"dropped the last (\d+) tasks", recording.summary())[1])
    assert 500 <= dropped <= recording.dropped
    assert recording.timeline().count('"cat":"kernel"') == 100_500 - dropped
    assert recording.dag().count("->") == 100_499 - dropped
    for view in recording.dag, recording.timeline, recording.svg:
        assert f"dropped the last {dropped} tasks" in view()
    assert len(recording.svg()) < 500_000


def test_empty_recording_is_well_formed_and_outlives_its_context():
    with pk.Context(backend=default_backend()) as context:
        recording = context.record()
    assert (recording.device_time, recording.dropped) == (0, 0)
    assert spans(recording.timeline()) == nodes(recording.stop().dag()) == []
    assert texts(recording.svg())


# ---- Names stay text ----


@pytest.fixture
def odd_recording(ctx, add):
    recording = ctx.record()
    for array in named(ctx, recording, ODD_NAMES):
        add(array, array)
        assert array[0] == 1
    return recording.stop()


def test_odd_names_stay_text_in_the_timeline(odd_recording):
    names = {e["name"] for e in spans(odd_recording.timeline(), "download")}
    assert names == {f"download {shown}" for shown in ODD_NAMES.values()}
    assert "<script" not in odd_recording.svg() and texts(odd_recording.svg())


@needs_dot
def test_odd_names_stay_text_in_graphviz_and_the_notebook(odd_recording):
    page = ET.fromstring(f"<body>{odd_recording._repr_html_()}</body>")
    tags = [element.tag.rpartition("}")[2] for element in page.iter()]
    assert tags.count("svg") == 2 and "script" not in tags
    assert set(ODD_NAMES.values()) <= {element.text for element in page.iter()}


def test_notebook_without_graphviz_shows_the_dag_as_text(ctx, odd_recording, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    page = ET.fromstring(f"<body>{odd_recording._repr_html_()}</body>")
    assert odd_recording.dag() in {element.text for element in page.iter()}
    assert page.find("div/{http://www.w3.org/2000/svg}svg") is not None
    assert ctx.eval("float[1]")._repr_html_() is ctx.buildkernel._repr_html_() is None


# ---- Files ----


def test_save_goes_by_the_ending_and_replaces_whole_files(odd_recording, tmp_path):
    views = {"a.dot": "dag", "a.json": "timeline", "a.svg": "svg", "a.txt": "summary"}
    views |= {"b.GV": "dag", "b.Json": "timeline", "b.SVG": "svg", "plain": "timeline"}
    (tmp_path / "a.dot").write_text("old")
    with open(tmp_path / "a.dot") as reader:
        for file, view in views.items():
            odd_recording.save(str(tmp_path / file))
            assert (tmp_path / file).read_text() == getattr(odd_recording, view)()
        assert reader.read() == "old"
    with pytest.raises(OSError, match="cannot write .*nowhere/a.json: No such file"):
        odd_recording.save(str(tmp_path / "nowhere/a.json"))
    assert sorted(os.listdir(tmp_path)) == sorted(views)


def test_an_extension_that_no_view_fits_is_refused(odd_recording, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.png").write_text("kept")
    with pytest.raises(ValueError, match=r"saved as \.json, .* or \.gv, not as \.png"):
        odd_recording.save("t.png")
    with pytest.raises(ValueError, match=r"not as \.PDF"):
        pk.Context(backend="cpu", trace="t.PDF", export_dag="t.dot")
    with pytest.raises(ValueError, match=r"the DAG is saved as \.dot or \.gv, not as \.svg"):
        pk.Context(backend="cpu", trace="t.json", export_dag="t.svg")
    assert "not as .html" in command("repl", input=":trace t.html", cwd=tmp_path).stderr
    monkeypatch.setenv("POLYKERN_TRACE", "t.png")
    assert command("eval", "1", cwd=tmp_path).returncode == 2
    assert (os.listdir(), (tmp_path / "t.png").read_text()) == (["t.png"], "kept")


def test_bad_arguments_are_named(ctx):
    recording = ctx.record()
    with pytest.raises(TypeError, match="name needs an array"):
        recording.name(1, "x")
    with pytest.raises(TypeError, match="the path must be a string"):
        recording.save(1)
    with pk.Context(backend="cpu") as other, pytest.raises(pk.Error, match="another context"):
        recording.name(other.eval("float[1]"), "x")
    with pytest.raises(OSError, match="cannot write /nonexistent/t.json"):
        pk.Context(backend="cpu", trace="/nonexistent/t.json")


def test_options_write_the_whole_run_even_after_an_error(tmp_path):
    flags = "--trace=t.json", "--grcuda.ExportDAG=graph"
    assert command("eval", f"{SCRIPT}; nothing", *flags, cwd=tmp_path).returncode == 1
    assert len(spans((tmp_path / "t.json").read_text(), "kernel")) == 2
    assert edges((tmp_path / "graph.dot").read_text()) == [(1, 2, "x", WAR), (1, 2, "y", RAW)]
    hinted = command("eval", "1", "--grcuda.ExportDAG", cwd=tmp_path)
    assert "ExportDAG takes a path" in hinted.stderr
    assert sorted(os.listdir(tmp_path)) == ["graph.dot", "t.json"]


@pytest.mark.parametrize("ending", ["", "import ctypes; ctypes.CDLL(None).exit(0)"])
def test_trace_is_written_at_exit_if_nothing_closes_the_context(run_python, tmp_path, ending):
    program = f"import polykern as pk; pk.eval({SCRIPT!r}); {ending}"
    result = run_python("-c", program, env={"POLYKERN_TRACE": str(tmp_path / "t.json")})
    assert (result.returncode, result.stderr) == (0, "")
    assert len(spans((tmp_path / "t.json").read_text(), "kernel")) == 2


def test_image_pipelines_timeline_obeys_its_dag(run_python, tmp_path):
    picture, timeline, dag = (tmp_path / f"b8.{ending}" for ending in ("svg", "json", "dot"))
    result = run_python(ROOT / "examples/timeline.py", "--side=48", picture, timeline, dag)
    assert re.search(r" 9 .* blur", result.stdout), result.stderr
    assert "stream 0" in texts(picture.read_text())
    kernels = {int(e["args"]["node"][1:]): e for e in spans(timeline.read_text(), "kernel")}
    pairs = [
        (kernels[a], kernels[b]) for a, b, *_ in edges(dag.read_text()) if {a, b} <= {*kernels}
    ]
    assert len(pairs) > 50
    assert all(parent["ts"] + parent["dur"] <= child["ts"] + 1 for parent, child in pairs)


# ---- NVIDIA's profilers ----

TOOL = r"""
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
static int push(const char *name) { return fprintf(stderr, "push %s\n", name); }
static int pop(void) { return fprintf(stderr, "pop\n"); }
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
    const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
    const NvtxExportTableVersionInfo *version = get(NVTX_ETID_VERSIONINFO);
    unsigned sizes[] = {0, NVTX_CBID_CORE_SIZE, NVTX_CBID_CUDA_SIZE, NVTX_CBID_OPENCL_SIZE,
                        NVTX_CBID_CUDART_SIZE, NVTX_CBID_CORE2_SIZE, NVTX_CBID_SYNC_SIZE}, size;
    NvtxFunctionTable table;
    if (callbacks->struct_size != sizeof *callbacks || version->struct_size != sizeof *version ||
        version->version != NVTX_VERSION)
        return 0;
    for (int module = NVTX_CB_MODULE_SYNC; module >= NVTX_CB_MODULE_CORE; module--)
        if (!callbacks->GetModuleFunctionTable(module, &table, &size) || size != sizes[module])
            return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    return 1;
}"""


def test_a_tool_written_against_nvidias_header_gets_ranges(tmp_path):
    folders = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")]
    folders += Path(np.__file__).parents[1].glob("nvidia/*/include")
    folders = [folder for folder in folders if (folder / "nvtx3").is_dir()]
    if not folders:
        pytest.skip("needs the NVTX headers")
    tool = tmp_path / "tool.so"
    build = ["cc", "-shared", "-fPIC", "-DNVTX_NO_IMPL", f"-I{folders[0]}", "-xc", "-", "-o", tool]
    subprocess.run(build, input=TOOL, text=True, check=True)
    lines = command("eval", f"{SCRIPT}; x[0]", env={"NVTX_INJECTION64_PATH": tool}).stderr
    ranges = re.findall(r"push (.*)\npop\n", lines)
    assert ranges[:6] == ["zero", "zero", "add", "add", "download", "wait"]
    assert len(ranges) == lines.count("\n") / 2


def test_a_missing_tool_is_only_a_warning():
    result = command("eval", "1", env={"NVTX_INJECTION64_PATH": "/nonexistent/tool.so"})
    assert (result.returncode, result.stdout) == (0, "1\n")
    assert "names no NVTX tool" in result.stderr


@pytest.mark.gpu
def test_kernels_get_line_information_only_under_a_profiler(ctx, monkeypatch):
    assert ".loc\t" not in ctx.buildkernel(SOURCE, "add").ptx
    monkeypatch.setenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR", "/nonexistent")
    for options in [], ["-lineinfo"]:
        assert ".loc\t" in ctx.buildkernel(SOURCE, "add", options=options).ptx
