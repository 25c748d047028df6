"""The entries of an order of tests, as the factor `test_order` has them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

IMPORT_ENTRY = "import "  # starts an entry that names a file, and no test


def file_of(entry: str) -> str:
    return entry.removeprefix(IMPORT_ENTRY).partition("::")[0]


def function_of(test: str) -> str:
    """Return a test's id without its parameters."""
    return test.partition("[")[0]


def function_name(test: str) -> str:
    """Return the name of a test's function, without its file, class or parameters."""
    return function_of(test).rpartition("::")[2]


def dotted_name(test: str) -> str:
    """Return a test's id as unittest and JUnit reports write it: tests.test_a.Case.test_one."""
    file, separator, name = test.partition("::")
    name, bracket, parameters = name.partition("[")
    module = file.removesuffix(".py").replace("/", ".")
    return (module + separator + name).replace("::", ".") + bracket + parameters


def ids_by_name(tests: Iterable[str]) -> Callable[[str], list[str]]:
    """Return a function that finds the ids of the tests that a name stands for.

    The name may start from another folder than the ids do.
    """
    by_last_part = defaultdict(list)
    for test in tests:
        by_last_part[dotted_name(test).rpartition(".")[2]].append((test, f".{dotted_name(test)}"))

    def named(name: str) -> list[str]:
        name = f".{dotted_name(name)}"
        alike = by_last_part.get(name.rpartition(".")[2], [])
        exact = [test for test, dotted in alike if dotted == name]
        return exact or [t for t, dotted in alike if dotted.endswith(name) or name.endswith(dotted)]

    return named


def files_of(order: Iterable[str]) -> tuple[str, ...]:
    """Return the files of an order's entries, in the order in which they are collected."""
    imports_first = sorted(order, key=lambda entry: not entry.startswith(IMPORT_ENTRY))
    return tuple(dict.fromkeys(map(file_of, imports_first)))


def ends_after_a_test(order: Sequence[str]) -> bool:
    """Tell whether an order's last entry follows a test, and not an import.

    A fork of a pytest that has already collected cannot watch what an import changes.
    """
    return len(order) > 1 and not order[-2].startswith(IMPORT_ENTRY)
