"""Fills a folder with PTX for the fuzzer to start from: `python seed_ptx.py FOLDER`.

It takes the kernels of the test corpus one by one, and a few of each instruction's forms.
tests/python must be on the module path.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from isa import answers, forms

import polykern as pk

TESTS = Path(__file__).parents[1]
LONGEST = 8192
KERNEL = re.compile(r"^(?:\.visible )?\.entry .*?^}$", re.MULTILINE | re.DOTALL)


def corpus_kernels() -> Iterator[str]:
    for source in sorted((TESTS / "corpus").glob("*.cu")):
        ptx = re.sub(r"//.*|^\s*\.loc\b.*", "", pk.buildmodule(source.read_text()).ptx, flags=re.M)
        rest = KERNEL.sub("", ptx)
        for kernel in KERNEL.findall(ptx):
            head = rest if len(rest) < LONGEST // 2 else ".version 8.0\n.target sm_80\n"
            yield re.sub(r"\n\s+", "\n", head + kernel)


def instruction_forms() -> Iterator[str]:
    for family in answers.FAMILIES.values():
        by_opcodes: dict[tuple[str, ...], list[forms.Form]] = {}
        for form in family():
            opcodes = tuple(re.findall(r"(?:^|; )(\w+)", form.code))
            by_opcodes.setdefault(opcodes, []).append(form)
        for alike in by_opcodes.values():
            for form in alike[:: len(alike) // 8 + 1]:
                yield answers.kernel_text([form])


def main() -> None:
    for number, ptx in enumerate([*corpus_kernels(), *instruction_forms()]):
        if len(ptx) <= LONGEST:
            Path(sys.argv[1], f"seed-{number}").write_text(ptx)


if __name__ == "__main__":
    main()
