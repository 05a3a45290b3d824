"""The inputs of the instruction forms, as bits. They are the same on every machine.

A kind is a PTX type, or a name for values of a special use. Each row goes to one thread.
"""

import functools
import hashlib
import itertools
import math
import struct
from collections.abc import Iterator

WARP = 32
# Bits of exponent, and of fraction.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
FLOATS |= {"e4m3": (4, 3), "e5m2": (5, 2)}
# Kinds of 32 bits that hold only these values.
CHOICES = {
    "count": [0, 1, 2, 5, 8, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 255, 256, 259, 2**32 - 1],
    "bit": list(range(32)),
    "step": [n % 2**32 for n in (0, 1, 2, 3, 7, 16, 31, 32, -1, -2, -3, -7, -16, -32)],
    "clamp": [0, 31, 7, 15, 0x1800, 0x181F, 0x1000, 0x101F, 0x1E1F, 0x1F1F, 0x1C02, 0xEAF3, 0x503],
    "arrivals": [1, 2, 3, 4],
    "bytes": list(range(17)),
    "brink": [2**31 + n for n in (0, -1, 100, -100, 20000, -20000)],
}


def width(kind: str) -> int:
    """The bits of the register that holds a kind. "small.f16x2" is held as f16x2 is."""
    kind = kind.rpartition(".")[2]
    if (
        kind.endswith(("x2", "x4"))
        or kind in CHOICES
        or kind in ("pred", "tf32", "pairs", "singles")
    ):
        return 32
    return max(16, int(kind.lstrip("bfsu")))


def noise(seed: str) -> Iterator[int]:
    for block in itertools.count():
        yield from struct.unpack("<64Q", hashlib.shake_128(f"{seed} {block}".encode()).digest(512))


def encode(value: float, kind: str) -> int:
    """The bits of a float, cut short to fit. Too large a value gives infinity."""
    exponent_bits, fraction_bits = FLOATS[kind]
    bias, infinity = (1 << exponent_bits - 1) - 1, (1 << exponent_bits) - 1 << fraction_bits
    exponent = max(math.frexp(value)[1] - 1, 1 - bias) if value else 1 - bias
    units = int(math.ldexp(abs(value), fraction_bits - exponent))
    sign = (value < 0) << exponent_bits + fraction_bits
    return sign | min((exponent + bias - 1 << fraction_bits) + units, infinity)


def float_edges(kind: str, many: bool) -> list[int]:
    exponent_bits, fraction_bits = FLOATS[kind]
    sign, normal = 1 << exponent_bits + fraction_bits, 1 << fraction_bits
    one, infinity = encode(1, kind), sign - normal
    sizes = [0, 1, normal - 1, normal, one - 1, one, one + 1, infinity - 1, infinity]
    sizes += [encode(value, kind) for value in (1 / 3, 0.5, 2.5, 2.0 ** -(fraction_bits + 1))]
    if many:
        limits = [2.0**n for n in (7, 8, 15, 16, 23, 31, 32, 52, 63, 64, 126, 127)]
        limits += [2.0**-n for n in (14, 24, 25, 126, 127, 133, 134, 149, 150)]
        ties = [1 + n * 2.0**-bits for bits in (8, 11, 24) for n in (1, 3)]
        ties += [0.5, 1.5, 127.5, 255.5, 65504, 65520, 2.0**31 - 0.5, 2.0**128 - 2.0**103]
        for value in limits + ties:
            sizes += [min(max(encode(value, kind) + n, 0), infinity) for n in (-1, 0, 1)]
        sizes += [encode(value, kind) for value in (math.pi, 10, 88.7, 130, 140.5)]
    nans = [infinity | normal >> 1, sign | infinity | 5]
    return [*dict.fromkeys(bits | s for bits in sizes for s in (0, sign)), *nans]


def integer_edges(bits: int, many: bool) -> list[int]:
    top = 1 << bits - 1
    values = [0, 1, 2, 7, 0x80, 0xFF, -1, -2, -7, top, top - 1, top + 1, 0x9E3779B97F4A7C15]
    values += [0x7FFF8000, 0x807F01FF, 0x800000, 0xFFFF, 2**32 - 1, 2**32]
    if many:
        powers = [1 << n for n in (7, 8, 11, 15, 16, 24, 25, 31, 32, 53, 54, 62)]
        values += [s * (p + n) for p in powers for n in (-1, 0, 1, 3) for s in (1, -1)]
        values += [65504, 65519, 65520, 2**63 + 2**39, 2**63 + 2**39 + 1, 2**60 + 2**52 + 1]
    return list(dict.fromkeys(value % 2**bits for value in values))


@functools.cache
def edges(kind: str, many: bool = False) -> list[int]:
    if kind == "pred":
        return [0, 1]
    if kind in CHOICES:
        return CHOICES[kind]
    if kind.endswith("x2"):
        halves = edges(kind[:-2], many)
        return [low | high << 16 for low, high in zip(halves, halves[5:] + halves[:5], strict=True)]
    return float_edges(kind, many) if kind in FLOATS else integer_edges(width(kind), many)


def ordinary(kind: str, random: Iterator[int]) -> int:
    """A value of no special interest. Floats are near enough in size to cancel and round."""
    style, _, kind = kind.rpartition(".")
    if kind.endswith("x2"):
        low, high = (ordinary(f"{style}.{kind[:-2]}", random) for _ in range(2))
        return low | high << 16
    if kind.endswith("x4"):  # small 8-bit floats
        return sum(ordinary(f"small.{kind[:-2]}", random) << 8 * i for i in range(4))
    if kind in ("pairs", "singles"):  # the metadata of sparse matrices
        places = (4, 8, 12, 9, 13, 14) if kind == "pairs" else (4, 14)
        return sum(places[next(random) % len(places)] << 4 * i for i in range(8))
    if style == "small":  # sums of their products are exact
        return encode((next(random) % 17 - 8) / 2, kind)
    if kind == "pred" or kind in CHOICES or (style == "rare" and next(random) % 48 == 0):
        return edges(kind)[next(random) % len(edges(kind))]
    if kind in FLOATS:
        return encode(math.ldexp(next(random) / 2**63 - 1, next(random) % 4), kind)
    return next(random) % (1 << width(kind))


def warp_rows(kinds: tuple[str, ...], random: Iterator[int]) -> list[tuple[int, ...]]:
    """Warps whose lanes all agree, or nearly, or hold few values, or many."""
    rows = []
    for warp, variety in enumerate((1, 1, 1, 1, 2, 2, 3, 5, 9, 32, 32, 32)):
        pools = [(edges(kind) * 32)[warp : warp + variety] for kind in kinds]
        rows += [tuple(pool[next(random) % len(pool)] for pool in pools) for _ in range(WARP)]
    rows[2 * WARP + 17] = rows[3 * WARP]
    return rows


@functools.cache
def rows(kinds: tuple[str, ...], plan: str) -> list[tuple[int, ...]]:
    """Whole warps of inputs. The plan is "edges", "warps", or "ordinary" for one warp."""
    random = noise(" ".join(kinds))
    found: list[tuple[int, ...]] = []
    if plan == "warps":
        found = warp_rows(kinds, random)
    elif plan == "edges":
        pools = [edges(kind, many=len(kinds) == 1) for kind in kinds]
        if math.prod(map(len, pools)) <= 1024:
            found = list(itertools.product(*pools))
        else:
            found = [tuple(pool[next(random) % len(pool)] for pool in pools) for _ in range(768)]
    extra = WARP + -len(found) % WARP
    return found + [tuple(ordinary(kind, random) for kind in kinds) for _ in range(extra)]
