"""The instruction forms that came after sm_80, up to sm_90."""

import functools
import itertools
from collections.abc import Callable, Iterator

from .forms import BFLOATS, FLOAT_ORDERS, FTZ, HALVES, INTEGERS, PLACES, ROUND, WHOLE, Form, forms
from .matrices import fill, fragment, product, vector


def for_sm_90(family: Callable[[], Iterator[Form]]) -> Callable[[], Iterator[Form]]:
    @functools.wraps(family)
    def marked() -> Iterator[Form]:
        return (form._replace(target=90) for form in family())

    return marked


@for_sm_90
def packed_integers() -> Iterator[Form]:
    yield from forms("<add,min,max>.T", "T = T T", "s16x2 u16x2")
    yield from forms("<min,max>.relu.T", "T = T T", "s16x2 s32")
    yield from forms("<min,max>.T.relu", "T = T T", "s16x2 s32")
    dpx = "add.T %r, %a0, %a1; <min,max>.T.relu %d0, %r, %a2"
    yield from forms(dpx, "T = T T T", "s16x2 s32")
    logic = "lop3.<and,or>.b32 %d0|%d1, %a0, %a1, %a0, <0x80,0x3C>, %a2"
    yield from forms(logic, "b32 pred = b32 b32 pred")


@for_sm_90
def newer_floats() -> Iterator[Form]:
    yield from forms(f"<min,max>{FTZ}<,.NaN>.xorsign.abs.T", "T = T T", f"f32 {HALVES}")
    yield from forms("<min,max><,.NaN>.xorsign.abs.T", "T = T T", BFLOATS)
    yield from forms("<add,sub,mul><,.rn>.T", "T = T T", BFLOATS)
    yield from forms("<tanh.approx,ex2.approx.ftz>.T", "T = T", BFLOATS)
    yield from forms(f"setp.{FLOAT_ORDERS}.T", "pred = T T", "bf16")
    yield from forms(f"setp.{FLOAT_ORDERS}.T %d0|%d1, %a0, %a1", "pred pred = T T", "bf16x2")
    yield from forms("set.<eq,ltu>.<bf16x2,u32>.T", "b32 = T T", "bf16x2")
    yield from forms("set.<eq,ltu>.bf16.T", "b16 = T T", "f16 f32")
    yield from forms("set.<eq,ltu>.u32.T", "b32 = T T", "bf16")


@for_sm_90
def newer_conversions() -> Iterator[Form]:
    for kind in INTEGERS.split():
        yield from forms(f"cvt{ROUND}.bf16.T", "bf16 = T", kind)
        yield from forms(f"cvt{WHOLE}.T.bf16", "T = bf16", kind)
    yield from forms(f"cvt{ROUND}.bf16.T", "bf16 = T", "f16 f64")
    yield from forms("cvt.<rm,rp>.bf16.f32", "bf16 = f32")
    yield from forms(f"cvt{WHOLE}.bf16.bf16", "bf16 = bf16")
    yield from forms(f"cvt{ROUND}.f16.bf16", "f16 = bf16")
    yield from forms("cvt.f64.bf16", "f64 = bf16")
    yield from forms("cvt.<rn,rz><,.relu>.tf32.f32", "f32 = f32")
    narrow = "cvt.rn.satfinite<,.relu>.<e4m3x2,e5m2x2>"
    yield from forms(f"{narrow}.f32", "b16 = f32 f32")
    yield from forms(f"{narrow}.f32 %d0, %a0, %a0", "b16 = f32")
    yield from forms(f"{narrow}.f16x2", "b16 = f16x2")
    # Every 8-bit float, and the halves around it.
    every = "mad.lo.u32 %r, %a1, 32, %a0; mul.lo.u32 %r, %r"
    widen = "cvt.u16.u32 %h, %r; cvt.rn<,.relu>.f16x2.<e4m3x2,e5m2x2> %d0, %h"
    yield from forms(f"{every}, 0x301; {widen}", "f16x2 = bit bit")
    yield from forms(f"{every}, 0x410040; {narrow}.f16x2 %d0, %r", "b16 = bit bit")


@for_sm_90
def wide_atomics() -> Iterator[Form]:
    def once(pattern: str, signature: str) -> Iterator[Form]:
        return forms(pattern, signature, plan="ordinary")

    for kind in BFLOATS.split():
        cell = f".global.b{16 * (1 + kind.endswith('x2'))}"
        code = f"{PLACES['.global']}; st{cell} [%x], %a0; atom.global.add.noftz.T %d1, [%x], %a1"
        yield from forms(f"{code}; ld.volatile{cell} %d0, [%x]", "T T = T T", kind)
    vectors = [("f32", "add", 2), ("f32", "add", 4)]
    for kind, count in itertools.product(f"{HALVES} {BFLOATS}".split(), (2, 4, 8)):
        if count < 8 or not kind.endswith("x2"):
            vectors.append((kind, "<add,min,max>.noftz", count))
    for kind, name, count in vectors:
        size = 2 if kind in ("f16", "bf16") else 4
        cells = [f".global.b{8 * size} {{}}[%x+{size * i}]{{}}" for i in range(count)]
        before = "; ".join("st" + cell.format("", f", %a{i % 2}") for i, cell in enumerate(cells))
        after = "; ".join("ld.volatile" + c.format(f"%d{i}, ", "") for i, c in enumerate(cells))
        start, what = f"{PLACES['.global']}; {before}", f"global.{name}.v{count}.{kind}"
        inputs = "{" + ", ".join(f"%a{int(i % 3 == 0)}" for i in range(count)) + "}"
        atom = f"atom.{what} {vector('d', count, count)}, [%x], {inputs}"
        plan = "edges" if count == 2 else "ordinary"
        two = f"= {kind} {kind}"
        yield from forms(f"{start}; {atom}; {after}", f"{kind} " * 2 * count + two, plan=plan)
        red = f"red.{what} [%x], {inputs}; membar.gl"
        yield from once(f"{start}; {red}; {after}", f"{kind} " * count + two)
    for space in (".global", ".shared", ""):
        start = (
            f".reg .b128 u, v, w; {PLACES[space]}; st{space}.v2.b64 [%x], {{%a0, %a1}}; "
            "mov.b128 v, {%a1, %a0}; and.b32 %r, %lane, 1; cvt.u64.u32 %y, %r; "
            "xor.b64 %y, %y, %a1; mov.b128 u, {%a0, %y}"
        )
        end = f"mov.b128 {{%d0, %d1}}, w; ld.volatile{space}.v2.b64 {{%d2, %d3}}, [%x]"
        for step in (
            f"atom{space}.cas.b128 w, [%x], u, v",
            f"atom{space}.exch.b128 w, [%x], v",
            f"ld<,.acquire.gpu>{space}.b128 w, [%x]; st<,.relaxed.gpu>{space}.b128 [%x], v",
        ):
            yield from once(f"{start}; {step}; {end}", "b64 b64 b64 b64 = b64 b64")
    start = f"{PLACES['.global']}; st.global.b32 [%x], %a0"
    fences = "<acq_rel.cluster,proxy.async,proxy.async.shared::cta,mbarrier_init.release.cluster>"
    code = f"{start}; fence.{fences}; atom.relaxed.cluster.global.add.u32 %d0, [%x], %a0"
    yield from once(code, "b32 = b32")


@for_sm_90
def bulk_copies() -> Iterator[Form]:
    start = f"{PLACES['.shared']}; mbarrier.init.shared.b64 [%x], %a0"
    test = "mbarrier.test_wait.parity.shared.b64 %d{}, [%x], 0"
    for steps in (
        "mbarrier.arrive.expect_tx.shared.b64 _, [%x], 48",
        "mbarrier.expect_tx.shared.b64 [%x], 48; mbarrier.arrive.shared.b64 _, [%x]",
        "mbarrier.expect_tx.shared.b64 [%x], 48; mbarrier.arrive.shared.b64 _, [%x], %a0",
    ):
        done = "mbarrier.complete_tx.shared.b64 [%x], "
        code = f"{start}; {steps}; {done}16; {test.format(0)}; {done}32; {test.format(1)}"
        yield from forms(f"{code}; mbarrier.inval.shared.b64 [%x]", "pred pred = arrivals")

    # Each lane has 32 bytes of data, and a barrier after them.
    start = (
        "mad.wide.u32 %x, %lane, 64, %s; mad.wide.u32 %y, %lane, 64, %g; "
        "st.shared.v2.b64 [%x], {%a1, %a0}; st.shared.v2.b64 [%x+16], {%a0, %a0}; "
        "st.global.v2.b64 [%y], {%a0, %a1}; st.global.v2.b64 [%y+16], {%a1, %a1}; "
        "mbarrier.init.shared.b64 [%x+32], 1; membar.gl; fence.proxy.async"
    )
    expect = "mbarrier.arrive.expect_tx.shared.b64 _, [%x+32], "
    wait = "again: mbarrier.try_wait.parity.shared.b64 %p, [%x+32], 0; @!%p bra again"
    signal = "shared::cluster.global.mbarrier::complete_tx::bytes"
    drain = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0"

    def bulk(step: str, space: str, kind: str = "b64") -> Iterator[Form]:
        at = "%x" if space == "shared" else "%y"
        end = "; ".join(f"ld.volatile.{space}.b64 %d{i}, [{at}+{8 * i}]" for i in range(4))
        code = f"{start}; {step}; mbarrier.inval.shared.b64 [%x+32]; {end}"
        return forms(code, f"b64 b64 b64 b64 = {kind} {kind}", plan="ordinary")

    for size in (16, 32):
        step = f"{expect}{size}; cp.async.bulk.{signal} [%x], [%y], {size}, [%x+32]; {wait}"
        yield from bulk(f"cp.async.bulk.prefetch.L2.global [%y], {size}; {step}", "shared")
    store = "async.bulk.global.shared::cta.bulk_group"
    yield from bulk(f"cp.{store} [%y], [%x], <16,32>; {drain}", "global")
    names = "<add.u32,add.u64,min.s32,max.u64,and.b32,xor.b64,inc.u32>"
    yield from bulk(f"cp.reduce.{store}.{names} [%y], [%x], 32; {drain}", "global")
    yield from bulk(f"cp.reduce.{store}.add.f64 [%y], [%x], 32; {drain}", "global", "f64")


@for_sm_90
def newer_warps() -> Iterator[Form]:
    alternate = "and.b32 %t, %lane, 1; shl.b32 %t, 0x55555555, %t"
    for mask in ("mov.b32 %t, -1", alternate):
        yield from forms(f"{mask}; elect.sync %d0|%d1, %t", "b32 pred = pred", plan="warps")
    rows = "mul.lo.u32 %r, %lane, 5; and.b32 %r, %r, 31; mad.wide.u32 %y, %r, 16, %x"
    for count, turn, space in itertools.product((1, 2, 4), ("", ".trans"), (".shared", "")):
        name = f"stmatrix.sync.aligned.m8n8.x{count}{turn}{space}.b16"
        back = f"mad.wide.u32 %y, %lane, 16, %x; ld{space}.v4.b32 {vector('d', 0, 4)}, [%y]"
        code = f"{fill(space, 128)}; {rows}; {name} [%y], {vector('a', 0, count)}; bar.sync 0"
        yield Form(f"{code}; {back}", ("b32",) * 4, ("b32",) * count, "ordinary")


@for_sm_90
def newer_mma() -> Iterator[Form]:
    for shape in ("m16n8k4", "m16n8k8", "m16n8k16"):
        d, *abc = (fragment(shape, role, "f64") for role in "dabc")
        yield next(product(f"mma.sync.aligned.{shape}.row.col.f64.f64.f64.f64", d, abc))
    for a, b in itertools.product(("e4m3", "e5m2"), repeat=2):
        abc = [[f"{a}x4"] * 4, [f"{b}x4"] * 2, ["f32"] * 4]
        yield next(product(f"mma.sync.aligned.m16n8k32.row.col.f32.{a}.{b}.f32", ["f32"] * 4, abc))
