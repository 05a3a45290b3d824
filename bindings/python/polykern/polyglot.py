"""GraalVM's `polyglot.eval`, for programs written for GrCUDA."""

import builtins as _builtins
from collections.abc import Callable as _Callable
from typing import Any as _Any

from polykern import _default
from polykern._errors import ArgumentTypeError as _ArgumentTypeError

__all__ = ["eval", "register"]

_python_variables: dict[str, _Any] = {}


def _eval_python(source: str) -> _Any:
    import ast

    program = ast.parse(source, "<polyglot>")
    result: ast.expr = ast.Constant(None, lineno=1, col_offset=0)
    if program.body and isinstance(last := program.body[-1], ast.Expr):
        result = last.value
        program.body.pop()
    exec(compile(program, "<polyglot>", "exec"), _python_variables)
    return _builtins.eval(compile(ast.Expression(result), "<polyglot>", "eval"), _python_variables)


_languages: dict[str, _Callable[[str], _Any]] = {
    "grcuda": _default.evaluate,
    "python": _eval_python,
}


def eval(language: str, string: str) -> _Any:
    """Runs string as a program in language, and returns the value of its last expression.

    The languages are "grcuda", which uses the default context, "python", and any registered.
    """
    if language not in _languages:
        raise NotImplementedError(f"No language for id {language} found")
    return _languages[language](string)


def register(language: str, evaluate: _Callable[[str], _Any]) -> None:
    """Makes eval(language=language, string=source) return evaluate(source)."""
    if not callable(evaluate):
        raise _ArgumentTypeError(f"evaluate must be callable, not {type(evaluate).__name__}")
    _languages[language] = evaluate
