"""What was public once stays as it was. test_library.py ties the header to the exports."""

import shutil
import subprocess

import pytest
from locations import ROOT

pytest.importorskip("elftools")
import abi


def broken_facts(include):
    return set(abi.baseline_facts()) - set(abi.current_facts(include))


def test_every_fact_of_the_baseline_still_holds():
    assert not broken_facts(abi.INCLUDE)


def test_all_that_is_public_is_in_the_baseline():
    new = set(abi.current_facts()) - set(abi.baseline_facts())
    assert not new, "if these are meant to last for ever, run tests/python/abi.py"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the history")
@pytest.mark.parametrize("name", [abi.BASELINE.name, "format1.pkb"])
def test_no_commit_changed_or_removed_what_was_promised(name):
    def git(*arguments):
        return subprocess.check_output(["git", "-c", "safe.directory=*", *arguments], cwd=ROOT)

    path = f"tests/data/{name}"
    for commit in git("log", "--format=%H", "--", path).decode().split():
        assert (ROOT / path).read_bytes().startswith(git("show", f"{commit}:{path}")), commit


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("PK_ERR_IO = 11", "PK_ERR_IO = 15", "PK_ERR_IO"),
        ("PK_API pk_status pk_close", "PK_API void pk_close", "pk_close"),
        ("int64_t index, pk_value *out);\nPK", "int index, pk_value *out);\nPK", "pk_get"),
        ("int64_t start, count, step;", "int64_t start, step, count;", "pk_range.count"),
        ("int64_t start, count, step;", "int64_t start, count, step, more;", "pk_range: 24"),
        ("bool (*interrupted)(void *user)", "bool (*interrupted)(void)", "pk_hooks.interrupted"),
        ("} pk_hooks;", "int more; } pk_hooks;", None),
        ("PK_ERR_HOST = 14", "PK_ERR_MORE = 99, PK_ERR_HOST = 14", None),
    ],
)
def test_a_break_is_noticed_and_growth_is_not_one(tmp_path, old, new, broken):
    header = shutil.copytree(abi.INCLUDE, tmp_path / "include") / "polykern.h"
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))
    found = broken_facts(header.parent)
    assert any(broken in fact for fact in found) if broken else not found
