"""`python -m polykern`: runs a script with the modules that GraalVM gives to GrCUDA programs."""

import os
import runpy
import sys
import time
from types import ModuleType
from typing import NoReturn

import polykern
from polykern import _core, _default

_USAGE = "usage: python -m polykern [--option=value ...] script.py [argument ...]"


def _refuse(message: str) -> NoReturn:
    print(f"polykern: {message}", file=sys.stderr)
    sys.exit(2)


def _print_help() -> None:
    print(f"{_USAGE}\n\nRuns a Python script, which can import polyglot as under GraalVM.\n")
    for option in _core.options():
        print(f"  --{option.name.replace('_', '-')}={'|'.join(option.choices) or 'VALUE'}")
        if option.grcuda:
            print(f"  --grcuda.{option.grcuda}=...")
        default = f" (default: {option.value})" if option.value else ""
        print(f"        {option.help}{default}")
    print("  --help\n  --version")


def _take_options(arguments: list[str]) -> dict[str, str]:
    """Removes the options that come before the script."""
    options = {}
    while arguments and arguments[0].startswith("-"):
        argument = arguments.pop(0)
        if argument == "--":
            break
        if argument in ("-h", "--help"):
            _print_help()
            sys.exit(0)
        if argument == "--version":
            print(f"polykern {polykern.__version__}")
            sys.exit(0)
        if not argument.startswith("--"):
            _refuse(f"there is no option {argument}\n{_USAGE}")
        name, equals, value = argument[2:].partition("=")
        options[name] = value if equals else "true"
    return options


def _resolve_options(given: dict[str, str]) -> dict[str, str]:
    """Checks the options, and makes their paths absolute, without starting a driver.

    The script may fork before it uses polykern, which CUDA allows only if it has not started.
    """
    backends = next(option.choices for option in _core.options() if option.name == "backend")
    on_cpu = {"backend": "cpu"} if given.get("backend", "cpu") in backends else {}
    with polykern.Context(**given | on_cpu) as context:
        resolved = {option.name: option.value for option in context._options() if option.value}
    # These two depend on the GPUs, so they are passed on as they were given.
    del resolved["backend"], resolved["devices"]
    kept = ("backend", "devices", "grcuda.NumberOfGPUs")
    return resolved | {name: value for name, value in given.items() if name in kept}


def _supply_graalvm_modules() -> None:
    system = ModuleType("java.lang.System")
    vars(system).update(nanoTime=time.perf_counter_ns)
    lang = ModuleType("java.lang")
    vars(lang).update(System=system, __path__=[])
    java = ModuleType("java")
    vars(java).update(lang=lang, __path__=[])
    sys.modules.update({module.__name__: module for module in (java, lang, system)})
    sys.modules["polyglot"] = polykern.polyglot


def _main() -> None:
    arguments = sys.argv[1:]
    options = _take_options(arguments)
    if not arguments:
        _refuse(f"no script was given\n{_USAGE}")
    script = arguments[0]
    if not os.access(script, os.R_OK):
        _refuse(f"cannot read the script {script}")
    if options:
        try:
            _default.options.update(_resolve_options(options))
        except polykern.Error as error:
            _refuse(str(error))
    _supply_graalvm_modules()
    sys.argv = arguments
    if not sys.flags.isolated and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    _main()
