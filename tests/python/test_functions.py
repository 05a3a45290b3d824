"""Array functions give NumPy's shapes, types and values. numpy_cases/ has a case for each.

FUNCTION_EXAMPLES=200 draws more arguments.
"""

import importlib
import operator
import os
import pkgutil
import re
from pathlib import Path

import numpy as np
import numpy_cases
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from test_operations_against_numpy import EXACT, REDUCTIONS, ROUNDED

import polykern as pk

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

for module in pkgutil.iter_modules(numpy_cases.__path__):
    importlib.import_module(f"numpy_cases.{module.name}")


def on_device(cu, value):
    if isinstance(value, (list, tuple)):
        return type(value)(on_device(cu, item) for item in value)
    if isinstance(value, dict):
        return {name: on_device(cu, item) for name, item in value.items()}
    if not isinstance(value, np.ndarray):
        return value
    if not value.ndim:
        return cu.array(value.reshape(1)).reshape(())
    if value.strides[-1] >= 0:
        return cu.array(value)
    view = cu.array(np.ones((*value.shape[:-1], 2 * value.shape[-1]), value.dtype))[..., ::-2]
    view[...] = value
    return view


def assert_matches(ours, theirs, tolerance):
    if isinstance(theirs, (list, tuple)):
        assert isinstance(ours, (list, tuple))
        assert isinstance(ours, tuple) or not isinstance(theirs, tuple)
        for mine, other in zip(ours, theirs, strict=True):
            assert_matches(mine, other, tolerance)
        return
    if isinstance(theirs, np.ndarray) and theirs.ndim:
        assert isinstance(ours, pk.Array)
    if isinstance(ours, pk.Array):
        assert ours.dtype == np.asarray(theirs).dtype
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape
    if tolerance and theirs.dtype.kind in "fc":
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        assert_allclose(ours, theirs, 0, tolerance * np.finfo(theirs.dtype).eps * largest)
    else:
        assert_array_equal(ours, theirs)


def plain_call(xp, name, *args, **keywords):
    return operator.attrgetter(name)(xp)(*args, **keywords)


@pytest.mark.parametrize(
    "case", numpy_cases.CASES, ids=lambda case: f"{case.draw.__name__}-{case.name}"
)
@settings(
    max_examples=int(os.environ.get("FUNCTION_EXAMPLES", "12")),
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_matches_numpy(cu, case, data):
    args, keywords = case.draw(data.draw, case.name)
    run = case.run or plain_call
    ours = run(cu, case.name, *on_device(cu, args), **on_device(cu, keywords))
    if case.reference:
        theirs = case.reference(case.name, *args, **keywords)
    else:
        theirs = run(np, case.name, *args, **keywords)
    assert_matches(ours, theirs, case.tolerance)


# Functions whose results are not NumPy's arrays. The file must use each name that matches.
TESTED_ELSEWHERE = {
    "test_indexing.py": r".*\.at",
    "test_operations_against_numpy.py": "erf|fuse|where",
    "test_random.py": "random.*",
    "test_types.py": "can_cast|finfo|iinfo|isdtype|promote_types|result_type",
}


def test_every_function_is_tested():
    functions = numpy_cases.array_functions()
    names = [case.name.lstrip(".") for case in numpy_cases.CASES] + EXACT + ROUNDED + REDUCTIONS
    for file, pattern in TESTED_ELSEWHERE.items():
        words = re.findall(r"\w+", Path(__file__).with_name(file).read_text())
        names += [n for n in functions if re.fullmatch(pattern, n) and n.split(".")[-1] in words]
    names += ["Texture", "Surface", "TensorMap"]  # These only describe an array, to a kernel.
    tested = {functions.get(name) for name in names}
    assert "zeros" in functions
    assert " ".join(name for name, row in functions.items() if row not in tested) == ""
