"""Runs instruction forms, and keeps a GPU's answers to them.

The file is xz. It holds one line of JSON, with the format's version, the GPU's name and each form's
key and size in bytes, and then the answers in that order: result by result, row by row, each as
wide as its register, little-endian. A key is a hash of the form and its inputs, so a form that has
changed has no answers.
"""

import functools
import hashlib
import itertools
import json
import lzma
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import polykern as pk

from . import forms, hopper, matrices
from .forms import Form
from .values import WARP, rows, width

VERSION = 1
RECORDED = Path(__file__).parents[2] / "data" / "gpu-answers.xz"
SCRATCH_BYTES = 4096
FORMS_IN_A_KERNEL = 48
FAMILIES = {
    family.__name__: family
    for family in (
        forms.integers,
        forms.carries,
        forms.bits,
        forms.floats,
        forms.halves,
        forms.comparisons,
        forms.conversions,
        forms.video,
        forms.atomics,
        forms.memory,
        forms.asynchronous,
        forms.warps,
        forms.unmasked_warps,
        matrices.mma,
        matrices.sparse_mma,
        matrices.wmma_products,
        matrices.wmma_transfers,
        matrices.matrix_moves,
        hopper.packed_integers,
        hopper.newer_floats,
        hopper.newer_conversions,
        hopper.wide_atomics,
        hopper.bulk_copies,
        hopper.newer_warps,
        hopper.newer_mma,
    )
}

# Memory holds each form's inputs and results as columns of 64-bit words, with a row a thread.
KERNEL = """.version 8.5
.target sm_{target}
.address_size 64
.visible .entry k(.param .u64 inputs, .param .u64 results, .param .u64 scratch) {{
.shared .align 128 .b8 common[{scratch}];
.local .align 16 .b8 own[64];
.reg .pred %p, %q; .reg .b16 %h; .reg .b32 %r, %t, %lane, %warp;
.reg .b64 %x, %y, %g, %s, %in, %out;
mov.u32 %lane, %tid.x; mov.u32 %warp, %ctaid.x; mad.lo.u32 %r, %warp, 32, %lane;
ld.param.u64 %in, [inputs]; mad.wide.u32 %in, %r, 8, %in;
ld.param.u64 %out, [results]; mad.wide.u32 %out, %r, 8, %out;
ld.param.u64 %g, [scratch]; mad.wide.u32 %g, %warp, {scratch}, %g;
mov.u64 %s, common;
{body}
ret;
}}
"""


@functools.cache
def table(inputs: tuple[str, ...], plan: str) -> NDArray[np.uint64]:
    return np.array(rows(inputs, plan), np.uint64).T.copy()


def inputs_of(form: Form) -> NDArray[np.uint64]:
    return table(form.inputs, form.plan)


def key(form: Form) -> str:
    words = " ".join([form.code, *form.results]).encode()
    return hashlib.sha256(words + inputs_of(form).tobytes()).hexdigest()[:12]


def batches(family: Iterable[Form]) -> list[list[Form]]:
    """Forms that can share a kernel, since they have as many rows and the same target."""
    alike: dict[tuple[int, int], list[Form]] = {}
    for form in family:
        alike.setdefault((inputs_of(form).shape[1], form.target), []).append(form)
    step = FORMS_IN_A_KERNEL
    return [same[at : at + step] for same in alike.values() for at in range(0, len(same), step)]


def kernel_text(batch: list[Form]) -> str:
    column_bytes = 8 * inputs_of(batch[0]).shape[1]
    sources, targets = itertools.count(0, column_bytes), itertools.count(0, column_bytes)
    lines = []
    for form in batch:
        lines.append("{")
        for i, kind in enumerate(form.inputs):
            bits, at = f"b{width(kind)}", f"[%in+{next(sources)}]"
            if kind == "pred":
                lines.append(f".reg .pred %a{i}; ld.global.b32 %r, {at}; setp.ne.b32 %a{i}, %r, 0;")
            else:
                lines.append(f".reg .{bits} %a{i}; ld.global.{bits} %a{i}, {at};")
        stores = []
        for i, kind in enumerate(form.results):
            bits, at = f"b{width(kind)}", f"[%out+{next(targets)}]"
            lines.append(f".reg .{'pred' if kind == 'pred' else bits} %d{i};")
            if kind == "pred":
                stores.append(f"selp.b32 %r, 1, 0, %d{i}; st.global.b32 {at}, %r;")
            else:
                stores.append(f"st.global.{bits} {at}, %d{i};")
        lines += [f"{form.code};", *stores, "}"]
    return KERNEL.format(target=batch[0].target, scratch=SCRATCH_BYTES, body="\n".join(lines))


def run(context: pk.Context, batch: list[Form]) -> list[bytes]:
    inputs = np.concatenate([inputs_of(form) for form in batch])
    warps = inputs.shape[1] // WARP
    shape = sum(len(form.results) for form in batch), inputs.shape[1]
    results = context.array(np.zeros(shape, np.uint64))
    scratch = context.array(np.zeros(warps * SCRATCH_BYTES, np.uint8))
    kernel = context.bindkernel(kernel_text(batch).encode(), "k", "pointer, pointer, pointer")
    kernel(warps, WARP)(context.array(inputs), results, scratch)
    columns = iter(np.asarray(results))
    return [
        b"".join(next(columns).astype(f"<u{width(kind) // 8}").tobytes() for kind in form.results)
        for form in batch
    ]


def save(path: Path, device: str, answers: dict[str, bytes]) -> None:
    sizes = {name: len(answer) for name, answer in answers.items()}
    header = json.dumps({"version": VERSION, "device": device, "sizes": sizes})
    path.write_bytes(lzma.compress(b"".join([header.encode(), b"\n", *answers.values()])))


def load(path: Path = RECORDED) -> tuple[str, dict[str, bytes]]:
    """The GPU's name, and its answers by key."""
    line, _, body = lzma.decompress(path.read_bytes()).partition(b"\n")
    header = json.loads(line)
    if header["version"] != VERSION:
        raise ValueError(f"{path} has version {header['version']}, not {VERSION}")
    spans = itertools.pairwise(itertools.accumulate(header["sizes"].values(), initial=0))
    answers = {name: body[a:b] for name, (a, b) in zip(header["sizes"], spans, strict=True)}
    return header["device"], answers
