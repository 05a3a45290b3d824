"""The forms of the tensor cores. Operands are raw registers, so the answers fix their layouts."""

import itertools
import re
from collections.abc import Iterator

from .forms import Form, expand

BITS = {"b1": 1, "s4": 4, "u4": 4, "s8": 8, "u8": 8, "f16": 16, "bf16": 16, "f64": 64}
REGISTERS = {"f16": "f16x2", "bf16": "bf16x2", "tf32": "f32", "f32": "f32", "f64": "f64"}
SQUARISH = ("m16n16k16", "m32n8k16", "m8n32k16")


def sizes(shape: str) -> dict[str, tuple[int, int]]:
    m, n, k = map(int, re.findall(r"\d+", shape))
    return {"a": (m, k), "b": (k, n), "c": (m, n), "d": (m, n)}


def fragment(shape: str, role: str, kind: str, copies: float = 1) -> list[str]:
    """The kinds of the registers that a lane has of a matrix."""
    rows, columns = sizes(shape)[role]
    bits = BITS.get(kind, 32)
    return [REGISTERS.get(kind, "b32")] * int(rows * columns * bits * copies / 32 / max(bits, 32))


def wmma_fragment(shape: str, role: str, kind: str) -> list[str]:
    return ["f16x2"] * 8 if kind == "f16" and role in "ab" else fragment(shape, role, kind)


def vector(prefix: str, first: int, count: int) -> str:
    return "{" + ", ".join(f"%{prefix}{first + i}" for i in range(count)) + "}"


def product(opcode: str, d: list[str], abc: list[list[str]], *extra: str) -> Iterator[Form]:
    """Inputs whose sums are exact. The usual layout also gets rounded sums and edge values."""
    starts = itertools.accumulate(map(len, abc), initial=0)
    operands = [vector("a", at, len(part)) for at, part in zip(starts, abc, strict=False)]
    kinds = sum(abc, [])
    if extra:
        operands += [f"%a{len(kinds)}", extra[1]]
    code = f"{opcode} {vector('d', 0, len(d))}, {', '.join(operands)}"
    if d[0] == "b32":
        styles = ["", "rare."] if "satfinite" in opcode else [""]
    else:
        styles = ["small.", "", "rare."] if ".row.col" in opcode else ["small."]
    for style in styles:
        inputs = [style + kind for kind in kinds]
        if style == "rare." and d[0] == "b32":  # sums that are about to overflow
            inputs[-len(d) :] = ["brink"] * len(d)
        yield Form(code, tuple(d), (*inputs, *extra[:1]), "ordinary")


def mma() -> Iterator[Form]:
    for pattern in (
        "m8n8k4.<row,col>.<row,col>.<f16.f16.f16.f16,f32.f16.f16.f16,f32.f16.f16.f32>",
        "<m16n8k8,m16n8k16>.row.col.<f16.f16.f16.f16,f32.f16.f16.f32,f32.bf16.bf16.f32>",
        "<m16n8k4,m16n8k8>.row.col.f32.tf32.tf32.f32",
        "m8n8k4.row.col<,.rn,.rz,.rm,.rp>.f64.f64.f64.f64",
        "<m8n8k16,m16n8k16,m16n8k32>.row.col<,.satfinite>.s32.<s8,u8>.<s8,u8>.s32",
        "<m8n8k32,m16n8k32,m16n8k64>.row.col<,.satfinite>.s32.<s4,u4>.<s4,u4>.s32",
        "<m8n8k128,m16n8k128,m16n8k256>.row.col.s32.b1.b1.s32.<xor,and>.popc",
    ):
        for name in expand(pattern):
            shape, kinds = name.split(".")[0], re.findall(r"\.([bfsut]+\d+)", name)
            copies = 4 if shape == "m8n8k4" and kinds[1] == "f16" else 1
            d, *abc = (fragment(shape, *x, copies) for x in zip("dabc", kinds, strict=True))
            yield from product(f"mma.sync.aligned.{name}", d, abc)


def sparse_mma() -> Iterator[Form]:
    floats = "<f16.f16.f16.f16,f32.f16.f16.f32,f32.bf16.bf16.f32>"
    for pattern, selectors in (
        (f"m16n8k16.row.col.{floats}", "0123"),
        (f"m16n8k32.row.col.{floats}", "01"),
        ("m16n8k8.row.col.f32.tf32.tf32.f32", "0123"),
        ("m16n8k16.row.col.f32.tf32.tf32.f32", "01"),
        ("m16n8k32.row.col.s32.<s8.s8,u8.s8>.s32", "01"),
        ("m16n8k64.row.col.s32.<s8.s8,u8.s8,s4.s4,u4.s4>.s32", "0"),
        ("m16n8k64.row.col.s32.s4.u4.s32", "1"),
        ("m16n8k128.row.col.s32.<s4.s4,u4.s4>.s32", "0"),
    ):
        for name, selector in itertools.product(expand(pattern), selectors):
            shape, kinds = name.split(".")[0], re.findall(r"\.([bfsut]+\d+)", name)
            d, *abc = (
                fragment(shape, role, kind, 0.5 if role == "a" else 1)
                for role, kind in zip("dabc", kinds, strict=True)
            )
            metadata = "singles" if "tf32" in name else "pairs"
            opcode = f"mma.sp{'::ordered_metadata' * (selector == '1')}.sync.aligned.{name}"
            yield next(product(opcode, d, abc, metadata, selector))


def wmma_products() -> Iterator[Form]:
    layouts, shapes = "<row,col>.<row,col>", f"<{','.join(SQUARISH)}>"
    for pattern in (
        f"{layouts}.{shapes}.<f16,f32>.<f16,f32>",
        f"{layouts}.{shapes}.f32.bf16.bf16.f32",
        f"{layouts}.{shapes}.s32.<s8.s8,u8.u8>.s32",
        f"row.col.{shapes}.s32.<s8.s8,u8.u8>.s32.satfinite",
        f"{layouts}.m16n16k8.f32.tf32.tf32.f32",
        f"{layouts}.m8n8k4.f64.f64.f64.f64",
        "row.col.m8n8k4.<rn,rz,rm,rp>.f64.f64.f64.f64",
        "row.col.m8n8k32.s32.<s4.s4,u4.u4>.s32<,.satfinite>",
        "<xor,and>.popc.row.col.m8n8k128.s32.b1.b1.s32",
    ):
        for name in expand(pattern):
            shape, kinds = re.findall(r"m\d+n\w+", name)[0], re.findall(r"\.([bfsut]+\d+)", name)
            if len(kinds) == 2:
                kinds[1:1] = ["f16", "f16"]
            d, *abc = (wmma_fragment(shape, *x) for x in zip("dabc", kinds, strict=True))
            opcode = re.sub(r"(row|col)", r"sync.aligned.\1", name, count=1)
            yield from product(f"wmma.mma.{opcode}", d, abc)


def fill(space: str, words: int) -> str:
    """Points %x at the warp's scratch memory, and fills it with words that all differ."""
    base = "%g" if space == ".global" else "%s"
    generic = "cvta.shared.u64 %x, %x; " * (not space)
    return (
        f"bar.sync 0; mov.u64 %x, {base}; {generic}mov.u32 %r, %lane; "
        "again: mad.lo.u32 %t, %r, %r, 12345; mul.lo.u32 %t, %t, 0x9E3779B1; "
        f"mad.wide.u32 %y, %r, 4, %x; st{space}.b32 [%y], %t; add.u32 %r, %r, 32; "
        f"setp.lt.u32 %p, %r, {words}; @%p bra again; bar.sync 0"
    )


def wmma_transfer(shape: str, role: str, kind: str, layout: str, space: str) -> Form:
    """Rows are padded in shared memory, and dense elsewhere. Generic forms omit the stride."""
    bits = BITS.get(kind, 32)
    lines, length = sizes(shape)[role][:: 1 if layout == "row" else -1]
    stride = length + 256 // bits * (space == ".shared")
    if space and stride * bits % 128:
        stride += 128 // bits - stride % (128 // bits)
    words = -(-lines * stride * bits // 1024) * 32
    registers = ["b64" if bits == 64 else "b32"] * len(wmma_fragment(shape, role, kind))
    modifiers = f"{role}.sync.aligned.{layout}.{shape}{space}.{kind}"
    last = f", {stride}" if space else ""
    if role != "d":
        load = f"wmma.load.{modifiers} {vector('d', 0, len(registers))}, [%x]{last}"
        return Form(f"{fill(space, words)}; {load}", tuple(registers), ("b32",), "ordinary")
    store = f"wmma.store.{modifiers} [%x], {vector('a', 0, len(registers))}{last}"
    back = "; ".join(f"ld{space}.b32 %d{i}, [%y+{128 * i}]" for i in range(words // 32))
    code = f"{fill(space, words)}; {store}; bar.sync 0; mad.wide.u32 %y, %lane, 4, %x; {back}"
    return Form(code, ("b32",) * (words // 32), tuple(registers), "ordinary")


def wmma_transfers() -> Iterator[Form]:
    kinds = [(shape, "f16 bf16 s8 u8", "f16 f32 s32") for shape in SQUARISH]
    kinds += [("m16n16k8", "tf32", "f32"), ("m8n8k4", "f64", "f64")]
    kinds += [("m8n8k32", "s4 u4", "s32"), ("m8n8k128", "b1", "s32")]
    for (shape, factors, sums), role in itertools.product(kinds, "abcd"):
        for kind in (factors if role in "ab" else sums).split():
            packed = BITS.get(kind, 32) < 8
            for layout in [{"a": "row", "b": "col"}[role]] if packed else ["row", "col"]:
                spaces = [".shared", ".global"] + [""] * (shape == "m16n16k16")
                yield from (wmma_transfer(shape, role, kind, layout, space) for space in spaces)


def matrix_moves() -> Iterator[Form]:
    rows = "mul.lo.u32 %r, %lane, 5; and.b32 %r, %r, 63; mad.wide.u32 %x, %r, 16, %x"
    for count, turn, space in itertools.product((1, 2, 4), ("", ".trans"), (".shared", "")):
        load = f"ldmatrix.sync.aligned.m8n8.x{count}{turn}{space}.b16 {vector('d', 0, count)}, [%x]"
        yield Form(f"{fill(space, 256)}; {rows}; {load}", ("b32",) * count, ("b32",), "ordinary")
    yield Form("movmatrix.sync.aligned.m8n8.trans.b16 %d0, %a0", ("b32",), ("b32",), "ordinary")
