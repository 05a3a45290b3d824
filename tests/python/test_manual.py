"""The examples of the manual run, in order, and print what their comments say."""

import importlib.util
import re

import pytest
from locations import ROOT


def assert_prints_what_it_says(run_python, page, leaving_out=None):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guide" / page).read_text(), re.DOTALL)
    program = "".join(code for code in examples if not leaving_out or leaving_out not in code)
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", program, re.MULTILINE)
    result = run_python("-c", program)
    assert (result.returncode, result.stderr) == (0, "")
    assert promised and result.stdout.splitlines() == promised


@pytest.mark.parametrize("with_torch", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_python_examples(run_python, with_torch):
    if with_torch and not importlib.util.find_spec("torch"):
        pytest.skip("needs torch")
    assert_prints_what_it_says(run_python, "python.md", None if with_torch else "import torch")


def test_scaling_examples(run_python):
    if not importlib.util.find_spec("distributed"):
        pytest.skip("needs Dask")
    assert_prints_what_it_says(run_python, "scaling.md")
