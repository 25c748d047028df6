"""The entries of an order of tests, as the factor `test_order` has them."""

from collections.abc import Iterable, Sequence

IMPORT_ENTRY = "import "  # starts an entry that names a file, and no test


def file_of(entry: str) -> str:
    return entry.removeprefix(IMPORT_ENTRY).partition("::")[0]


def files_of(order: Iterable[str]) -> tuple[str, ...]:
    """In the order in which they are collected."""
    imports_first = sorted(order, key=lambda entry: not entry.startswith(IMPORT_ENTRY))
    return tuple(dict.fromkeys(map(file_of, imports_first)))


def ends_after_a_test(order: Sequence[str]) -> bool:
    """Rather than after an import, whose changes a fork of a collected pytest cannot watch."""
    return len(order) > 1 and not order[-2].startswith(IMPORT_ENTRY)
