"""A case for each kernel in tests/corpus. A module is named after the file that it runs."""

import inspect

from . import algebra, learning, libraries, reductions, science, sorts

MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (algebra, learning, libraries, reductions, science, sorts)
}


def cases_of(name):
    """The public functions of a module. Each takes a `Runner`."""
    module = MODULES[name]
    return [
        function
        for function_name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not function_name.startswith("_")
    ]
