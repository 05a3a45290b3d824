"""The manual's examples print what it says, and its links lead somewhere.

CONTRIBUTING.md explains how a page marks its examples.
"""

import doctest
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy_cases
import pytest
from command import run_command
from locations import COMMAND, ROOT

import polykern as pk

FENCED = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)
FOLDERS = "benchmarks bindings cmake docs examples include parser runtime tests"
SOURCES = [
    path
    for pattern in ["*", *(f"{folder}/**/*" for folder in FOLDERS.split())]
    for path in sorted(ROOT.glob(pattern))
    if path.is_file() and "__pycache__" not in path.parts
]
PAGES = [path for path in SOURCES if path.suffix == ".md"]
# The pages on benchmarks are left out, since their commands run for minutes.
FOR_USERS = [
    ROOT / "README.md",
    *(
        page
        for page in PAGES
        if page.parent.name in ("guide", "reference")
        and page.stem not in ("benchmarks", "performance")
    ),
]


class Block(NamedTuple):
    language: str
    marks: dict[str, str]
    text: str


def read(path):
    return path.read_text(encoding="utf-8", errors="replace")


def name_of(path):
    return str(path.relative_to(ROOT))


def blocks_of(page):
    for info, text in FENCED.findall(read(page)):
        language, *marks = info.split() or [""]
        yield Block(language, dict(mark.partition("=")[::2] for mark in marks), text)


def assert_matches(printed, promised):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    if not doctest.OutputChecker().check_output(promised, printed, flags):
        pytest.fail(f"The page says:\n{promised}\nThe example printed:\n{printed}", pytrace=False)


def check_session(session, folder, backend):
    """Runs each command of a console block, and types what follows a prompt into it."""
    environment = {
        **os.environ,
        "PATH": f"{COMMAND.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "POLYKERN_BACKEND": backend,
    }
    prompted = re.compile(r"^pk> .*\n(?:\.\.\. .*\n)*", re.MULTILINE)
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        command, _, rest = step.partition("\n")
        result = subprocess.run(
            command,
            shell=True,
            input=re.sub(r"(?m)^.{4}", "", "".join(prompted.findall(rest))),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            cwd=folder,
            env=environment,
            timeout=120,
            check=False,
        )
        assert result.returncode == 0, result.stdout
        assert_matches(result.stdout, prompted.sub("", rest))


def python_program(blocks, backend):
    """The Python blocks that can run here, joined, and the text that they promise to print."""
    program, promised, runs = "", "", False
    for language, marks, text in blocks:
        if language == "python":
            runs = ("gpu" not in marks or backend == "cuda") and (
                "needs" not in marks or importlib.util.find_spec(marks["needs"])
            )
        if language == "python" and runs:
            program += text
            for comment in re.findall(r"^ *print\(.*\)  # (.*\n)", text, re.MULTILINE):
                promised += "...\n" if comment.startswith("such as ") else comment
        elif language == "output" and runs:
            promised += "...\n" if "varies" in marks else text
    return program, promised


@pytest.fixture(scope="module")
def backend():
    with pk.Context() as context:
        return context.backend


@pytest.mark.parametrize(
    "page",
    [p for p in FOR_USERS if any(b.language in ("python", "console") for b in blocks_of(p))],
    ids=name_of,
)
def test_the_examples_print_what_the_page_says(page, backend, run_python, tmp_path):
    for language, marks, text in blocks_of(page):
        if "file" in marks:
            (tmp_path / marks["file"]).parent.mkdir(exist_ok=True)
            (tmp_path / marks["file"]).write_text(text)
        elif language == "console":
            check_session(text, tmp_path, backend)
    program, promised = python_program(blocks_of(page), backend)
    if program:
        result = run_python("-c", program, cwd=tmp_path)
        assert (result.returncode, result.stderr) == (0, "")
        assert_matches(result.stdout, promised)


def prose_of(page):
    return FENCED.sub("", read(page))


def resolves(folder, target):
    """Whether the file exists and, if the target names a heading, has that heading."""
    name, _, anchor = target.partition("#")
    if not anchor or not (folder / name).is_file():
        return (folder / name).exists()
    headings = re.findall(r"^#+ (.*)", prose_of(folder / name), re.MULTILINE)
    return anchor in (re.sub(r"[^\w -]", "", text).replace(" ", "-").lower() for text in headings)


def test_every_link_resolves():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
        if "://" not in target
    ]
    assert len(links) > 100
    broken = [
        f"{name_of(page)}: {target}"
        for page, target in links
        if not resolves(page.parent, page.name + target if target[0] == "#" else target)
    ]
    assert not broken, "\n".join(broken)


def test_every_page_that_a_source_names_exists():
    broken = [
        f"{name_of(path)}: {target}"
        for path in SOURCES
        for target in re.findall(r"(?<![\w/])docs/[\w/-]+\.\w+(?:#[\w-]+)?", read(path))
        if not resolves(ROOT, target)
    ]
    assert not broken, "\n".join(broken)


def test_every_source_that_the_manual_names_exists():
    known = {path.name for path in SOURCES}
    missing = []
    for page in [ROOT / "CONTRIBUTING.md", *FOR_USERS]:
        text = prose_of(page)
        paths = re.findall(r"`((?:benchmarks|bindings|examples|runtime|tests)/[\w./-]*)`", text)
        missing += [path for path in paths if not (ROOT / path).exists()]
        missing += set(re.findall(r"`(test_\w+\.py|\w+_test\.c)`", text)) - known
    assert not missing


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    listed = {docs / target for target in re.findall(r"\]\((.*?)\)", read(docs / "README.md"))}
    assert not {page for page in PAGES if page.parent.parent == docs} - listed


def test_the_reference_lists_every_elementwise_function():
    builtins = run_command("eval", "--backend=cpu", "help()").stdout
    functions = re.findall(r"(\w+) +\(a, .*for each element, gives", builtins)
    section = read(ROOT / "docs/reference/operations.md").split("## Element by element")[1]
    table = section[section.index("|") :].split("\n\n")[0]
    assert sorted(" ".join(re.findall(r"`(.*?)`", table)).replace("/", " ").split()) == sorted(
        functions
    )


def test_the_reference_names_every_array_function():
    """A member of a namespace needs its two names on one page."""
    pages = [
        set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", FENCED.sub("", read(page))))))
        for page in (ROOT / "docs/reference").glob("*.md")
    ]
    functions = numpy_cases.array_functions()
    missing = set()
    for name in functions:
        parts = name.split(".")
        if "for each element" in functions.get(parts[0], ""):  # These all have the same members.
            parts = parts[-1:]
        if not any(words.issuperset(parts) for words in pages):
            missing.add(".".join(parts))
    assert " ".join(sorted(missing)) == ""
