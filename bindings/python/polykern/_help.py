"""What `help`, `inspect` and `isinstance` learn about a function, from its description."""

import contextlib
import inspect
import numbers
import operator
import re
from inspect import Parameter
from typing import Any

from polykern import _default
from polykern._core import Builtin, Value
from polykern._errors import ArgumentTypeError, MemberError

_DESCRIPTION = re.compile(r"<(?:function|namespace) ([\w.]+)(?:\((.*?)\))?(?:: (.*))?>")
_WORDS = {"nil": None, "true": True, "false": False}


def _described(self: Value) -> tuple[str, str | None, str | None]:
    """The path, the parameters and the purpose."""
    found = _DESCRIPTION.fullmatch(repr(self))
    if not found:
        raise MemberError("only a builtin has a name and a signature")
    return found[1], found[2], found[3]


def name_of(self: Value) -> str:
    return _described(self)[0].rpartition(".")[2]


def _default_of(text: str) -> object:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return _WORDS.get(text, text.strip("'"))


def signature_of(self: Value) -> inspect.Signature:
    path, listed, purpose = _described(self)
    if purpose is None:
        raise MemberError(f"{path} is a namespace, and has no signature")
    if listed is None:
        return inspect.signature(lambda *args, **keywords: None)
    parameters = []
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    for item in filter(None, listed.split(", ")):
        name, _, text = item.partition("=")
        if not name.startswith("*"):
            default = _default_of(text) if text else Parameter.empty
            parameters.append(Parameter(name, kind, default=default))
            continue
        kind = Parameter.KEYWORD_ONLY
        if name != "*":
            parameters.append(Parameter(name[1:], Parameter.VAR_POSITIONAL))
    return inspect.Signature(parameters, __validate_parameters__=False)


def members_of(self: Value) -> list[str]:
    return sorted(set(dir(self)) - set(dir(type(self))))


def doc_of(self: Value) -> str | None:
    if not _DESCRIPTION.fullmatch(repr(self)):
        return None
    purpose = _described(self)[2]
    lines = [f"{purpose[0].upper()}{purpose[1:]}." if purpose else "A namespace.", ""]
    for name in members_of(self):
        member = getattr(self, name)
        if isinstance(member, Value) and _DESCRIPTION.fullmatch(repr(member)):
            _, listed, purpose = _described(member)
            signature = "" if listed is None else signature_of(member)
            lines.append(f"{name}{signature}: {purpose or 'a namespace'}")
    return "\n".join(lines).strip()


# ---- Builtins that have the names of NumPy's classes ----


def is_number(value: object) -> bool:
    """Whether it is the builtin that reads a number from a string."""
    return isinstance(value, Value) and repr(value) == repr(_default.builtins["number"])


def is_instance(self: Builtin, value: object) -> bool:
    if is_number(self):
        return isinstance(value, numbers.Number) and not isinstance(value, bool)
    if name_of(self) in ("Generator", "RandomState"):
        return isinstance(value, Value) and repr(value) == "<generator>"
    raise ArgumentTypeError(f"{name_of(self)} is no class")


def linalg_error(self: Value) -> Any:
    """A Context's `linalg` has this class too, though the runtime knows nothing of it."""
    linalg = _default.builtins["linalg"]
    if repr(self) != repr(linalg):
        raise MemberError("only linalg has the member 'LinAlgError'")
    return linalg.LinAlgError


def union_of(left: object, right: object) -> Any:
    """For an annotation such as `random.Generator | None`."""
    return operator.or_(*(Value if isinstance(side, Builtin) else side for side in (left, right)))
