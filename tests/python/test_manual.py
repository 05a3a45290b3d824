"""The examples of docs/python.md run, in order, and print what their comments say."""

import importlib.util
import re

import pytest
from locations import ROOT

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("with_torch", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_examples_print_what_they_say(run_python, with_torch):
    if with_torch and not importlib.util.find_spec("torch"):
        pytest.skip("needs torch")
    program = "".join(code for code in EXAMPLES if with_torch or "import torch" not in code)
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", program, re.MULTILINE)
    result = run_python("-c", program)
    assert (result.returncode, result.stderr) == (0, "")
    assert promised and result.stdout.splitlines() == promised
