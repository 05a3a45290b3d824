"""The disk cache. A new context shares nothing else with earlier ones, so it stands for a rerun."""

import contextlib
import fcntl
import os
import signal
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from command import run_command
from locations import COMMAND

import polykern as pk

pytestmark = pytest.mark.usefixtures("cache_dir")

KERNEL = "__global__ void k(int *x) { *x = VALUE; }\n"
SLOW = "#include <cuda_fp16.h>\n#include <cuda/std/tuple>\n"
CHILD = """
import sys, polykern as pk
with pk.Context() as ctx:
    x = ctx.eval("int[1]")
    ctx.buildkernel(sys.argv[1], sys.argv[2])(1, 1)(x)
    print(x[0], ctx.stats()["compiles"], "libnvrtc" in open("/proc/self/maps").read())
"""
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def storing(value):
    return KERNEL.replace("VALUE", str(value))


@pytest.fixture
def build(ctx):
    """Runs a kernel in a new context, and gives its result and the number of compiles."""

    def run(source, name="k", settings=(), **keywords):
        with pk.Context(backend=ctx.backend, **dict(settings)) as context:
            x = context.eval("int[1]")
            context.buildkernel(source, name, **keywords)(1, 1)(x)
            return x[0], context.stats()["compiles"]

    return run


@pytest.fixture
def child(run_python):
    def run(source, name="k", **options):
        done = run_python("-c", CHILD, source, name, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def start():
    """Starts `polykern eval` on a build, on the CPU, and ends whatever is left of it."""
    with contextlib.ExitStack() as stack:

        def run(source):
            script = f'buildkernel("{source.encode("unicode_escape").decode()}", "k"); 1'
            arguments = [COMMAND, "eval", "--backend=cpu", script]
            process = stack.enter_context(subprocess.Popen(arguments, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return process

        yield run


def entries(folder):
    return set(folder.glob("*.pkunit"))


def command(*arguments):
    done = run_command(*arguments)
    return done.returncode, done.stdout + done.stderr


def wait_for_compiler(process):
    """NVRTC is loaded only by the holder of the claim."""
    deadline = time.monotonic() + 60
    while "libnvrtc" not in Path(f"/proc/{process.pid}/maps").read_text():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


# ---- Hits and misses ----


def test_template_kernel_in_a_second_process_needs_no_nvrtc(child):
    source = "#include <cuda_fp16.h>\ntemplate <int N> __global__ void k(int *x) { *x = N; }"
    assert child(source, "k<7>") == "7 1 True"
    assert child(source, "k<7>") == "7 0 False"
    assert child(source, "k<8>") == "8 1 True"


def test_kernel_from_the_cache_still_checks_its_arguments(ctx, build):
    build(storing(1))
    kernel = ctx.buildkernel(storing(1), "k")
    assert ctx.stats()["compiles"] == 0
    with pytest.raises(TypeError, match="float"):
        kernel(1, 1)(ctx.eval("float[1]"))


def test_source_and_options_are_in_the_key(build):
    assert [build(storing(n)) for n in (1, 2, 1)] == [(1, 1), (2, 1), (1, 0)]
    assert [build(KERNEL, options=[f"-DVALUE={n}"]) for n in (3, 4, 3)] == [(3, 1), (4, 1), (3, 0)]


def test_another_nvrtc_or_other_toolkit_headers_compile_again(build, child, tmp_path):
    build(storing(0))
    maps = Path("/proc/self/maps").read_text().splitlines()
    nvrtc = Path(next(line[line.index("/") :] for line in maps if "/libnvrtc.so" in line))
    (tmp_path / "lib").mkdir()
    for library in nvrtc.parent.glob("libnvrtc*"):
        (tmp_path / "lib" / library.name).symlink_to(library)
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "cuda_fp16.h").write_text('#include "inner.h"\n')
    source, env = "#include <cuda_fp16.h>\n" + KERNEL, {"POLYKERN_CUDA_PATH": str(tmp_path)}
    for value in (1, 2):
        (tmp_path / "new.h").write_text(f"#define VALUE {value}\n")
        (tmp_path / "new.h").replace(tmp_path / "include" / "inner.h")
        assert child(source, env=env) == f"{value} 1 True"
        assert child(source, env=env) == f"{value} 0 False"
    assert child(storing(0), env=env) == "0 1 True"


def test_nvrtc_that_does_not_load_is_passed_over(build, child, tmp_path):
    build(storing(1))
    (tmp_path / "lib").mkdir()
    for major in (12, 13):
        (tmp_path / "lib" / f"libnvrtc.so.{major}").write_text("no library")
    path = f"{tmp_path}:{os.environ.get('POLYKERN_CUDA_PATH', '')}"
    assert child(storing(1), env={"POLYKERN_CUDA_PATH": path}) == "1 0 True"


def test_failed_build_leaves_nothing(build, cache_dir):
    with pytest.raises(pk.CompileError):
        build(KERNEL)
    assert not list(cache_dir.iterdir())


# ---- Headers ----


@pytest.mark.parametrize(
    "outer",
    [
        '#include "inner.h"',
        '#if __CUDA_ARCH__ > 0\n#include "inner.h"\n#endif',
        "#define Q(x) #x\n#define IN(x) Q(x.h)\n#include IN(inner)",
    ],
)
def test_nested_header_edited_gives_the_new_result(build, tmp_path, outer):
    (tmp_path / "outer.h").write_text(outer + "\n")
    source = "#include <outer.h>\n" + KERNEL
    for value in (1, 2):
        for compiles in (1, 0):
            (tmp_path / "inner.h").write_text(f"#define VALUE {value}\n")
            assert build(source, include_dirs=[str(tmp_path)]) == (value, compiles)


def test_header_whose_name_cannot_be_worked_out_is_never_stale(build, tmp_path):
    source = "#define Q(...) #__VA_ARGS__\n#include Q(a.h)\n" + KERNEL
    for value in (1, 2):
        (tmp_path / "a.h").write_text(f"#define VALUE {value}\n")
        assert build(source, include_dirs=[str(tmp_path)]) == (value, 1)


def test_new_header_that_shadows_another_is_noticed(build, tmp_path):
    folders = [tmp_path / "first", tmp_path / "second"]
    for value in (1, 0):
        folders[value].mkdir()
        (folders[value] / "a.h").write_text(f"#define VALUE {value}\n")
        assert build("#include <a.h>\n" + KERNEL, include_dirs=[*map(str, folders)]) == (value, 1)


def test_new_header_that_shadows_one_inside_the_toolkit_is_noticed(build, tmp_path):
    source = "#include <cuda/std/cstdint>\n" + storing(1)
    assert build(source, include_dirs=[str(tmp_path)]) == (1, 1)
    (tmp_path / "nv").mkdir()
    (tmp_path / "nv" / "target").write_text("#error shadowed\n")
    with pytest.raises(pk.CompileError, match="shadowed"):
        build(source, include_dirs=[str(tmp_path)])


def test_relative_include_folder_follows_the_working_directory(build, tmp_path, monkeypatch):
    for value in (1, 2):
        folder = tmp_path / str(value) / "inc"
        folder.mkdir(parents=True)
        (folder / "a.h").write_text(f"#define VALUE {value}\n")
        monkeypatch.chdir(folder.parent)
        assert build("#include <a.h>\n" + KERNEL, include_dirs=["inc"]) == (value, 1)


def test_header_edited_during_the_compile_poisons_nothing(build, tmp_path, cache_dir):
    header, done = tmp_path / "a.h", threading.Event()
    source = f'{SLOW}#include "{header}"\n{KERNEL}'

    def keep_editing():
        value = 0
        while not done.wait(0.005):
            value += 1
            (tmp_path / "new.h").write_text(f"#define VALUE {value}\n")
            (tmp_path / "new.h").replace(header)
        return value

    header.write_text("#define VALUE 0\n")
    with ThreadPoolExecutor() as pool:
        last = pool.submit(keep_editing)
        try:
            build(source)
        finally:
            done.set()
    assert not entries(cache_dir)
    assert build(source) == (last.result(), 1)


# ---- Many processes ----


def test_of_32_processes_one_compiles(run_python, cache_dir):
    program = """
import os, sys, polykern as pk
gate, opener = os.pipe()
for _ in range(32):
    if os.fork() == 0:
        os.close(opener)
        ctx = pk.Context(backend="cpu")
        x = ctx.eval("int[1]")
        os.read(gate, 1)
        ctx.buildkernel(sys.argv[1], "k")(1, 1)(x)
        os.write(1, f"{x[0]}:{ctx.stats()['compiles']} ".encode())
        os._exit(0)
os.close(opener)
for _ in range(32):
    os.wait()
"""
    done = run_python("-W", "ignore", "-c", program, SLOW + storing(5))
    assert sorted(done.stdout.split()) == ["5:0"] * 31 + ["5:1"], done.stderr
    assert sorted(path.suffix for path in cache_dir.iterdir()) == [".pksize", ".pkunit"]


def test_killed_compiler_does_not_block_the_rest(start, cache_dir):
    first = start(SLOW + storing(1))
    wait_for_compiler(first)
    first.send_signal(signal.SIGSTOP)
    rest = [start(SLOW + storing(1)) for _ in range(3)]
    time.sleep(0.5)
    assert all("libnvrtc" not in Path(f"/proc/{p.pid}/maps").read_text() for p in rest)
    first.kill()
    assert [p.communicate(timeout=60)[0] for p in rest] == [b"1\n"] * 3
    assert len(entries(cache_dir)) == 1 and not list(cache_dir.glob("*.pklock"))


def test_reader_of_a_replaced_entry_keeps_the_old_one_whole(build, tmp_path, cache_dir):
    source = f'#include "{tmp_path}/a.h"\n{KERNEL}'
    (tmp_path / "a.h").write_text("#define VALUE 1\n")
    build(source)
    (entry,) = entries(cache_dir)
    before = entry.read_bytes()
    with entry.open("rb") as reader:
        (tmp_path / "a.h").write_text("#define VALUE 2\n")
        build(source)
        assert reader.read() == before != entry.read_bytes()


# ---- Damage and trust ----


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: b"", id="empty"),
        pytest.param(lambda data: data[: len(data) // 2], id="half"),
        pytest.param(lambda data: data[:-1], id="short"),
        pytest.param(lambda data: data + b"\0", id="long"),
        pytest.param(lambda data: flipped(data, 8), id="version"),
        pytest.param(lambda data: flipped(data, 39), id="size"),
        pytest.param(lambda data: flipped(data, data.index(b"123456")), id="code"),
    ],
)
def test_damaged_entry_is_rebuilt(build, cache_dir, damage):
    build(storing(123456))
    (entry,) = entries(cache_dir)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [build(storing(123456)) for _ in range(2)] == [(123456, 1), (123456, 0)]


def test_entry_under_another_name_is_not_used(build, cache_dir):
    build(storing(1))
    (first,) = entries(cache_dir)
    build(storing(2))
    (second,) = entries(cache_dir) - {first}
    first.replace(second)
    assert build(storing(2)) == (2, 1)


def test_cache_is_private_whatever_the_umask(child, cache_dir):
    child(storing(1), umask=0)
    assert stat.S_IMODE(cache_dir.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in cache_dir.iterdir()} == {0o600}


EXPOSURES = [
    pytest.param(lambda path: path.chmod(0o770), id="group"),
    pytest.param(lambda path: path.chmod(0o707), id="others"),
    pytest.param(lambda path: os.chown(path, 12345, -1), id="owner", marks=as_root),
]


@pytest.mark.parametrize("expose", EXPOSURES)
def test_folder_that_another_user_controls_is_not_used(build, run_python, cache_dir, expose):
    build(storing(1))
    expose(cache_dir)
    done = run_python("-c", CHILD, storing(1), "k")
    assert done.stdout == "1 1 True\n" and "not trusted" in done.stderr
    assert "not trusted" in command("cache")[1]
    assert command("cache", "clear")[0] == 1 and entries(cache_dir)


@pytest.mark.parametrize("expose", EXPOSURES)
def test_entry_that_another_user_controls_is_rebuilt(build, cache_dir, expose):
    build(storing(1))
    expose(*entries(cache_dir))
    assert [build(storing(1)) for _ in range(2)] == [(1, 1), (1, 0)]


def test_link_or_pipe_in_place_of_an_entry_is_replaced(build, cache_dir, tmp_path):
    build(storing(1))
    (entry,) = entries(cache_dir)
    entry.symlink_to(entry.replace(tmp_path / "moved"))
    assert build(storing(1)) == (1, 1)
    entry.unlink()
    os.mkfifo(entry)
    assert build(storing(1)) == (1, 1) and entry.is_file()


# ---- Where it is ----


def test_default_folder_follows_xdg_and_then_home(build, tmp_path, monkeypatch):
    monkeypatch.delenv("POLYKERN_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    for xdg, folder in [(tmp_path / "é x", "é x/polykern"), ("relative", ".cache/polykern")]:
        monkeypatch.setenv("XDG_CACHE_HOME", str(xdg))
        build(storing(1))
        assert len(entries(tmp_path / folder)) == 1


def test_no_home_only_loses_the_caching(build, tmp_path, monkeypatch, capfd):
    for name in ("POLYKERN_CACHE_DIR", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    assert [build(storing(1)) for _ in range(2)] == [(1, 1)] * 2
    assert not list(tmp_path.iterdir()) and capfd.readouterr().err == ""
    assert "set HOME" in command("cache")[1]


def test_folder_that_cannot_be_made_only_loses_the_caching(build, tmp_path):
    (tmp_path / "file").touch()
    settings = {"cache_dir": tmp_path / "file" / "cache"}
    assert [build(storing(1), settings=settings) for _ in range(2)] == [(1, 1)] * 2


def test_read_only_folder_still_serves_its_entries(build, cache_dir):
    build(storing(1))
    cache_dir.chmod(0o500)
    if os.access(cache_dir, os.W_OK):
        pytest.skip("root can write anywhere")
    assert [build(storing(n)) for n in (1, 2, 2)] == [(1, 0), (2, 1), (2, 1)]
    assert "cannot write" in command("cache")[1]


def test_no_space_for_an_entry_only_loses_the_caching(cache_dir):
    script = f'buildkernel("{storing(1).strip()}", "k"); 1'
    limited = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", COMMAND, "eval", "--backend=cpu", script]
    # ThreadSanitizer crashes sh if preloaded, and writes a file unless it has nowhere to put it.
    environment = {**os.environ, "LD_PRELOAD": "", "TMPDIR": str(cache_dir / "absent")}
    # So does a build that counts lines, which then complains on a stderr that may be a file.
    environment["GCOV_PREFIX"] = os.devnull
    assert subprocess.check_output(limited, env=environment, stderr=subprocess.PIPE) == b"1\n"
    assert not entries(cache_dir)


def test_cache_that_is_off_is_neither_read_nor_written(build, cache_dir):
    assert build(storing(1), settings={"cache": "off"}) == (1, 1) and not cache_dir.exists()
    build(storing(1))
    assert build(storing(1), settings={"cache": "off"}) == (1, 1)


def test_relative_folder_stays_where_it_was(ctx, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pk.Context(backend=ctx.backend, cache_dir="a/b") as context:
        monkeypatch.chdir(tmp_path.parent)
        context.buildkernel(storing(1), "k")
    assert len(entries(tmp_path / "a" / "b")) == 1


# ---- Its size ----


def test_least_recently_used_entry_goes_first(build, cache_dir):
    build(storing(1))
    limit = {"cache_limit": int(3.6 * entries(cache_dir).pop().stat().st_size)}
    assert [build(storing(n), settings=limit)[1] for n in (2, 3, 1, 4)] == [1, 1, 0, 1]
    assert sum(entry.stat().st_size for entry in entries(cache_dir)) <= limit["cache_limit"]
    assert [build(storing(n), settings=limit)[1] for n in (1, 3, 4, 2)] == [0, 0, 0, 1]


def test_limit_holds_when_the_tally_is_damaged(build, cache_dir):
    for n in (1, 2, 3):
        build(storing(n))
    (cache_dir / "tally-1.pksize").write_bytes(bytes(16))
    build(storing(4), settings={"cache_limit": int(1.5 * entries(cache_dir).pop().stat().st_size)})
    assert len(entries(cache_dir)) == 1 and build(storing(4)) == (4, 0)


def test_entry_over_the_limit_is_not_kept(build, cache_dir):
    assert build(storing(1), settings={"cache_limit": 100}) == (1, 1) and not entries(cache_dir)


@pytest.mark.parametrize(
    ("given", "size"), [("0", 0), (5000, 5000), ("64k", 2**16), ("3MB", 3 * 2**20), ("2GiB", 2**31)]
)
def test_limit_takes_units(given, size):
    with pk.Context(backend="cpu", cache_limit=given) as context:
        assert context.eval("TOOLS::cacheinfo().limit") == size


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("cache_limit", bad) for bad in ("", "-1", "1.5G", "G", "1X", "9999999T", "9" * 30)),
        ("cache_dir", ""),
        pytest.param("cache_dir", "x" * 5000, id="long"),
    ],
)
def test_bad_value_names_its_option(name, value):
    with pytest.raises(ValueError, match=name):
        pk.Context(backend="cpu", **{name: value})


# ---- The command ----


def test_command_shows_the_cache_and_does_not_create_it(build, cache_dir):
    empty = f"Folder:  {cache_dir}\nEntries: 0\nSize:    0 bytes\nLimit:   1.0 GiB\n"
    assert command("cache") == (0, empty)
    assert command("cache", "clear") == (0, f"Removed 0 entries (0 bytes) from {cache_dir}\n")
    assert not cache_dir.exists()
    build(storing(1))
    assert "Entries: 1\n" in command("cache")[1]
    assert command("cache", "purge") == (
        2,
        "polykern: cache takes 'clear' or nothing, not 'purge'\nSee 'polykern --help'.\n",
    )


def test_clearing_removes_only_our_own_files(build, cache_dir):
    build(storing(1))
    key = "0123456789abcdef" * 2
    for name in (f"{key}.pktemp", f"{key}.pklock"):
        (cache_dir / name).touch(0o600)
    kept = {"notes.txt", "mine.pkunit", key, f"{key}.pkunit.bak", f"{key[::-1]}.pklock"}
    for name in kept:
        (cache_dir / name).touch(0o600)
    (cache_dir / f"{key}.pkunit").mkdir()
    with (cache_dir / f"{key[::-1]}.pklock").open() as claim:
        fcntl.flock(claim, fcntl.LOCK_EX)
        assert command("cache", "clear")[1].startswith("Removed 1 entry ")
    assert {path.name for path in cache_dir.iterdir()} == kept | {f"{key}.pkunit"}
    assert build(storing(1)) == (1, 1)
