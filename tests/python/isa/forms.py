"""The instruction forms of sm_80, by family.

A form reads %a0, %a1, ... and writes %d0, %d1, ... It may use the registers %p, %q, %h, %r, %t,
%x and %y, %lane, and its warp's scratch memory: %g is global, %s is shared, and `own` is local.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from .values import width


class Form(NamedTuple):
    code: str
    results: tuple[str, ...]
    inputs: tuple[str, ...]
    plan: str = "edges"
    target: int = 80


def expand(pattern: str) -> list[str]:
    """Each choice of the alternatives, which are written <a,b>."""
    parts = re.split(r"<(.*?)>", pattern)
    choices = [part.split(",") if i % 2 else [part] for i, part in enumerate(parts)]
    return ["".join(choice) for choice in itertools.product(*choices)]


def forms(pattern: str, signature: str, types: str = "T", plan: str = "edges") -> Iterator[Form]:
    """The signature is "results = inputs". In both, T is each type, and W is twice as wide.

    A pattern with no operands gets them all, in order.
    """
    for kind in types.split():
        wide = f"{kind[0]}{2 * width(kind)}" if kind != "T" else "W"
        sides = signature.replace("T", kind).replace("W", wide).split("=")
        results, inputs = (tuple(side.split()) for side in sides)
        operands = ["%d0", *(f"%a{i}" for i in range(len(inputs)))]
        for code in expand(re.sub(r"\.T\b", f".{kind}", pattern)):
            whole = code if "%" in code else f"{code} {', '.join(operands)}"
            yield Form(whole, results, inputs, plan)


SIGNED, UNSIGNED, BITS = "s16 s32 s64", "u16 u32 u64", "b16 b32 b64"
INTEGERS, WORDS = f"{SIGNED} {UNSIGNED}", "s32 u32 s64 u64"
HALVES, BFLOATS = "f16 f16x2", "bf16 bf16x2"
ROUND, WHOLE = "<.rn,.rz,.rm,.rp>", "<.rni,.rzi,.rmi,.rpi>"
FTZ, SAT, SIGN = "<,.ftz>", "<,.sat>", "<.u32,.s32>"
ORDERS = "<eq,ne,lt,le,gt,ge>"
FLOAT_ORDERS = "<eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan>"


def integers() -> Iterator[Form]:
    yield from forms("<add,sub,mul.lo,mul.hi,div,rem,min,max>.T", "T = T T", INTEGERS)
    yield from forms("<mad.lo,mad.hi,sad>.T", "T = T T T", INTEGERS)
    yield from forms("mul.wide.T", "W = T T", "s16 u16 s32 u32")
    yield from forms("mad.wide.T", "W = T T W", "s16 u16 s32 u32")
    yield from forms("<abs,neg>.T", "T = T", SIGNED)
    yield from forms("<div,rem,mul.hi,min>.T %d0, %a0, <7,-3>", "T = T", INTEGERS)
    yield from forms("<add,sub>.sat.T", "T = T T", "s32")
    yield from forms("<mad,mad24>.hi.sat.T", "T = T T T", "s32")
    yield from forms("mul24.<lo,hi>.T", "T = T T", "s32 u32")
    yield from forms("mad24.<lo,hi>.T", "T = T T T", "s32 u32")
    yield from forms(f"<dp4a,dp2a.lo,dp2a.hi>{SIGN}{SIGN}", "b32 = b32 b32 b32")


def carries() -> Iterator[Form]:
    carry, borrow = "addc.u32 %d1, 0, 0", "subc.u32 %d1, 0, 0"
    yield from forms(f"add.cc.T %d0, %a0, %a1; {carry}", "T b32 = T T", WORDS)
    yield from forms(f"sub.cc.T %d0, %a0, %a1; {borrow}", "T b32 = T T", WORDS)
    yield from forms(f"mad.<lo,hi>.cc.T %d0, %a0, %a1, %a2; {carry}", "T b32 = T T T", WORDS)
    for name, last in (("add", carry), ("sub", borrow)):
        first = f"{name}.cc.T %d0, %a2, %a0"
        yield from forms(f"{first}; {name}c.T %d0, %a0, %a1", "T = T T T", WORDS)
        yield from forms(f"{first}; {name}c.cc.T %d0, %a0, %a1; {last}", "T b32 = T T T", WORDS)
    first = "add.cc.T %d0, %a2, %a0; madc.<lo,hi>"
    yield from forms(f"{first}.T %d0, %a0, %a1, %a2", "T = T T T", WORDS)
    yield from forms(f"{first}.cc.T %d0, %a0, %a1, %a2; {carry}", "T b32 = T T T", WORDS)


def bits() -> Iterator[Form]:
    yield from forms("<and,or,xor>.T", "T = T T", BITS)
    yield from forms("<and,or,xor>.pred", "pred = pred pred")
    yield from forms("<not,mov>.pred", "pred = pred")
    yield from forms("<not,cnot,mov>.T", "T = T", BITS)
    yield from forms("lop3.T %d0, %a0, %a1, %a2, <0x1E,0x96,0xCA,0xE8,0x01>", "T = T T T", "b32")
    yield from forms("shl.T", "T = T count", BITS)
    yield from forms("shr.T", "T = T count", f"{BITS} {INTEGERS}")
    yield from forms("shl.T %d0, %a0, <3,16,32,64,200>", "T = T", BITS)
    yield from forms("shr.T %d0, %a0, <3,16,32,64,200>", "T = T", INTEGERS)
    yield from forms("shf.<l,r>.<wrap,clamp>.T", "T = T T count", "b32")
    yield from forms("<popc,clz>.T", "b32 = T", "b32 b64")
    yield from forms("brev.T", "T = T", "b32 b64")
    yield from forms("bfind<,.shiftamt>.T", "b32 = T", WORDS)
    yield from forms("fns.T", "T = T bit step", "b32")
    yield from forms("bfe.T", "T = T count count", WORDS)
    yield from forms("bfi.T", "T = T T count count", "b32 b64")
    yield from forms("bmsk.<clamp,wrap>.T", "T = count count", "b32")
    yield from forms("szext.<clamp,wrap>.T", "T = T count", "s32 u32")
    yield from forms("prmt.T<,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16>", "T = T T T", "b32")
    yield from forms("mov.T %d0, {%a0, %a1}", "T = b16 b16", "b32")
    yield from forms("mov.T %d0, {%a0, %a1}", "T = b32 b32", "b64")
    yield from forms("mov.T {%d0, %d1}, %a0", "b32 b32 = T", "b64")
    yield from forms("mov.T {%d0, %d1, %d2, %d3}, %a0", "b16 b16 b16 b16 = T", "b64")


def floats() -> Iterator[Form]:
    yield from forms(f"<add,sub,mul><,.rn,.rz,.rm,.rp>{FTZ}{SAT}.T", "T = T T", "f32")
    yield from forms(f"<fma,mad>{ROUND}{FTZ}{SAT}.T", "T = T T T", "f32")
    yield from forms(f"div<.rn,.rz,.rm,.rp,.approx,.full>{FTZ}.T", "T = T T", "f32")
    yield from forms(f"<rcp,sqrt><.rn,.rz,.rm,.rp,.approx>{FTZ}.T", "T = T", "f32")
    yield from forms(f"<rsqrt,sin,cos,lg2,ex2>.approx{FTZ}.T", "T = T", "f32")
    yield from forms(f"<abs,neg>{FTZ}.T", "T = T", f"f32 {HALVES}")
    yield from forms(f"<min,max>{FTZ}<,.NaN>.T", "T = T T", f"f32 {HALVES}")
    yield from forms("tanh.approx.T", "T = T", f"f32 {HALVES}")
    yield from forms(f"<add,sub,mul,div>{ROUND}.T", "T = T T", "f64")
    yield from forms("<add,sub,mul,min,max>.T", "T = T T", "f64")
    yield from forms(f"<fma,mad>{ROUND}.T", "T = T T T", "f64")
    yield from forms(f"<rcp,sqrt>{ROUND}.T", "T = T", "f64")
    yield from forms("<abs,neg,rcp.approx.ftz,rsqrt.approx,rsqrt.approx.ftz>.T", "T = T", "f64")
    yield from forms("copysign.T", "T = T T", "f32 f64")
    classes = "<finite,infinite,number,notanumber,normal,subnormal>"
    yield from forms(f"testp.{classes}.T", "pred = T", "f32 f64")


def halves() -> Iterator[Form]:
    yield from forms(f"<add,sub,mul><,.rn>{FTZ}{SAT}.T", "T = T T", HALVES)
    yield from forms(f"fma.rn{FTZ}<,.sat,.relu>.T", "T = T T T", HALVES)
    yield from forms("ex2.approx.T", "T = T", HALVES)
    yield from forms("fma.rn<,.relu>.T", "T = T T T", BFLOATS)
    yield from forms("<abs,neg>.T", "T = T", BFLOATS)
    yield from forms("<min,max><,.NaN>.T", "T = T T", BFLOATS)


def comparisons() -> Iterator[Form]:
    both = "%d0|%d1, %a0, %a1"
    yield from forms("setp.<eq,ne>.T", "pred = T T", BITS)
    yield from forms(f"setp.{ORDERS}.T", "pred = T T", INTEGERS)
    yield from forms("setp.<lo,ls,hi,hs>.T", "pred = T T", UNSIGNED)
    yield from forms(f"setp.{FLOAT_ORDERS}{FTZ}.T", "pred = T T", "f32 f16")
    yield from forms(f"setp.{FLOAT_ORDERS}.T", "pred = T T", "f64")
    yield from forms(f"setp.{FLOAT_ORDERS}{FTZ}.T {both}", "pred pred = T T", "f16x2")
    joined = f"setp.lt.<and,or,xor>.T {both}, <,!>%a2"
    yield from forms(joined, "pred pred = T T pred", "s32 u64 f32 f64 f16x2")
    yield from forms("set.<eq,lt>.<u32,s32,f32>.T", "b32 = T T", f"{INTEGERS} f32 f64")
    yield from forms(f"set.{FLOAT_ORDERS}{FTZ}.<u32,f32>.T", "b32 = T T", "f32")
    yield from forms("set.ge.<and,or,xor>.u32.T", "b32 = T T pred", "s32 f32")
    yield from forms(f"set.{FLOAT_ORDERS}{FTZ}.<f16x2,u32>.T", "b32 = T T", "f16x2")
    yield from forms(f"set.{FLOAT_ORDERS}{FTZ}.f16.T", "b16 = T T", "f16")
    yield from forms("set.<eq,lt>.<u16,s16>.T", "b16 = T T", "f16")
    yield from forms("set.<eq,lt>.<u32,s32>.T", "b32 = T T", "f16")
    yield from forms("set.<eq,lt>.f16.T", "b16 = T T", "s32 u16 f32 f64")
    yield from forms("selp.T", "T = T T pred", f"{BITS} s32 u64 f32 f64")
    yield from forms("slct.T.s32", "T = T T s32", f"{BITS} f32")
    yield from forms(f"slct{FTZ}.T.f32", "T = T T f32", f"{BITS} f32")


def saturates(to: str, source: str) -> bool:
    """Whether some integer of one type does not fit the other."""
    narrower = int(to[1:]) - (to[0] == "s") < int(source[1:]) - (source[0] == "s")
    return narrower or (to[0], source[0]) == ("u", "s")


def conversions() -> Iterator[Form]:
    whole_types = f"s8 u8 {INTEGERS}"
    for kind in whole_types.split():
        for to in whole_types.split():
            yield from forms(f"cvt{SAT * saturates(to, kind)}.{to}.T", f"{to} = T", kind)
        yield from forms(f"cvt{ROUND}.T.{kind}", f"T = {kind}", "f16 f32 f64")
        yield from forms(f"cvt.rn.sat.T.{kind}", f"T = {kind}", "f16 f32 f64")
        yield from forms(f"cvt{WHOLE}.{kind}.T", f"{kind} = T", "f16 f64")
        yield from forms(f"cvt{WHOLE}{FTZ}.{kind}.T", f"{kind} = T", "f32")
        yield from forms(f"cvt.rzi.sat.{kind}.T", f"{kind} = T", "f32")
    yield from forms("cvt.<s8,u8,s16,u16>.T", "b32 = T", "s32 u64")
    yield from forms("cvt.s32.<s8,u8,s16,u16>", "b32 = b32")
    for to, kind in itertools.product(("f16", "f32", "f64"), repeat=2):
        rounding = ROUND if width(to) < width(kind) else "<,.rni,.rzi,.rmi,.rpi>" * (to == kind)
        flush = FTZ * ("f32" in (to, kind))
        yield from forms(f"cvt{rounding}{flush}{SAT}.{to}.T", f"{to} = T", kind)
    yield from forms("cvt.<rn,rz><,.relu>.T.f32", "T = f32", "bf16")
    yield from forms("cvt.<rn,rz>.relu.T.f32", "T = f32", "f16")
    yield from forms("cvt.<rn,rz><,.relu>.T.f32", "T = f32 f32", "f16x2 bf16x2")
    yield from forms("cvt.<rn,rz><,.relu>.satfinite.T.f32", "T = f32", "f16 bf16")
    yield from forms("cvt.<rn,rz>.satfinite.T.f32", "T = f32 f32", "f16x2 bf16x2")
    yield from forms("cvt.f32.T", "f32 = T", "bf16")
    yield from forms("cvt.rna<,.satfinite>.tf32.f32", "f32 = f32")
    yield from forms("cvt.pack.sat.<u16,s16>.T", "b32 = T T", "s32")
    yield from forms("cvt.pack.sat.<u8,s8,u4,s4,u2,s2>.T.b32", "b32 = T T b32", "s32")


def video() -> Iterator[Form]:
    three, signs = "b32 = b32 b32 b32", "<.u32.u32.u32,.s32.s32.s32,.u32.s32.u32,.s32.u32.s32>"
    same, parts = "<.u32.u32.u32,.s32.s32.s32>", "%a0.b1, %a1.h1"
    for n, mask, picks in ((2, "h1", "%a0.h02, %a1.h31"), (4, "b20", "%a0.b7014, %a1.b2266")):
        name = f"<vadd,vsub,vavrg,vabsdiff,vmin,vmax>{n}"
        yield from forms(f"{name}{signs}<,.sat,.add>", three)
        yield from forms(f"{name}.s32.s32.u32<,.sat,.add> %d0.{mask}, {picks}, %a2", three)
        yield from forms(f"vset{n}<.u32.u32,.s32.s32,.s32.u32>.{ORDERS}<,.add>", three)
        yield from forms(f"vset{n}.s32.u32.lt<,.add> %d0.{mask}, {picks}, %a2", three)
    name = "<vadd,vsub,vabsdiff,vmin,vmax>"
    yield from forms(f"{name}{signs}{SAT}", "b32 = b32 b32")
    yield from forms(f"{name}{same}{SAT}<.add,.min,.max> %d0, {parts}, %a2", three)
    yield from forms(f"{name}{same}.add", three)
    yield from forms(f"<vadd,vsub>{same}{SAT} %d0.<b2,h0>, {parts}, %a2", three)
    shift = f"<vshl,vshr>{SIGN}{SIGN}.u32{SAT}<.clamp,.wrap>"
    yield from forms(shift, "b32 = b32 count")
    yield from forms("<vshl,vshr>.u32.u32.u32.<clamp,wrap>.add", "b32 = b32 count b32")
    yield from forms(f"vset{SIGN}{SIGN}.{ORDERS}", "b32 = b32 b32")
    yield from forms(f"vset.s32.u32.lt<.add,.min,.max> %d0, {parts}, %a2", three)
    yield from forms(f"vset.s32.u32.lt %d0.<b2,h0>, {parts}, %a2", three)
    yield from forms(f"vmad{same}<,.po>{SAT}<,.shr7,.shr15> %d0, {parts}, %a2", three)
    yield from forms(f"vmad{signs}{SAT}", three)
    yield from forms(f"vmad.s32.s32.s32{SAT} %d0, -%a0.h0, %a1.h1, %a2", three)
    yield from forms(f"vmad.s32.s32.s32{SAT} %d0, %a0.h0, %a1.h1, -%a2", three)


# Each puts the address of 64 bytes that are the lane's own in %x.
PLACES = {
    ".global": "mad.wide.u32 %x, %lane, 64, %g",
    ".shared": "mad.wide.u32 %x, %lane, 64, %s",
    "": "mad.wide.u32 %x, %lane, 64, %s; cvta.shared.u64 %x, %x",
    ".local": "mov.u64 %x, own",
}


def atomics() -> Iterator[Form]:
    operations = [
        ("<and,or,xor,exch>", "b32 b64"),
        ("<min,max>", WORDS),
        ("add", "s32 u32 u64 f32 f64"),
        ("<inc,dec>", "u32"),
        ("add.noftz", HALVES),
        ("cas", BITS),
    ]
    for space, (name, kinds) in itertools.product((".global", ".shared", ""), operations):
        for kind in kinds.split():
            cell = f"{space}.b{width(kind)}"
            before, after = f"{PLACES[space]}; st{cell} [%x], %a0", f"ld.volatile{cell} %d0, [%x]"
            operands = "%a1, 77" if name == "cas" else "%a1"
            atom = f"atom{space}.{name}.T %d1, [%x], {operands}"
            yield from forms(f"{before}; {atom}; {after}", "T T = T T", kind)
            if name != "cas":
                red = f"red{space}.{name.replace(',exch', '')}.T [%x], %a1"
                yield from forms(f"{before}; {red}; membar.gl; {after}", "T = T T", kind)
    ordered = "atom.<relaxed,acquire,release,acq_rel>.<cta,gpu,sys>.global.add.u32 %d0, [%x], %a1"
    start = f"{PLACES['.global']}; st.global.b32 [%x], %a0"
    yield from forms(f"{start}; {ordered}", "b32 = b32 b32", plan="ordinary")
    fences = "<membar.cta,membar.gl,membar.sys,fence.sc.cta,fence.acq_rel.gpu,fence.sc.sys>"
    yield from forms(f"{start}; {fences}; ld.b32 %d0, [%x]", "b32 = b32", plan="ordinary")


def memory() -> Iterator[Form]:
    def once(pattern: str, signature: str) -> Iterator[Form]:
        return forms(pattern, f"{signature} = b64 b64", plan="ordinary")

    for space, place in PLACES.items():
        fill = f"{place}; st{space}.v2.b64 [%x], {{%a0, %a1}}"
        load, back = f"{fill}; ld{space}", f"ld{space}.v2.b64 {{%d0, %d1}}, [%x]"
        yield from once(f"{load}.<s8,u8,s16,u16> %d0, [%x+2]", "b16")
        yield from once(f"{load}.<s8,u8,s16,u16,b32,f32> %d0, [%x+4]", "b32")
        yield from once(f"{load}.<s8,u8,s16,u16,s32,u32,b64,f64> %d0, [%x+8]", "b64")
        yield from once(f"{load}.v2.<s8,u8,s16,u16,b32,f32> {{%d0, %d1}}, [%x+8]", "b32 b32")
        four = "{%d0, %d1, %d2, %d3}"
        yield from once(f"{load}.v4.<s8,u8,s16,u16,b32,f32> {four}, [%x]", "b32 b32 b32 b32")
        yield from once(f"{fill}; st{space}.<b8,b16,b32> [%x+4], %a1; {back}", "b64 b64")
        vector = f"st{space}.v4.<b8,b16,b32> [%x], {{%t, %r, %lane, %t}}"
        yield from once(f"{fill}; mov.b64 {{%r, %t}}, %a1; {vector}; {back}", "b64 b64")
        generic = f"cvta{space}.u64 %x, %x; " * bool(space)
        yield from once(f"{place}; {generic}isspacep.<global,shared,local,const> %d0, %x", "pred")
    fill = f"{PLACES['.global']}; st.global.v2.b64 [%x], {{%a0, %a1}}"
    hints = "<ca,cg,cs,lu,cv,L1::evict_last,L1::no_allocate,L2::128B>"
    yield from once(f"{fill}; ld.global.{hints}.b64 %d0, [%x]", "b64")
    yield from once(f"{fill}; ld.<volatile,relaxed.gpu,acquire.sys>.b64 %d0, [%x]", "b64")
    stores = "st.<wb,cg,cs,wt,volatile,relaxed.cta,release.gpu>.b64 [%x], %a1"
    yield from once(f"{fill}; {stores}; ld.b64 %d0, [%x]", "b64")
    policy = "createpolicy.fractional.L2::evict_last.b64 %y, 1.0"
    yield from once(f"{fill}; {policy}; ld.global.L2::cache_hint.b64 %d0, [%x], %y", "b64")
    hints = "<prefetch.global.L2 [%x],prefetchu.L1 [%x],nanosleep.u32 20>"
    yield from once(f"{fill}; {hints}; ld.b64 %d0, [%x]", "b64")


def asynchronous() -> Iterator[Form]:
    start = (
        "mad.wide.u32 %x, %lane, 64, %s; mad.wide.u32 %y, %lane, 64, %g; "
        "st.shared.v2.b64 [%x], {%a1, %a0}; st.global.v2.b64 [%y], {%a0, %a1}; membar.gl"
    )
    end = "cp.async.commit_group; cp.async.wait_group 0; ld.shared.v2.b64 {%d0, %d1}, [%x]"
    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        ready = f"{start}; min.u32 %r, %a2, {size}; setp.lt.u32 %p, %a2, 8"
        copy = f"cp.async.{cache}.shared.global<,.L2::128B> [%x], [%y], {size}"
        for last in ("", ", %r", ", %p", ", 0"):
            code = f"{ready}; {copy}{last}; {end}"
            yield from forms(code, "b64 b64 = b64 b64 bytes", plan="ordinary")

    # Each lane has a barrier of its own. Nothing here waits.
    start = f"{PLACES['.shared']}; mbarrier.init.shared.b64 [%x], %a0"
    arrive, again = "mbarrier.arrive.shared.b64 %y, [%x]", "mbarrier.arrive.shared.b64 _, [%x]"
    tests = (
        "mbarrier.test_wait.shared.b64 %d0, [%x], %y; "
        "mbarrier.test_wait.parity.shared.b64 %d1, [%x], 0; mbarrier.inval.shared.b64 [%x]"
    )
    for steps in (
        arrive,
        f"{again}; {arrive}",
        f"{again}; {again}; {arrive}",
        f"setp.gt.u32 %p, %a0, 1; @%p mbarrier.arrive_drop.shared.b64 _, [%x]; {again}; {arrive}",
    ):
        yield from forms(f"{start}; {steps}; {tests}", "pred pred = arrivals")
    start = f"{PLACES['.shared']}; add.u32 %r, %a0, %a1; mbarrier.init.shared.b64 [%x], %r"
    partial = "mbarrier.<arrive,arrive_drop>.noComplete.shared.b64 %y, [%x], %a0"
    code = f"{start}; {partial}; mbarrier.pending_count.b64 %d2, %y; {arrive}; {tests}"
    yield from forms(code, "pred pred b32 = arrivals arrivals")


def warps() -> Iterator[Form]:
    def each(pattern: str, signature: str, types: str = "T") -> Iterator[Form]:
        return forms(pattern, signature, types, plan="warps")

    shuffle = "xor.b32 %r, %a0, %lane; shfl.sync.<up,down,bfly,idx>.b32"
    yield from forms(f"{shuffle} %d0|%d1, %r, %a1, %a2, -1", "b32 pred = bit count clamp")
    yield from each(f"{shuffle} %d0, %r, <1,5,16>, <0,31,0x181F>, -1", "b32 = b32")
    alternate = "and.b32 %t, %lane, 1; shl.b32 %t, 0x55555555, %t"
    yield from each(f"{alternate}; shfl.sync.bfly.b32 %d0, %lane, <2,12>, 31, %t", "b32 = b32")
    for mask in ("mov.b32 %t, -1", alternate):
        yield from each(f"{mask}; vote.sync.<all,any,uni>.pred %d0, <,!>%a0, %t", "pred = pred")
        yield from each(f"{mask}; vote.sync.ballot.b32 %d0, <,!>%a0, %t", "b32 = pred")
        yield from each(f"{mask}; match.any.sync.T %d0, %a0, %t", "b32 = T", "b32 b64")
        yield from each(f"{mask}; match.all.sync.T %d0|%d1, %a0, %t", "b32 pred = T", "b32 b64")
        yield from each(f"{mask}; redux.sync.<add,min,max>.T %d0, %a0, %t", "T = T", "s32 u32")
        yield from each(f"{mask}; redux.sync.<and,or,xor>.T %d0, %a0, %t", "T = T", "b32")
    for count in ("", "32, "):
        yield from each(f"<bar,barrier>.red.popc.u32 %d0, 1, {count}<,!>%a0", "b32 = pred")
        yield from each(f"<bar,barrier>.red.<and,or>.pred %d0, 1, {count}%a0", "pred = pred")
    yield from each("bar.warp.sync -1; activemask.b32 %d0", "b32 = pred")
    masks = "<lanemask_eq,lanemask_lt,lanemask_le,lanemask_gt,lanemask_ge,laneid>"
    yield from each(f"mov.u32 %d0, %{masks}", "b32 = pred")


def unmasked_warps() -> Iterator[Form]:
    """Only code for GPUs before sm_70 may have these."""
    for pattern, signature in (
        ("xor.b32 %r, %a0, %lane; shfl.<up,down,bfly>.b32 %d0|%d1, %r, 3, 31", "b32 pred = b32"),
        ("xor.b32 %r, %a0, %lane; shfl.idx.b32 %d0, %r, 5, 0x181F", "b32 = b32"),
        ("vote.<all,any,uni>.pred %d0, <,!>%a0", "pred = pred"),
        ("vote.ballot.b32 %d0, <,!>%a0", "b32 = pred"),
    ):
        yield from (form._replace(target=60) for form in forms(pattern, signature, plan="warps"))
