"""The exceptions. Each also derives from the builtin that a Python programmer would catch."""


class Error(Exception):
    """The base of every failure that polykern reports."""

    # Dask has every error pickled by tblib, which would otherwise skip __init__. That loses a
    # ParseError's message, and cannot make an OutOfMemoryError at all.
    def __reduce__(self) -> "str | tuple[object, ...]":
        return super().__reduce__()


class ParseError(Error, SyntaxError):
    """An expression or a signature is malformed."""


class UndefinedError(Error, NameError):
    """There is no such variable, kernel or symbol."""


class MemberError(Error, AttributeError):
    """The value has no such member."""

    # The search waits until the message is shown, since most of these errors are only probes.
    def __str__(self) -> str:
        import difflib

        names = [] if self.obj is None else dir(self.obj)
        if self.name and self.name not in names:
            by_lower_case = {name.lower(): name for name in names if not name.startswith("_")}
            for near in difflib.get_close_matches(self.name.lower(), by_lower_case, 1, 0.65):
                self.args = (f"{self.args[0]}; did you mean '{by_lower_case[near]}'?",)
                self.obj = self.name = None  # Python's traceback would suggest it again.
        return super().__str__()


class ArgumentTypeError(Error, TypeError):
    """The wrong kind or number of values was given."""


class ArgumentValueError(Error, ValueError):
    """A value is of the right kind, but out of range."""


class BoundsError(Error, IndexError):
    """An index is outside its sequence."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class CompileError(Error, RuntimeError):
    """A kernel did not build. The message holds the compiler's log."""


class DriverError(Error, RuntimeError):
    """The CUDA driver or NVRTC is missing, or refused a call."""


class FaultError(Error, RuntimeError):
    """A kernel failed while it ran."""


class StateError(Error, RuntimeError):
    """The value is freed or mapped, or its context is closed or was inherited through fork."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but not available here."""


class SharingError(Error, BufferError):
    """Memory cannot be shared with another library, because of its device, type or layout."""


# Tracebacks and pickles use the public names.
for _class in (Error, *Error.__subclasses__()):
    _class.__module__ = "polykern"
