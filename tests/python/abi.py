"""Lists what a compiled program relies on in polykern's headers, one fact to a line.

Run as a program, it adds the facts that are new to the baseline.
"""

import re
import subprocess
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

INCLUDE = Path(__file__).parents[2] / "include"
BASELINE = Path(__file__).parents[1] / "data" / "abi-baseline.txt"
OURS = ("pk_", "PK_", "dlpack_", "DLPACK_")


def name_of(entry):
    name = entry.attributes.get("DW_AT_name")
    return name.value.decode() if name else ""


def number(entry, attribute):
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return found.value if found else 0


def type_of(entry):
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def spell(entry):
    if entry is None:
        return "void"
    match entry.tag.removeprefix("DW_TAG_"):
        case "pointer_type":
            return spell(type_of(entry)) + " *"
        case "const_type":
            return spell(type_of(entry)) + " const"
        case "array_type":
            sizes = (number(size, "upper_bound") + 1 for size in entry.iter_children())
            return spell(type_of(entry)) + "".join(f"[{size}]" for size in sizes)
        case "subroutine_type":
            parameters = ", ".join(spell(type_of(p)) for p in entry.iter_children())
            return f"{spell(type_of(entry))} ({parameters})"
    return name_of(entry)


def fields(path, record, start=0):
    for member in record.iter_children():
        name, offset = f"{path}.{name_of(member)}", start + number(member, "data_member_location")
        if spelled := spell(type_of(member)):
            yield f"field {name} at {offset}: {spelled}"
        else:
            yield from fields(name, type_of(member), offset)


def facts_of(entry):
    name, target = name_of(entry), type_of(entry)
    if entry.tag == "DW_TAG_enumeration_type":
        for constant in entry.iter_children():
            if name_of(constant).startswith(OURS):
                yield f"constant {name_of(constant)} = {number(constant, 'const_value')}"
    elif entry.tag == "DW_TAG_variable":
        yield f"function {name.removeprefix('address_of_')}: {spell(type_of(target))}"
    elif entry.tag == "DW_TAG_typedef" and name.startswith(OURS):
        is_struct = target.tag == "DW_TAG_structure_type"
        members = list(fields(name, target)) if is_struct else []
        may_grow = f"field {name}.size at 0: size_t" in members
        size = 0 if may_grow else number(target, "byte_size")
        yield f"type {name}: {size} bytes" if size else f"type {name}"
        yield from members


def current_facts(include=INCLUDE):
    """As the compiler sees them: they are read from its debugging information."""
    headers = sorted(include.rglob("*.h"))
    declaration = r"^(?:PK_API|static inline) [^(]*?(pk_\w+)\("
    functions = re.findall(declaration, (include / "polykern.h").read_text(), re.MULTILINE)
    source = "".join(f'#include "{header}"\n' for header in headers)
    source += "".join(f"__typeof__({name}) *address_of_{name};\n" for name in functions)
    with tempfile.NamedTemporaryFile() as compiled:
        flags = ["-c", "-g", "-fno-eliminate-unused-debug-types", "-o", compiled.name]
        subprocess.run(["cc", *flags, "-xc", "-"], input=source, text=True, check=True)
        with open(compiled.name, "rb") as file:
            (unit,) = ELFFile(file).get_dwarf_info().iter_CUs()
            return [
                fact for entry in unit.get_top_DIE().iter_children() for fact in facts_of(entry)
            ]


def baseline_facts():
    return [line for line in BASELINE.read_text().splitlines() if not line.startswith("#")]


if __name__ == "__main__":
    known = baseline_facts()
    with BASELINE.open("a") as baseline:
        baseline.writelines(f"{fact}\n" for fact in current_facts() if fact not in known)
