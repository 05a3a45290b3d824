"""Runs the cases that every host language shares. tests/conformance/README.md has the format."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import polykern as pk


class Thrown(Exception):
    pass


ERRORS = {
    "syntax": pk.ParseError,
    "name": (pk.UndefinedError, pk.MemberError),
    "type": pk.ArgumentTypeError,
    "value": pk.ArgumentValueError,
    "index": pk.BoundsError,
    "memory": pk.OutOfMemoryError,
    "compile": pk.CompileError,
    "driver": pk.DriverError,
    "fault": pk.FaultError,
    "state": pk.StateError,
    "io": pk.FileError,
    "unsupported": pk.UnsupportedError,
    "host": Thrown,
}


def same(actual, expected):
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            same(*pair)
    elif isinstance(expected, float) and math.isnan(expected):
        assert math.isnan(actual)
    else:
        assert actual == expected
        assert isinstance(actual, bool) == isinstance(expected, bool)


def key(indices):
    return indices[0] if len(indices) == 1 else tuple(indices)


def selection(subscripts):
    return key([slice(None) if each is None else each for each in subscripts])


def as_slice(start, count, step):
    stop = start + count * step
    return slice(start, stop if stop >= 0 else None, step)


class Runner:
    def __init__(self, context):
        self.context = context
        self.variables = {"CU": context.eval("CU")}

    def evaluate(self, expression):
        match expression:
            case str() if expression.startswith("$"):
                return self.variables[expression[1:]]
            case dict():
                return {name: self.evaluate(value) for name, value in expression.items()}
            case ["int", text]:
                return int(text)
            case ["float", text]:
                return float(text)
            case ["let", name, value]:
                self.variables[name] = self.evaluate(value)
            case ["slice", array, *ranges]:
                return self.evaluate(array)[key([as_slice(*each) for each in ranges])]
            case ["function", names, body]:
                return lambda *arguments: self.bind(names, arguments).evaluate(body)
            case ["repeat", name, count, *steps]:
                for turn in range(count):
                    for step in steps:
                        self.bind([name], [turn]).evaluate(step)
            case ["fails", kind, fragment, step]:
                with pytest.raises(ERRORS[kind]) as caught:
                    self.evaluate(step)
                assert fragment in str(caught.value)
            case [operation, *operands]:
                return self.apply(operation, *map(self.evaluate, operands))
            case _:
                return expression

    def bind(self, names, values):
        self.variables.update(zip(names, values, strict=True))
        return self

    def apply(self, *operation):
        match operation:
            case ["text", *lines]:
                return "\n".join(lines)
            case ["list" | "positions", *items]:
                return items
            case ["position", number]:
                return number
            case ["complex", real, imaginary]:
                return complex(real, imaginary)
            case ["eval", source]:
                return self.context.eval(source)
            case ["call", function, *arguments]:
                return function(*arguments)
            case ["keywords", function, record, *arguments]:
                return function(*arguments, **record)
            case ["member", value, name]:
                return getattr(value, name)
            case ["invoke", value, name, *arguments]:
                return getattr(value, name)(*arguments)
            case ["length", sequence]:
                return len(sequence)
            case ["get", sequence, *indices]:
                return sequence[key(indices)]
            case ["set", array, *indices, item]:
                array[key(indices)] = item
            case ["assign", array, source]:
                array[...] = source
            case ["select", array, *subscripts]:
                return array[selection(subscripts)]
            case ["store", array, source, *subscripts]:
                array[selection(subscripts)] = source
            case ["items", sequence]:
                return list(sequence)
            case ["write", array, dtype, *numbers]:
                array.copyFrom(np.array(numbers, dtype))
            case ["read", array, dtype]:
                dense = np.empty(len(array), dtype)
                array.copyTo(dense)
                return dense.tolist()
            case ["throw", message]:
                raise Thrown(message)
            case ["synchronize"]:
                self.context.synchronize()
            case ["stat", name]:
                return self.context.stats()[name]
            case ["close"]:
                self.context.close()
            case ["same", actual, expected]:
                same(actual, expected)
            case _:
                pytest.fail(f"unknown operation {operation}")


def cases():
    paths = sorted((Path(__file__).parents[1] / "conformance" / "cases").glob("*.json"))
    assert paths
    for path in paths:
        suite = json.loads(path.read_text(encoding="utf-8"))
        assert suite["version"] == 1
        for case in suite["cases"]:
            yield pytest.param(case, id=f"{path.stem}: {case['name']}")


@pytest.mark.parametrize("case", list(cases()))
def test_conformance(case):
    with pk.Context(**case.get("options", {})) as context:
        runner = Runner(context)
        for step in case["steps"]:
            print(step)  # pytest shows these if the case fails, and the last is to blame
            runner.evaluate(step)
