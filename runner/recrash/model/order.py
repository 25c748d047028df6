"""The entries of an order of tests, as the factor `test_order` has them."""

from collections.abc import Iterable, Sequence

IMPORT_ENTRY = "import "  # starts an entry that names a file, and no test


def file_of(entry: str) -> str:
    return entry.removeprefix(IMPORT_ENTRY).partition("::")[0]


def dotted_name(test: str) -> str:
    """A test's id as unittest and JUnit reports have it: tests.test_a.Case.test_one."""
    file, separator, name = test.partition("::")
    name, bracket, parameters = name.partition("[")
    module = file.removesuffix(".py").replace("/", ".")
    return (module + separator + name).replace("::", ".") + bracket + parameters


def ids_named(name: str, tests: Iterable[str]) -> list[str]:
    """The ids that a dotted name stands for. It may start at another folder than they do."""
    name, dotted = dotted_name(name), {test: dotted_name(test) for test in tests}
    exact = [test for test, each in dotted.items() if each == name]
    return exact or [
        test
        for test, each in dotted.items()
        if each.endswith(f".{name}") or name.endswith(f".{each}")
    ]


def files_of(order: Iterable[str]) -> tuple[str, ...]:
    """In the order in which they are collected."""
    imports_first = sorted(order, key=lambda entry: not entry.startswith(IMPORT_ENTRY))
    return tuple(dict.fromkeys(map(file_of, imports_first)))


def ends_after_a_test(order: Sequence[str]) -> bool:
    """Rather than after an import, whose changes a fork of a collected pytest cannot watch."""
    return len(order) > 1 and not order[-2].startswith(IMPORT_ENTRY)
