"""Every instruction form gives what a real GPU gave: bit for bit, but for what is stated here.

All NaNs count as equal. docs/internals/cpu-backend.md tells how to record the answers anew.
"""

import functools
import re

import numpy as np
import pytest
from isa import answers
from isa.values import FLOATS, width

recorded = functools.cache(answers.load)


def columns(form, answer):
    """A form's results, each as a column of bits."""
    rows, found = answers.inputs_of(form).shape[1], []
    for kind in form.results:
        found.append(np.frombuffer(answer, f"<u{width(kind) // 8}", rows))
        answer = answer[found[-1].nbytes :]
    return found


def numbers(bits, kind):
    """The floats in a column, with a pair's two side by side."""
    kind = kind.rpartition(".")[2]
    bits = bits.astype(f"<u{width(kind) // 8}")
    if kind.startswith("bf16"):
        bits, kind = bits.view("<u2").astype("<u4") << 16, "f32"
    return bits.view(f"<f{width(kind.removesuffix('x2')) // 8}").astype(np.float64)


def allowance(form, kind, expected):
    """How far each result may be from the GPU's. The bounds follow the PTX manual's."""
    code = form.code.split()[0]
    exponent_bits, fraction_bits = FLOATS[kind.removesuffix("x2")]
    smallest = 2.0 ** (2 - 2 ** (exponent_bits - 1))
    ulp = np.maximum(abs(expected), smallest) * 2.0**-fraction_bits
    inputs = answers.inputs_of(form)
    if "mma" in code:
        # Tensor cores cut each term short by the largest one's exponent.
        exact = kind != "f32" or form.inputs[0].startswith("small")
        return 0 if exact else 4 * ulp + 2.0**-16
    if re.match(r"(sin|cos)\.", code):
        return 2.0**-21 * np.maximum(abs(numbers(inputs[0], kind)), 1)
    if code.startswith("lg2"):
        return 2 * ulp + 2.0**-22
    if code == "tanh.approx.f32":
        return 2.0**-11 * abs(expected)
    if code.endswith("approx.ftz.f64"):  # these give only the upper word
        return 2.0**-19 * abs(expected)
    return 2 * ulp if re.search(r"\.(approx|full)", code) else 0


def is_outside_domain(form):
    """The rows where a GPU's shortcut breaks down, and the CPU gives the true answer."""
    inputs = answers.inputs_of(form)
    if form.code.startswith("div.approx"):
        divisor = abs(numbers(inputs[1], "f32"))
        return (divisor > 2.0**126) & (divisor < np.inf)
    if form.code.startswith("rcp.approx.ftz.f64"):  # a NaN whose upper word is an infinity's
        return (inputs[0] << 1 >> 33 == 0x7FF00000) & (inputs[0] << 32 != 0)
    return False


def disagreements(form, answer, reference):
    pairs = zip(columns(form, answer), columns(form, reference), form.results, strict=True)
    for got, expected, kind in pairs:
        wrong = got != expected
        if wrong.any() and kind.removesuffix("x2") in FLOATS:
            with np.errstate(all="ignore"):
                x, y = numbers(got, kind), numbers(expected, kind)
                same = (x == y) & (np.signbit(x) == np.signbit(y)) | np.isnan(x) & np.isnan(y)
                same |= abs(x - y) < allowance(form, kind, y)
                same |= is_outside_domain(form)
            wrong = ~same.reshape(len(got), -1).all(axis=1)
        for row in np.flatnonzero(wrong):
            inputs = " ".join(f"{bits:#x}" for bits in answers.inputs_of(form)[:, row])
            yield f"{form.code} of {inputs}: {got[row]:#x}, not {expected[row]:#x}"


@pytest.mark.parametrize("family", answers.FAMILIES)
def test_forms_give_the_recorded_answers(ctx, request, family):
    if next(answers.FAMILIES[family]()).target == 90:
        request.getfixturevalue("hopper")
    device, known = recorded()
    wrong = []
    for batch in answers.batches(answers.FAMILIES[family]()):
        for form, answer in zip(batch, answers.run(ctx, batch), strict=True):
            reference = known.get(answers.key(form))
            if reference is None:
                wrong.append(f"{form.code} has no recorded answers")
            elif answer != reference:
                wrong += list(disagreements(form, answer, reference))[:2]
    assert not wrong, f"{len(wrong)} differences from the {device}:\n" + "\n".join(wrong[:30])


@pytest.mark.parametrize(
    "family, usual, other",
    [
        ("warps", "vote.sync.ballot", "vote.ballot.sync"),  # as CUB's radix sort spells it
        ("warps", "shfl.sync.bfly", "shfl.bfly.sync"),
        ("warps", "match.any.sync", "match.sync.any"),
        ("warps", "redux.sync.min", "redux.min.sync"),
    ],
)
def test_modifiers_may_come_in_another_order(ctx, family, usual, other):
    form = next(form for form in answers.FAMILIES[family]() if usual in form.code)
    reordered = form._replace(code=form.code.replace(usual, other))
    assert answers.run(ctx, [reordered]) == [recorded()[1][answers.key(form)]]
